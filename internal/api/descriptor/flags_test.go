package descriptor

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/spf13/pflag"
	"sigs.k8s.io/yaml"

	"github.com/signpost-dev/signpost/internal/base/flagtype"
	"github.com/signpost-dev/signpost/test/lab"
)

const credential = "aHVudGVyMg=="

// parse reads a command line, in which words like A=b before the flags are variables.
func parse(t *testing.T, line string) (*Flags, *Config, error) {
	t.Helper()
	variables, args := map[string]string{}, strings.Fields(line)
	for len(args) > 0 && !strings.HasPrefix(args[0], "--") {
		name, value, _ := strings.Cut(args[0], "=")
		variables[name], args = value, args[1:]
	}
	flags, fs := &Flags{}, pflag.NewFlagSet("run", pflag.ContinueOnError)
	flags.AddFlags(fs)
	lab.Must(t, fs.Parse(args))
	c, err := flags.Config(func(name string) string { return variables[name] })
	if c != nil {
		p, err := New(&c.Spec, c.Secret, Process{})
		if closer, ok := p.(io.Closer); ok {
			_ = closer.Close()
		}
		return flags, c, err
	}
	return flags, nil, err
}

func TestFlagsAndVariablesBecomeASpec(t *testing.T) {
	file := lab.WriteFile(t, t.TempDir(), "secret", credential+"\n")
	for line, want := range map[string]string{
		"CF_API_TOKEN=%s CF_API_KEY=old":                                                        "cloudflare: {apiTokenSecretRef: {name: dns-default, key: api-token}}",
		"CF_API_TOKEN=file:%f CLOUDFLARE_BASE_URL=http://127.0.0.1:1":                           "cloudflare: {apiTokenSecretRef: {name: dns-default, key: api-token}, url: 'http://127.0.0.1:1'}",
		"CF_AUTH_TOKEN=%s CF_AUTH_EMAIL=a@example.com CF_ZONE_ID=1a":                            "cloudflare: {apiKeySecretRef: {name: dns-default, key: api-key}, email: a@example.com, zoneIDs: [1a]}",
		"CF_API_TOKEN=other --provider=BuiltIn --zone=a.test,B.test.":                           "{zones: [a.test, B.test.], builtin: {address: ':5353'}}",
		"--provider=route53 --route53-zone-type=private --private":                              "{private: true, route53: {zoneType: private}}",
		"--provider=webhook --webhook-no-txt --allow=a=*.a.test,a.test":                         "{allow: [{namespaces: [a], names: ['*.a.test', a.test]}], webhook: {url: 'http://localhost:8888', noTXT: true, timeout: 15s}}",
		"SIGNPOST_POWERDNS_API_KEY=%s --provider=powerdns --powerdns-url=http://127.0.0.1:8081": "powerdns: {url: 'http://127.0.0.1:8081', serverID: localhost, apiKeySecretRef: {name: dns-default, key: api-key}}",

		"--provider=rfc2136 --zone=a.test --rfc2136-server=ns1.test --rfc2136-server=ns2.test --rfc2136-tsig-key=k --rfc2136-tsig-secret-file=%f": "{zones: [a.test], rfc2136: " +
			"{server: ns1.test, fallbackServers: [ns2.test], tsig: {keyName: k, algorithm: hmac-sha256, secretRef: {name: dns-default, key: tsig-secret}}}}",
		"SIGNPOST_DYNDNS2_PASSWORD=%s --provider=dyndns2 --dyndns2-url=https://dyn.test --dyndns2-hostname=a.test --default-target=public-ip": "{defaultTarget: public-ip, dyndns2: " +
			"{url: 'https://dyn.test', hostnames: [a.test], passwordSecretRef: {name: dns-default, key: password}}}",
	} {
		_, c, err := parse(t, strings.NewReplacer("%s", credential, "%f", file).Replace(line))
		if err != nil {
			t.Errorf("%s: %v", line, err)
			continue
		}
		wanted := Config{Name: DefaultName}
		wanted.Spec.DefaultTarget = "object"
		lab.Must(t, yaml.UnmarshalStrict([]byte(want), &wanted.Spec))
		got, _ := yaml.Marshal(c.Object())
		if want, _ := yaml.Marshal(wanted.Object()); string(got) != string(want) {
			t.Errorf("%s gives\n%swant\n%s", line, got, want)
		}
		for _, ref := range c.Spec.SecretRefs() {
			if value, err := c.Secret(ref); value.Reveal() != credential {
				t.Errorf("%s: the %s is %q (%v)", line, ref.Key, value.Reveal(), err)
			}
		}
		if printed := fmt.Sprintf("%+v %#v", c, c); strings.Contains(printed, credential) {
			t.Errorf("%s: the credential shows in %s", line, printed)
		}
	}
}

func TestBadConfigurationNamesItsCause(t *testing.T) {
	const server = " --provider=rfc2136 --rfc2136-server=ns.test --zone=a.test"
	for line, want := range map[string]string{
		"--provider=bind":       "not one of cloudflare, rfc2136",
		"--provider=cloudflare": "CF_API_TOKEN",
		"CF_AUTH_TOKEN=key":     "CF_AUTH_EMAIL",
		"--provider=builtin":    "--zone",
		"--provider=rfc2136":    "--rfc2136-server",
		"--provider=powerdns --powerdns-url=http://a.test": EnvPowerDNSKey,
		"--provider=dyndns2 --dyndns2-url=http://a.test":   "--dyndns2-hostname",
		server + " --rfc2136-tsig-key=k":                   EnvTSIGSecret,
		EnvTSIGSecret + "=hunter2" + server:                "--rfc2136-tsig-key",

		EnvTSIGSecret + "=hunter2!" + server + " --rfc2136-tsig-key=k":       "not base64",
		server + " --rfc2136-tsig-key=k --rfc2136-tsig-secret-file=missing":  "missing: no such file",
		"--provider=webhook --webhook-url=http://user:hunter2@localhost:888": "must not hold a user or password",
		"--provider=webhook --webhook-timeout=1h":                            "up to 1m",
		"--provider=builtin --zone=*.a.test":                                 "write a.test",
		"--provider=builtin --zone=a..test":                                  "empty label",
		"--provider=route53 --route53-zone-type=both":                        "neither public nor private",
		"--provider=route53 --allow=*.a.test":                                "NAMESPACE=PATTERN",
		"--provider=route53 --allow=team-a=":                                 "NAMESPACE=PATTERN",
	} {
		if _, _, err := parse(t, line); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%s: got %v, want %q", line, err, want)
		}
	}
}

func TestFlagsThatMeanNothingAreListed(t *testing.T) {
	for line, want := range map[string][]string{
		"--default-target=object":                                                         nil,
		"--allow=a=a.test --rfc2136-server=ns.test":                                       {"--allow", "--rfc2136-server"},
		"CF_API_TOKEN=t --provider=none --zone=a.com":                                     {"--zone"},
		"--provider=route53 --route53-role=r --default-target=public-ip --webhook-no-txt": {"--webhook-no-txt"},
	} {
		flags, c, err := parse(t, line)
		var inUse []*Config
		if c != nil {
			inUse = append(inUse, c)
		}
		if got := flags.Ignored(inUse); err != nil || !slices.Equal(got, want) {
			t.Errorf("%s: got %q (%v), want %q", line, got, err, want)
		}
	}
}

func FuzzAllowNeverReadsAsNoRule(f *testing.F) {
	for _, seed := range []string{"a=*.a.test", "a=x.test,y.test b=z.test", "=", "a", ",", ""} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, value string) {
		// No rule would allow everything.
		if rules, err := parseAllow([]string{value}); err == nil && len(rules) == 0 && len(flagtype.Split(value)) > 0 {
			t.Fatalf("%q gives no rule and no error", value)
		}
	})
}
