package externaldns

import (
	"maps"
	"slices"

	"github.com/signpost-dev/signpost/internal/api/descriptor"
	"github.com/signpost-dev/signpost/internal/api/dnsprovider"
	"github.com/signpost-dev/signpost/internal/app/operator"
	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// Translation is what --print-config prints, changed so that the provider can share an install with others.
type Translation struct {
	// Provider holds the credentials, and selects by kind and namespace too.
	Provider *descriptor.Config
	// Flags are those of `signpost run`, and Lost those of external-dns that have no counterpart.
	Flags, Lost []string
	// NeedsDomainFilter says that the provider's zones alone take more names than --domain-filter.
	NeedsDomainFilter bool
	// Encrypted says that the marks cannot be read without their key.
	Encrypted bool
}

// TakeCredentialsFrom is for the Settings of ParseWithFiles. It replaces each
// credential that this process would find in its own files or variables with the pod's.
func (s *Settings) TakeCredentialsFrom(readFile func(path string) (string, error), getenv func(string) string) error {
	c := &s.providerConfig
	for _, key := range slices.Sorted(maps.Keys(c.Credentials)) {
		if path := c.Credentials[key].File; path != "" {
			content, err := readFile(path)
			if err != nil {
				return err
			}
			c.Credentials[key] = descriptor.Credential{Value: secret.New(content)}
		}
	}
	if aws := c.Spec.Route53; aws != nil {
		aws.AccessKeyIDSecretRef = c.AddCredential("access-key-id", descriptor.Credential{Value: secret.New(getenv("AWS_ACCESS_KEY_ID"))})
		aws.SecretAccessKeySecretRef = c.AddCredential("secret-access-key", descriptor.Credential{Value: secret.New(getenv("AWS_SECRET_ACCESS_KEY"))})
	}
	if path := getenv("GOOGLE_APPLICATION_CREDENTIALS"); path != "" && c.Spec.Google != nil {
		content, err := readFile(path)
		c.Spec.Google.ServiceAccountSecretRef = c.AddCredential("key.json", descriptor.Credential{Value: secret.New(content)})
		return err
	}
	return nil
}

// Translate gives the configuration of `signpost run` that does what the Settings do.
func (s *Settings) Translate() Translation {
	n, spec := s.native(), s.nativeProvider().Spec
	t := Translation{Flags: n.flags, Lost: n.lost, Encrypted: !s.marks.Key.Empty()}
	if spec.Select == nil {
		spec.Select = []dnsprovider.Selector{{}}
		for _, kind := range s.source.Kinds {
			spec.Select[0].Kinds = append(spec.Select[0].Kinds, string(kind))
		}
	}
	if namespace := s.kube.Namespace; namespace != "" && !slices.Contains(s.source.Kinds, claim.Node) {
		t.Flags = slices.DeleteFunc(t.Flags, func(flag string) bool { return flag == "--namespace="+namespace })
		for i := range spec.Select {
			spec.Select[i].Namespaces = []string{namespace}
		}
	}
	if len(spec.Zones) == 0 {
		for _, domain := range s.domains.Include {
			spec.Zones = append(spec.Zones, string(domain.Name()))
		}
	}
	t.NeedsDomainFilter = slices.ContainsFunc(spec.Zones, func(zone string) bool {
		return !record.Filter{Include: s.domains.Include}.Takes(record.Name(zone))
	})
	t.Provider = &descriptor.Config{Spec: spec, Credentials: s.providerConfig.Credentials}
	return t
}

// PreviewConfig configures an operator that behaves as this external-dns. It leaves out --server.
func (s *Settings) PreviewConfig() (cfg operator.Config, err error) {
	local := *s
	local.server = ""
	err = local.configure(&cfg)
	return cfg, err
}
