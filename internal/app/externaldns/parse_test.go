package externaldns

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/signpost-dev/signpost/internal/app/operator"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/plan"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

const (
	aws  = "--source=ingress --provider=aws "
	bind = "--source=ingress --provider=rfc2136 --rfc2136-host=192.0.2.53 --rfc2136-zone=example.com --rfc2136-tsig-keyname=k --rfc2136-tsig-secret=c2VjcmV0 "
)

func environment(pairs ...string) func(string) string {
	return func(name string) string {
		for _, pair := range pairs {
			if value, ok := strings.CutPrefix(pair, name+"="); ok {
				return value
			}
		}
		return ""
	}
}

func parse(t *testing.T, line string, env ...string) *Settings {
	t.Helper()
	s, err := Parse(strings.Fields(line), environment(env...))
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestOnlyASourceMakesABareInvocationExternalDNSs(t *testing.T) {
	for line, want := range map[string]bool{
		"--source=ingress": true, "--log-level=info --source service": true,
		"": false, "--provider=cloudflare": false, "run --source=ingress": false, "--public-ip-source=none": false,
	} {
		if got := Invoked(strings.Fields(line), environment()); got != want {
			t.Errorf("%q: %v", line, got)
		}
	}
	if set := environment("EXTERNAL_DNS_SOURCE=ingress"); !Invoked(nil, set) || Invoked([]string{"status"}, set) {
		t.Error("the variable must count without a command, and only then")
	}
}

// testdata/flags.txt has the names of external-dns's flags from v0.13 to just after v0.22.0.
func TestEveryFlagOfExternalDNSHasAFate(t *testing.T) {
	names, err := os.ReadFile("testdata/flags.txt")
	if err != nil {
		t.Fatal(err)
	}
	flags := newSettings().flags()
	for name := range strings.FieldsSeq(string(names)) {
		switch f := flags.lookup(name); {
		case f == nil:
			t.Errorf("--%s is unknown", name)
		case f.treatment == accepted && (strings.Contains(name, "filter") || strings.Contains(name, "exclu")):
			t.Errorf("--%s is a filter, and is dropped", name)
		}
	}
}

func TestSpellingsOfOneCommandLineAgree(t *testing.T) {
	file := filepath.Join(t.TempDir(), "args")
	if err := os.WriteFile(file, []byte("# flags\r\n--source=service\r\n\r\n--domain-filter=a.example.com\r\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	const rest = " --provider=aws --no-exclude-unschedulable --txt-owner-id=home"
	for i, s := range []*Settings{
		parse(t, "--source=service --source=crd --domain-filter=a.example.com"+rest),
		parse(t, "--source service --source crd --source=crd --domain-filter A.Example.com. --txt-prefix= --azure-config-file /x --ns1-ignoressl --events"+rest),
		parse(t, "@"+file+" --source=crd"+rest),
		parse(t, "--txt-owner-id=home", "EXTERNAL_DNS_SOURCE=service\r\ncrd\n", "EXTERNAL_DNS_DOMAIN_FILTER=a.example.com", "EXTERNAL_DNS_PROVIDER=aws",
			"EXTERNAL_DNS_EXCLUDE_UNSCHEDULABLE=False", "EXTERNAL_DNS_TXT_OWNER_ID=overruled"),
	} {
		var cfg operator.Config
		if err := s.configure(&cfg); err != nil {
			t.Fatal(err)
		}
		o, e := cfg.Sources.Options, cfg.Engine
		if !slices.Equal(o.Kinds, []claim.Kind{claim.DNSEndpoint, claim.Service}) || !o.IncludeUnschedulable || cfg.Owner != "home" ||
			!e.Domains("x.a.example.com") || e.Domains("b.example.com") || e.DefaultTTL.Value != 300 || e.Policy != plan.Sync {
			t.Errorf("spelling %d gave %+v", i, cfg)
		}
	}
}

func TestZoneNameFilterChoosesZonesInPlaceOfTheDomainFilter(t *testing.T) {
	s := parse(t, aws+"--domain-filter=app.example.com --zone-name-filter=example.com")
	for zone, want := range map[record.Name]bool{"example.com": true, "example.net": false} {
		if got := s.keepsZone(provider.Info{Name: zone}); got != want {
			t.Errorf("%s is kept: %t", zone, got)
		}
	}
}

func TestMarksThatNameNoObjectBelongToAKindThatIsRead(t *testing.T) {
	for flags, want := range map[string]claim.Kind{
		"--source=service": claim.Pod, "--source=gloo-proxy": claim.GlooProxy, "--source=service --fqdn-target-template=a.example.com:192.0.2.1": claim.Service,
	} {
		if got := parse(t, aws+flags).marks.UnnamedKind; got != want {
			t.Errorf("%s: got %s, want %s", flags, got, want)
		}
	}
}

func TestTheOlderFlagForPTRNeedsNoManagedType(t *testing.T) {
	if s := parse(t, bind+"--rfc2136-create-ptr"); !s.source.CreatePTR || !slices.Contains(s.plan.Types, record.PTR) || !slices.Contains(s.plan.Types, record.A) {
		t.Errorf("PTR is created: %t, and the types are %v", s.source.CreatePTR, s.plan.Types)
	}
}

func TestWhatCannotBeDoneIsRefusedByNameAndWithoutCredentials(t *testing.T) {
	for line, want := range map[string]string{
		aws + "--source=connector":                             `--source: signpost has no "connector"`,
		"--source=ingress --provider=oci":                      "--provider=webhook",
		"--source=ingress":                                     "--provider is required",
		"--provider=aws":                                       "--source is required",
		"--source=ingress --provider=cloudflare":               "CF_API_TOKEN",
		aws + "--registry=dynamodb":                            "--registry",
		aws + "--compatibility=mate --webhook-server":          "--webhook-server: signpost refuses",
		aws + "--domain-fliter=example.com":                    "--domain-fliter: no such flag",
		aws + "--domain-filter=a.example.com,b.example.com":    "repeat the flag",
		aws + "--namespace=a --namespace=b":                    "--namespace: it takes one value",
		aws + "--label-filter=a=(":                             "--label-filter",
		aws + "--regex-domain-filter=(":                        "--regex-domain-filter",
		aws + "--txt-prefix=a --txt-suffix=b":                  "exclude each other",
		aws + "--txt-encrypt-enabled":                          "needs --txt-encrypt-aes-key",
		aws + "--txt-encrypt-aes-key=c2VjcmV0":                 "32 bytes",
		aws + "--managed-record-types=DNAME":                   "--managed-record-types",
		aws + "--crd-source-kind=Other":                        "--crd-source-kind",
		aws + "--interval=soon":                                "--interval",
		aws + "--dry-run=perhaps":                              "--dry-run",
		aws + "--txt-owner-id":                                 "needs a value",
		aws + "--pdns-apikey=c2VjcmV0 c2VjcmV0":                "--pdns-apikey",
		bind + "--zone-id-filter=Z1":                           "--zone-id-filter",
		"--source=ingress --provider=rfc2136 --rfc2136-host=x": "--rfc2136-zone",
	} {
		_, err := Parse(strings.Fields(line), environment())
		if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "c2VjcmV0") {
			t.Errorf("%s: %v, want %q", line, err, want)
		}
	}
	_, err := Parse(strings.Fields(aws), environment("EXTERNAL_DNS_COMPATIBILITY=mate"))
	if err == nil || !strings.Contains(err.Error(), "EXTERNAL_DNS_COMPATIBILITY") {
		t.Errorf("a refused variable gave %v", err)
	}
	parse(t, aws+"--no-rfc2136-gss-tsig --cloudflare-custom-hostnames=false")
}

func TestWithoutZoneTransfersNothingIsDeleted(t *testing.T) {
	for flag, want := range map[string]plan.Policy{"": plan.UpsertOnly, "--rfc2136-axfr": plan.Sync, "--rfc2136-tsig-axfr": plan.Sync} {
		if got := parse(t, bind+"--policy=sync "+flag).plan.Policy; got != want {
			t.Errorf("with %q the policy is %s", flag, got)
		}
	}
}

func TestDomainFiltersChooseNamesAndZones(t *testing.T) {
	names := []record.Name{"ex.com", "a.ex.com", "b.a.ex.com", "flex.com", "xn--bcher-kva.ex.com"}
	for flags, want := range map[string]string{
		"":                        "nnnnn zzzzz",
		"--domain-filter=ex.com":  "nnn-n zzz-z",
		"--domain-filter=.ex.com": "-nn-n -zz-z",
		"--domain-filter=ex.com --exclude-domains=.a.ex.com":                "nn--n zz--z",
		"--domain-filter=a.ex.com --aws-zone-match-parent":                  "-nn-- zzz--",
		"--domain-filter=flex.com --regex-domain-filter=bücher":             "----n ----z",
		`--regex-domain-filter=ex\.com$ --regex-domain-exclusion=^[ab]\.`:   "n--nn z--zz",
		"--zone-id-filter=/hostedzone/Z1 --zone-id-filter=3 --aws-profile=": "nnnnn -z-z-",
	} {
		s, got := parse(t, aws+flags), []byte("----- -----")
		for i, name := range names {
			if s.domains.match(name) {
				got[i] = 'n'
			}
			if s.keepsZone(provider.Info{Name: name, ID: fmt.Sprint("Z", i)}) {
				got[6+i] = 'z'
			}
		}
		if string(got) != want {
			t.Errorf("%s: %s, want %s", flags, got, want)
		}
	}
}

func TestTheNativeConfigurationHoldsNoCredentialAndDropsNoFilterSilently(t *testing.T) {
	var out strings.Builder
	err := parse(t, bind+"--txt-owner-id=lab --txt-suffix=-%{record_type} --exclude-domains=lan.example.com --regex-domain-filter=x --txt-encrypt-aes-key="+strings.Repeat("c2VjcmV0", 4)).WriteNative(&out)
	if err == nil || !strings.Contains(err.Error(), "--regex-domain-filter") {
		t.Errorf("the error is %v", err)
	}
	for _, want := range []string{
		"- owner: lab", "txtSuffix: -%{record_type}", "--exclude-domain=lan.example.com", "--policy=upsert-only",
		"NOT CARRIED OVER: --regex-domain-filter\n", "SIGNPOST_ADOPT_TXT_AES_KEY", "kind: DNSProvider", "key: tsig-secret",
	} {
		if !strings.Contains(out.String(), want) {
			t.Errorf("no %q in:\n%s", want, &out)
		}
	}
	if strings.Contains(out.String(), "c2VjcmV0") {
		t.Errorf("a credential is in:\n%s", &out)
	}
}

func FuzzParse(f *testing.F) {
	f.Add(strings.ReplaceAll(bind, " ", "\x00") + "--fqdn-template={{.Name}}\nx\x00--no-dry-run\x00--azure-x\x00y")
	f.Add("--source\x00node\x00--provider=aws\x00--aws-zone-tags==\x00--min-ttl=72")
	f.Fuzz(func(t *testing.T, line string) {
		if strings.Contains(line, "@") {
			return // it would read a file
		}
		s, err := Parse(strings.Split(line, "\x00"), environment())
		if err != nil {
			return
		}
		var out strings.Builder
		_ = s.WriteNative(&out)
		comments, _, _ := strings.Cut(out.String(), "\napiVersion: ")
		for line := range strings.Lines(comments) {
			if !strings.HasPrefix(line, "#") {
				t.Fatalf("%q is outside the comments", line)
			}
		}
	})
}
