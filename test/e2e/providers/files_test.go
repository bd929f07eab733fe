package providers

import (
	"fmt"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/test/lab"
)

func TestProvidersAndSecretsComeFromFiles(t *testing.T) {
	f := newFolder(t)
	power, builtin := lab.PowerDNS(t, "example.com"), lab.FreeAddr(t)
	good := providerYAML("power", fmt.Sprintf("powerdns: {url: %q, apiKeySecretRef: {name: key, key: value}}", power.URL))
	misspelt := providerYAML("lan", fmt.Sprintf("zones: [example.com], builtin: {address: %q}, alow: []", builtin))
	f.write(good, misspelt, secretYAML("key", power.APIKey), ingress("app", "app.example.com", "192.0.2.1"))
	o := f.run(nil)
	lab.AwaitDNS(t, power.Addr, "app.example.com", dns.TypeA, "192.0.2.1")
	o.AwaitLog(t, "spec.alow")

	power.RotateKey(t)
	f.write(good, strings.Replace(misspelt, ", alow: []", "", 1), secretYAML("key", power.APIKey), ingress("app", "app.example.com", "192.0.2.2"))
	lab.AwaitDNS(t, power.Addr, "app.example.com", dns.TypeA, "192.0.2.2")
	lab.AwaitDNS(t, builtin, "app.example.com", dns.TypeA, "192.0.2.2")
}

func TestACredentialFileIsReadAgain(t *testing.T) {
	f := newFolder(t, ingress("app", "app.example.com", "192.0.2.1"))
	power := lab.PowerDNS(t, "example.com")
	file := lab.WriteFile(t, t.TempDir(), "key", "expired\n")
	f.run(nil, "--provider=powerdns", "--powerdns-url="+power.URL, "--powerdns-api-key-file="+file).AwaitLog(t, "check the credentials")
	replaceFile(t, file, power.APIKey+"\n")
	lab.AwaitDNS(t, power.Addr, "app.example.com", dns.TypeA, "192.0.2.1")
}

func TestAMistakeInTheFlagsStopsTheStart(t *testing.T) {
	f := newFolder(t)
	for flag, want := range map[string]string{
		"--allow=Team_A=a.example.com": "Team_A",
		"--allow=a=a*.example.com":     "asterisk",
		"--default-target=pods":        "is not object, public-ip",
	} {
		result := lab.Exec(t, lab.SignpostCommand(t, nil, "run", "-f", f.dir, "--owner=test", "--http-address=",
			"--provider=builtin", "--builtin-address="+lab.FreeAddr(t), "--zone=example.com", flag))
		if result.Code == 0 || !strings.Contains(result.Stderr, want) {
			t.Errorf("%s: exit code %d and %q, want %q", flag, result.Code, result.Stderr, want)
		}
	}
}
