package externaldns

import (
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"sigs.k8s.io/yaml"

	"github.com/signpost-dev/signpost/internal/api/dnsprovider"
	"github.com/signpost-dev/signpost/internal/app/operator"
	"github.com/signpost-dev/signpost/internal/app/shell"
	"github.com/signpost-dev/signpost/internal/dns/plan"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// renamed are the flags that `signpost run` spells otherwise.
var renamed = map[string]string{
	"source": "sources", "interval": "resync-interval", "metrics-address": "http-address", "exclude-domains": "exclude-domain",
}

// implied flags need no flag of run: the printed DNSProvider covers them, or run always does what they ask.
var implied = strings.Fields(`print-config once approve-deletions txt-owner-id registry txt-encrypt-enabled txt-encrypt-aes-key
	zone-id-filter crd-source-apiversion crd-source-kind gateway-listener-sets
	migrate-from-txt-owner txt-prefix txt-suffix txt-wildcard-replacement`)

// native is the configuration of `signpost run` that does what the Settings do.
type native struct {
	flags, notes []string
	// lost are flags with no counterpart.
	lost []string
}

// WriteNative prints the flags of `signpost run`, as comments, and the DNSProvider. It prints no
// credential. It fails afterwards if a flag has no counterpart, since that may be a filter.
func (s *Settings) WriteNative(w io.Writer) error {
	n, object := s.native(), s.nativeProvider()
	var b strings.Builder
	b.WriteString("# signpost run")
	for _, flag := range n.flags {
		b.WriteString(" \\\n#   " + shell.Quote(flag))
	}
	b.WriteString("\n")
	for _, ref := range object.Spec.SecretRefs() {
		n.notes = append(n.notes, fmt.Sprintf("The Secret %s in signpost's namespace needs the key %s.", ref.Name, ref.Key))
	}
	if len(n.lost) > 0 {
		n.notes = append(n.notes, "NOT CARRIED OVER: "+strings.Join(n.lost, " "))
	}
	for _, note := range append(n.notes, "Apply this DNSProvider, and see `signpost plan` with the same flags before you run it.") {
		b.WriteString("#\n# " + note + "\n")
	}
	manifest, err := yaml.Marshal(object)
	if err != nil {
		return err
	}
	if _, err := io.WriteString(w, b.String()+string(manifest)); err != nil || len(n.lost) == 0 {
		return err
	}
	return errors.New("signpost run has nothing like " + strings.Join(n.lost, ", ") + ", so it may publish other names or targets than these flags do")
}

func (s *Settings) native() native {
	n := native{flags: []string{"--owner=" + s.owner, "--publish=all"}}
	_, selected := s.nativeSelect()
	run := pflag.NewFlagSet("run", pflag.ContinueOnError)
	new(operator.Config).AddFlags(run)
	for _, name := range slices.Sorted(maps.Keys(s.given)) {
		if !slices.Contains(selected, name) {
			s.translateFlag(&n, run, name)
		}
	}
	if s.plan.Policy == plan.UpsertOnly {
		n.flags = append(n.flags, "--policy=upsert-only")
	}
	if !s.marks.Key.Empty() {
		n.notes = append(n.notes, "Put the AES key in SIGNPOST_ADOPT_TXT_AES_KEY until the names are adopted.")
	}
	if slices.Contains(s.plan.Types, record.NS) {
		n.notes = append(n.notes, "NS records need the allow rule. With it, a name belongs whole to the first namespace that has it.")
	}
	if len(s.domains.Include) > 0 && s.account.FilterZones {
		n.notes = append(n.notes, "run also writes a filtered domain's names into a zone above that domain, which external-dns skips.")
	}
	return n
}

// translateFlag adds the counterpart of one of external-dns's flags to n, or notes that it has none.
func (s *Settings) translateFlag(n *native, run *pflag.FlagSet, name string) {
	values, counterpart := s.given[name], name
	if other, ok := renamed[name]; ok {
		counterpart = other
	}
	off := s.flags().lookup(name).arity == boolean && values[0] == "false"
	switch {
	case slices.Contains(s.account.Lost, "--"+name),
		name == "policy" && s.plan.Policy == plan.CreateOnly,
		name == "source" && len(s.source.Kinds) == 0:
		n.lost = append(n.lost, "--"+name)
	case name == "policy", slices.Contains(implied, name), s.providerFlags().lookup(name) != nil:
	case name == "log-level":
		n.flags = append(n.flags, "--log-level="+s.kube.LogLevel)
	case name == "interval":
		n.flags = append(n.flags, "--"+counterpart+"="+s.resync().String())
	case run.Lookup(counterpart) != nil:
		for _, value := range values {
			n.flags = append(n.flags, "--"+counterpart+"="+value)
		}
	case off == (name == "exclude-unschedulable"):
		// Nothing is lost with a switch that has its default. Only this one is on by default.
		n.lost = append(n.lost, "--"+name)
	}
}

func (s *Settings) nativeProvider() *dnsprovider.DNSProvider {
	object := s.providerConfig.Object()
	spec := &object.Spec
	if s.account.ForRun != nil {
		s.account.ForRun(spec)
	}
	spec.Select, _ = s.nativeSelect()
	spec.AdoptFrom = s.nativeAdoption()
	if slices.Contains(s.plan.Types, record.NS) {
		spec.Allow = allowEverything
	}
	return object
}

func (s *Settings) nativeAdoption() (all []dnsprovider.Adoption) {
	if s.registry == registryNoop {
		return []dnsprovider.Adoption{{Owner: dnsprovider.Unowned}}
	}
	for _, owner := range append([]string{s.owner}, s.given["migrate-from-txt-owner"]...) {
		if owner != "" {
			all = append(all, dnsprovider.Adoption{Owner: owner, TXTPrefix: s.marks.Prefix, TXTSuffix: s.marks.Suffix, TXTWildcardReplacement: s.marks.Wildcard})
		}
	}
	return all
}
