package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signpost-dev/signpost/internal/api/descriptor"
	"github.com/signpost-dev/signpost/internal/api/dnsprovider"
	"github.com/signpost-dev/signpost/internal/app/externaldns"
	"github.com/signpost-dev/signpost/internal/publish/source"
)

// provider is one DNSProvider of the values. Its Config has the credentials themselves, for the preview.
type provider struct {
	*descriptor.Config
	// from has one entry for each Deployment that it replaces.
	from []origin
	// refs says where each credential is kept, by its key in Config.
	refs map[string]dnsprovider.SecretRef
}

type origin struct {
	*tool
	// settings is nil, and native empty, for any tool but external-dns.
	settings *externaldns.Settings
	native   externaldns.Translation
}

func (r *Result) translateExternalDNS(ctx context.Context, t *tool) error {
	args := t.args
	if len(args) > 0 && args[0] == "external-dns" {
		args = args[1:]
	}
	readFile := func(file string) (string, error) { return t.readFile(ctx, r.cluster, file) }
	settings, err := externaldns.ParseWithFiles(args, t.getenv, readFile)
	if err != nil {
		return err
	}
	if err := settings.TakeCredentialsFrom(readFile, t.getenv); err != nil {
		return err
	}
	native := settings.Translate()
	if len(native.Lost) > 0 {
		r.block("%s has %s, for which signpost has nothing. That may be what keeps a name private. Take it off, or keep this Deployment and leave it out with --only.", t, strings.Join(native.Lost, ", "))
	}
	if native.Encrypted {
		r.block("%s encrypts its marks. Give signpost the same key, by adding SIGNPOST_ADOPT_TXT_AES_KEY to env from a Secret.", t)
	}
	p := &provider{Config: native.Provider, from: []origin{{t, settings, native}}}
	r.addProvider(p)
	if p.Spec.Webhook != nil {
		r.carrySidecars(t)
	} else if p.usesPodIdentity() {
		return r.carryPodIdentity(ctx, t)
	}
	return nil
}

func (r *Result) translateDynamicDNS(_ context.Context, t *tool) error {
	config, err := new(descriptor.Flags).Config(t.getenv)
	if config == nil || config.ReadsFiles() {
		return cmp.Or(err, errors.New("CF_AUTH_TOKEN does not hold a key"))
	}
	annotated := metav1.LabelSelectorRequirement{Key: source.DynamicDNSPrefix + "hostname", Operator: metav1.LabelSelectorOpExists}
	config.Spec.DefaultTarget = ""
	config.Spec.Select = []dnsprovider.Selector{{AnnotationSelector: &metav1.LabelSelector{MatchExpressions: []metav1.LabelSelectorRequirement{annotated}}}}
	r.addProvider(&provider{Config: config, from: []origin{{tool: t}}})
	return nil
}

// usesPodIdentity reports whether a cloud knows the tool by its pod, and not by a key.
func (p *provider) usesPodIdentity() bool {
	return len(p.Credentials) == 0 && (p.Spec.Route53 != nil || p.Spec.Google != nil || p.Spec.Azure != nil)
}

// addProvider names p after its Deployment, and finds the Secrets that hold its credentials.
func (r *Result) addProvider(p *provider) {
	t := p.from[0].tool
	const longest = 50 // A DNSProvider's name may have 56 characters.
	base := strings.TrimRight(t.deployment.Name[:min(len(t.deployment.Name), longest)], "-.")
	p.Name = base
	for n := 2; p.Name == descriptor.DefaultName || slices.ContainsFunc(r.providers, func(other *provider) bool { return other.Name == p.Name }); n++ {
		p.Name = fmt.Sprint(base, "-", n)
	}
	p.Spec.Owner, p.refs = r.Owner, map[string]dnsprovider.SecretRef{}
	for _, key := range slices.Sorted(maps.Keys(p.Credentials)) {
		value := p.Credentials[key].Value
		r.credentials = append(r.credentials, value)
		ref, inSecret := t.fromSecrets[value.Reveal()]
		if inSecret {
			r.inUse = appendNew(r.inUse, objectRef{"Secret", ref.Namespace, ref.Name})
		} else {
			ref = dnsprovider.SecretRef{Namespace: r.Namespace, Name: p.Name, Key: key}
			r.block("%s has its %s in no Secret, or only as a part of a file. Put it under the key %s of the Secret %s/%s, to which the values refer.", t, key, key, ref.Namespace, ref.Name)
		}
		if p.refs[key] = ref; ref.Namespace != r.Namespace {
			r.values.DNSProviders.SecretNamespaces = appendNew(r.values.DNSProviders.SecretNamespaces, ref.Namespace)
		}
	}
	r.providers = append(r.providers, p)
}

// mergeProviders joins providers with the same account and zones, which would otherwise remove each other's names.
func (r *Result) mergeProviders() {
	var merged []*provider
	for _, p := range r.providers {
		i := slices.IndexFunc(merged, p.sameAccountAndZones)
		if i < 0 {
			merged = append(merged, p)
			continue
		}
		into := merged[i]
		into.from, into.Spec.AdoptFrom = append(into.from, p.from...), appendNew(into.Spec.AdoptFrom, p.Spec.AdoptFrom...)
		if into.Spec.Select == nil || p.Spec.Select == nil {
			into.Spec.Select = nil
		} else {
			into.Spec.Select = append(into.Spec.Select, p.Spec.Select...)
		}
	}
	r.providers = merged
	if len(merged) > 0 {
		r.values.DNSProviders.Definitions = map[string]dnsprovider.Spec{}
	}
	for _, p := range merged {
		spec := p.Spec.DeepCopy()
		spec.ReplaceSecretRefs(func(ref dnsprovider.SecretRef) dnsprovider.SecretRef { return p.refs[ref.Key] })
		r.values.DNSProviders.Definitions[p.Name] = *spec
	}
}

func (p *provider) sameAccountAndZones(other *provider) bool {
	a, b := p.Spec.DeepCopy(), other.Spec.DeepCopy()
	for _, spec := range []*dnsprovider.Spec{a, b} {
		spec.Select, spec.AdoptFrom = nil, nil
		spec.ReplaceSecretRefs(func(ref dnsprovider.SecretRef) dnsprovider.SecretRef { return dnsprovider.SecretRef{Key: ref.Key} })
	}
	// Each sidecar has the same address, in a pod of its own.
	return a.Webhook == nil && reflect.DeepEqual(a, b) && maps.EqualFunc(p.Credentials, other.Credentials, func(x, y descriptor.Credential) bool {
		return x.Value.Reveal() == y.Value.Reveal()
	})
}
