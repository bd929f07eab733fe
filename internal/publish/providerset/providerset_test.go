package providerset

import (
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/signpost-dev/signpost/internal/api/descriptor"
	"github.com/signpost-dev/signpost/internal/api/dnsprovider"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/test/lab"
)

// recorder is an engine that notes what it is told.
type recorder struct {
	Engine
	calls []string
	last  engine.ProviderSpec
}

func (r *recorder) SetProvider(spec engine.ProviderSpec) {
	r.calls, r.last = append(r.calls, "set "+spec.Name), spec
}

func (r *recorder) RemoveProvider(name string) { r.calls = append(r.calls, "remove "+name) }

func (*recorder) SetNamespaces(engine.Namespaces) {}

func start(t *testing.T, static ...*descriptor.Config) (*recorder, func(manifests ...string) []string) {
	t.Helper()
	e := &recorder{}
	r, err := New(Config{Engine: e, SecretNamespace: "home", Static: static, Log: slog.New(slog.DiscardHandler)})
	lab.Must(t, err)
	return e, func(manifests ...string) []string {
		objects := make([]*unstructured.Unstructured, len(manifests))
		for i, text := range manifests {
			lab.Must(t, yaml.Unmarshal([]byte(text), &objects[i]))
		}
		e.calls = nil
		r.SetManifests(objects)
		return e.calls
	}
}

func providerYAML(name, spec string) string {
	return fmt.Sprintf("{apiVersion: signpost.dev/v1alpha1, kind: DNSProvider, metadata: {name: %s}, spec: {%s}}", name, spec)
}

func secretYAML(content string) string {
	return "{apiVersion: v1, kind: Secret, metadata: {name: key}, " + content + "}"
}

const powerDNS = "powerdns: {url: 'http://127.0.0.1:1', apiKeySecretRef: {name: key, key: a}}"

func TestAProviderIsReplacedOnlyWhenItOrItsCredentialChanges(t *testing.T) {
	_, set := start(t, &descriptor.Config{Name: "default", Spec: dnsprovider.Spec{Webhook: &dnsprovider.Webhook{}}})
	power, other := providerYAML("power", powerDNS), providerYAML("other", "webhook: {}")
	for i, step := range []struct{ manifests, want []string }{
		{[]string{power, other, secretYAML("stringData: {a: one}")}, []string{"set power", "set other"}},
		{[]string{other, power, secretYAML("data: {a: b25lCg==, b: eA==}")}, nil},
		{[]string{other, power, secretYAML("stringData: {a: two}")}, []string{"set power"}},
		{[]string{other, power}, []string{"set power"}},
		{[]string{providerYAML("other", "private: true, webhook: {}"), providerYAML("default", "webhook: {}")}, []string{"set other", "remove power"}},
		{nil, []string{"remove other"}},
	} {
		if got := set(step.manifests...); !slices.Equal(got, step.want) {
			t.Errorf("step %d: got %q, want %q", i, got, step.want)
		}
	}
}

func TestTheEngineGetsTheRules(t *testing.T) {
	e, set := start(t)
	set(providerYAML("a", "webhook: {}, zones: [Bücher.Example.], private: true, defaultTarget: public-ip, allow: [{namespaces: [a], names: ['*', '*.A.example']}]"))
	s := e.last
	if got := fmt.Sprint(s.Zones, s.Private, s.DefaultPublicIP, s.Allow, s.Err); got != "[xn--bcher-kva.example] true true [{[a] <nil> [* *.a.example] []}] <nil>" {
		t.Fatalf("got %s", got)
	}
}

func TestAMistakeNeverWidensWhatMayBePublished(t *testing.T) {
	for spec, want := range map[string]string{
		"webhook: {}, alow: []":                         "spec.alow",
		"webhook: {}, allow: []":                        "no rule",
		"webhook: {}, select: []":                       "no entry",
		"webhook: {}, select: [{gateway: [a/b]}]":       "gateway",
		"webhook: {}, select: [{gateways: []}]":         "a list is empty",
		"webhook: {}, select: [{gateways: [external]}]": "NAMESPACE/NAME",
		"webhook: {}, select: [{kinds: [Ingres1]}]":     "select[0]: kinds",
		"webhook: {}, select: [{labelSelector: {matchExpressions: [{key: a, operator: Is}]}}]": "labelSelector",
		"webhook: {}, defaultTarget: publicip":                                                 "default target",
		"webhook: {}, defaultTarget: 'service:web'":                                            "default target",
		"webhook: {}, defaultTarget: 'a.test,b.test'":                                          "default target",
		"webhook: {}, adoptFrom: [{txtPrefix: a}]":                                             "no owner",
		"webhook: {}, zones: [' ']":                                                            "blank",
		"webhook: {}, zones: a.test":                                                           "cannot",
		"webhook: {}, route53: {}":                                                             "exactly one",
		"":                                                                                     "exactly one",
		powerDNS:                                                                               `home/key has no key "a"; in YAML, a space must follow the key's colon`,
	} {
		e, set := start(t)
		set(providerYAML("a", spec), secretYAML("stringData: {b: hunter2}"))
		if err := e.last.Err; e.last.Provider != nil || err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", spec, err, want)
		}
	}
}

func TestAMalformedRuleAllowsNothingAndStopsOnlyItself(t *testing.T) {
	for _, rule := range []string{
		"{namespaces: [a]}", "{names: ['*']}", "{namespaces: [a], namespaceSelector: {}, names: ['*']}",
		"{namespaces: [a], names: [ok.test, 'a.*.example..com']}", "{namespaces: [a], names: ['{team}.test']}",
		"{namespaces: [a], names: ['*'], types: []}", "{namespaces: [a], names: ['*'], types: [A, AAA]}",
		"{namespaceSelector: {matchLabels: {'a b': c}}, names: ['*']}",
	} {
		e, set := start(t)
		set(providerYAML("a", "webhook: {}, allow: ["+rule+", {namespaces: [b], names: ['*.{namespace}.Test.'], types: [a]}]"))
		if got := fmt.Sprint(e.last.Allow, e.last.Err); got != "[{[] <nil> [] []} {[b] <nil> [*.{namespace}.test] [A]}] <nil>" {
			t.Errorf("%s: got %s", rule, got)
		}
	}
}

func TestAProviderOfAnotherOwnerIsNotUsed(t *testing.T) {
	_, set := start(t)
	if calls := set(providerYAML("a", "webhook: {}"), providerYAML("b", "webhook: {}, owner: other")); !slices.Equal(calls, []string{"set a"}) {
		t.Errorf("got %q", calls)
	}
	if calls := set(providerYAML("a", "webhook: {}, owner: other")); !slices.Equal(calls, []string{"remove a"}) {
		t.Errorf("got %q", calls)
	}
}

func TestZonesCanBeNarrowedByRule(t *testing.T) {
	hosts := &dnsprovider.DynDNS2{URL: "http://127.0.0.1:1", Hostnames: []string{"a.test", "b.test"}}
	c := &descriptor.Config{Name: "default", Spec: dnsprovider.Spec{DynDNS2: hosts}, KeepZone: func(z provider.Info) bool { return z.Name == "b.test" }}
	hosts.PasswordSecretRef = *c.AddCredential("password", descriptor.Credential{File: lab.WriteFile(t, t.TempDir(), "password", "x")})
	e, _ := start(t, c)
	if zones, err := e.last.Provider.Zones(t.Context()); err != nil || len(zones) != 1 || zones[0].Info().Name != "b.test" {
		t.Fatalf("got %v, %v", zones, err)
	}
}

func TestAnEmptyAllowListIsNoticedComingAndGoing(t *testing.T) {
	e, set := start(t)
	for i, allow := range []string{"", ", allow: []", ""} {
		if set(providerYAML("a", "webhook: {}"+allow)); (e.last.Err != nil) != (allow != "") {
			t.Fatalf("step %d: the engine has the error %v", i, e.last.Err)
		}
	}
}
