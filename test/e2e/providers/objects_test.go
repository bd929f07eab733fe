package providers

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
	"github.com/signpost-dev/signpost/test/standin/cloudflare"
)

func (s *scene) cloudflare(server *cloudflare.Server) string {
	return fmt.Sprintf("cloudflare: {url: %q, apiTokenSecretRef: %s}", server.URL, s.secret("cloudflare", server.Token))
}

func TestOneNameHasADifferentAnswerAtEachProvider(t *testing.T) {
	s := newScene(t)
	public, bind, power := cloudflare.Start(t, s.zone), lab.BIND(t, s.zone), lab.PowerDNS(t, s.zone)
	s.provide("public", "defaultTarget: public-ip, "+s.cloudflare(public))
	lan := s.provide("lan", "private: true, "+s.bind(bind))
	vpn := s.provide("vpn", "private: true, "+s.powerDNS(power))
	answers := func(atPublic, atLAN, atVPN string) {
		t.Helper()
		for server, want := range map[string]string{public.DNS: atPublic, bind.Addr: atLAN, power.Addr: atVPN} {
			lab.AwaitDNS(t, server, "app."+s.zone, dns.TypeA, strings.Fields(want)...)
		}
	}

	s.apply(ingress("app", "app.ZONE", "10.0.0.5"))
	answers(publicIP, "10.0.0.5", "10.0.0.5")
	s.apply(ingress("app", "app.ZONE", "10.0.0.5", "signpost.dev/target."+vpn+": 10.8.0.5"))
	answers(publicIP, "10.0.0.5", "10.8.0.5")

	s.await(lan, "ProviderReady", records(1))
	table := s.Kubectl(t, "get", "dnsprovider", lan)
	if !regexp.MustCompile(`TYPE +READY +REASON +ZONES +RECORDS +AGE\n\S+ +rfc2136 +True +ProviderReady +` + s.zone + ` +1 `).MatchString(table) {
		t.Errorf("kubectl shows\n%s", table)
	}

	s.apply(ingress("app", "app.ZONE", "10.0.0.5", "signpost.dev/provider: "+lan))
	answers("", "10.0.0.5", "")
}

func TestARotatedCredentialTakesEffect(t *testing.T) {
	s := newScene(t)
	power := lab.PowerDNS(t, s.zone)
	name := s.provide("power", fmt.Sprintf("powerdns: {url: %q, apiKeySecretRef: {namespace: $NS, name: late, key: value}}", power.URL))
	s.apply(ingress("app", "app.ZONE", "192.0.2.1"))
	if ready := s.await(name, "SecretUnavailable"); !strings.Contains(ready.Message, s.ns+"/late does not exist") {
		t.Errorf("the message is %q", ready.Message)
	}
	s.AwaitEvent(t, s.ns, "app", "SecretUnavailable")
	s.secret("late", power.APIKey)
	lab.AwaitDNS(t, power.Addr, "app."+s.zone, dns.TypeA, "192.0.2.1")

	oldKey := power.APIKey
	power.RotateKey(t)
	s.apply(ingress("app", "app.ZONE", "192.0.2.2"))
	s.await(name, "AccessDenied")
	s.AwaitEvent(t, "default", name, "AccessDenied")
	lab.Must(t, lab.Resolves(power.Addr, "app."+s.zone, dns.TypeA, "192.0.2.1"))

	rotated := time.Now()
	s.secret("late", power.APIKey)
	lab.AwaitDNS(t, power.Addr, "app."+s.zone, dns.TypeA, "192.0.2.2")
	t.Logf("from the new Secret to the new answer: %s", time.Since(rotated))
	s.await(name, "ProviderReady", records(1))

	shown := s.operator.Logs() + s.operator.Get(t, "/metrics") + s.Kubectl(t, "get", "events,dnsproviders", "-A", "-o", "yaml")
	if strings.Contains(shown, oldKey) || strings.Contains(shown, power.APIKey) {
		t.Error("a key shows in the log, a metric, an event or a status")
	}
}

func TestBrokenProvidersStopNoOther(t *testing.T) {
	s := newScene(t)
	hanging, bind := cloudflare.Start(t, s.zone), lab.BIND(t, s.zone)
	hanging.SetFaults(cloudflare.Faults{Hang: true})
	t.Cleanup(func() { hanging.SetFaults(cloudflare.Faults{}) })
	key := s.secret("key", "not base64!")
	broken := map[string]string{
		s.provide("closed", fmt.Sprintf("webhook: {url: 'http://%s'}", lab.FreeAddr(t))):                                     "ProviderError",
		s.provide("invalid", fmt.Sprintf("rfc2136: {server: %q, tsig: {keyName: k, secretRef: %s}}", bind.Addr, key)):        "InvalidProvider",
		s.provide("no-key", "powerdns: {url: 'http://127.0.0.1', apiKeySecretRef: {namespace: $NS, name: key, key: other}}"): "SecretUnavailable",
		s.provide("no-zone", s.powerDNS(lab.PowerDNS(t, "other.test"))):                                                      "NoZone",
		s.provide("port-taken", fmt.Sprintf("builtin: {address: %q}", bind.Addr)):                                            "ProviderError",
	}
	s.provide("hanging", s.cloudflare(hanging))
	sound := s.provide("sound", s.bind(bind))
	s.apply(ingress("app", "app.ZONE", "192.0.2.1"))

	lab.AwaitDNS(t, bind.Addr, "app."+s.zone, dns.TypeA, "192.0.2.1")
	s.await(sound, "ProviderReady", records(1))
	for name, reason := range broken {
		s.await(name, reason)
	}
}

func TestDeletingAProviderDeletesNoRecords(t *testing.T) {
	s := newScene(t)
	bind := lab.BIND(t, s.zone)
	name := s.provide("first", s.bind(bind))
	s.apply(ingress("app", "app.ZONE", "192.0.2.1"))
	s.await(name, "ProviderReady", records(1))
	before, serial := bind.Records(t, s.zone), bind.Serial(t, s.zone)

	s.remove(name)
	s.AwaitEvent(t, s.ns, "app", "NoZone")
	// Under another name it finds its records again.
	s.await(s.provide("second", s.bind(bind)), "ProviderReady", records(1))
	if after := bind.Records(t, s.zone); !slices.Equal(after, before) || bind.Serial(t, s.zone) != serial {
		t.Fatalf("the zone was written to: it held %q, and holds %q", before, after)
	}
}

func TestAllowRulesConfineNamespacesAndChangeWithoutARestart(t *testing.T) {
	s := newScene(t)
	address, stranger := lab.FreeAddr(t), s.Namespace(t)
	builtin := fmt.Sprintf("builtin: {address: %q}, ", address)
	s.await(s.provide("lan", builtin+"allow: [{namespaces: [$NS], names: ['*.A.ZONE.']}]"), "ProviderReady")
	s.apply(ingress("deep", "x.y.a.ZONE", "192.0.2.1"), ingress("parent", "a.ZONE", "192.0.2.1"))
	s.ApplyIn(t, stranger, s.expand(ingress("other", "other.a.ZONE", "192.0.2.2")))

	lab.AwaitDNS(t, address, "x.y.a."+s.zone, dns.TypeA, "192.0.2.1")
	s.AwaitEvent(t, s.ns, "parent", "NotAllowed")
	s.AwaitEvent(t, stranger, "other", "NotAllowed")
	lab.Must(t, lab.Resolves(address, "a."+s.zone, dns.TypeA))
	lab.Must(t, lab.Resolves(address, "other.a."+s.zone, dns.TypeA))

	s.provide("lan", builtin+"allow: [{namespaces: ['*'], names: ['*']}]")
	lab.AwaitDNS(t, address, "other.a."+s.zone, dns.TypeA, "192.0.2.2")
}

func TestATypoDoesNotStopTheBuiltInServer(t *testing.T) {
	s := newScene(t)
	address := lab.FreeAddr(t)
	builtin := fmt.Sprintf("builtin: {address: %q}", address)
	s.apply(ingress("app", "app.ZONE", "192.0.2.1"))
	s.await(s.provide("lan", builtin), "ProviderReady", records(1))

	s.await(s.provide("lan", builtin+", allow: [{namespaces: [$NS], names: ['*ZONE']}]"), "InvalidProvider")
	lab.Must(t, lab.Resolves(address, "app."+s.zone, dns.TypeA, "192.0.2.1"))
	s.await(s.provide("lan", builtin), "ProviderReady", records(1))
}

func TestTheAPIServerRefusesSpecsThatCannotWork(t *testing.T) {
	s := newScene(t)
	const ref = "{name: a, key: b}"
	create := func(name, spec string) error {
		objects, err := cluster.Decode(providerYAML(name, spec))
		lab.Must(t, err)
		return s.Client.Create(t.Context(), objects[0], client.DryRunAll, client.FieldValidation("Strict"))
	}
	for spec, want := range map[string]string{
		"zones: [a.test]":                   "set exactly one of",
		"route53: {}, webhook: {}":          "set exactly one of",
		"builtin: {}":                       "need zones",
		"rfc2136: {server: ns}, zones: []":  "need zones",
		"route53: {}, defaultTarget: pods":  "public-ip",
		"route53: {}, allow: []":            "at least 1",
		"route53: {externalID: a}":          "needs a role",
		"route53: {zoneType: both}":         "private",
		"cloudflare: {}":                    "either apiTokenSecretRef or apiKeySecretRef",
		"webhook: {url: localhost}":         "must have the form",
		"webhook: {url: 'http://u:p@a.b/'}": "without a user or password",
		"webhook: {timeout: 2m}":            "up to 1m",
		"webhook: {timeout: soon}":          "timeout",
		"powerdns: {url: 'http://a'}":       "apiKeySecretRef",

		"route53: {}, allow: [{namespaces: [Team_A], names: [a.test]}]":                                "namespaces",
		"route53: {accessKeyIDSecretRef: " + ref + "}":                                                 "go together",
		"cloudflare: {apiKeySecretRef: " + ref + "}":                                                   "go together",
		"dyndns2: {url: 'https://a', hostnames: [], passwordSecretRef: " + ref + "}":                   "at least 1",
		"zones: [a.test], rfc2136: {server: ns, tls: {certSecretRef: " + ref + "}}":                    "go together",
		"zones: [a.test], rfc2136: {server: ns, tsig: {keyName: k, secretRef: {name: 'a/b', key: k}}}": "secretRef.name",
	} {
		if err := create("a", spec); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", spec, err, want)
		}
	}
	lab.Must(t, create(strings.Repeat("a", 56), "webhook: {timeout: 30s}"))
	if err := create(strings.Repeat("a", 57), "route53: {}"); err == nil || !strings.Contains(err.Error(), "56 characters") {
		t.Errorf("a long name: got %v", err)
	}
}
