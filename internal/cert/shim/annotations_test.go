package shim

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/yaml"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/cert/pki"
)

func specOf(given map[string]string, hosts ...string) (spec, error) {
	a := readAnnotations(given)
	issuer, err := a.issuer(certmanager.IssuerRef{})
	if err != nil {
		return spec{}, err
	}
	return a.spec(issuer, "tls", hosts)
}

func TestAnnotationsAsPeopleWriteThem(t *testing.T) {
	got, err := specOf(map[string]string{
		"certmanager.k8s.io/cluster-issuer": " prod\n", prefix + "cluster-issuer": "", prefix + "alt-names": "B.example.com.,\nc.example.com d.example.com",
		prefix + "duration": "30d", prefix + "renew-before-percentage": "25%", prefix + "usages": "Server Auth, digital signature,",
		prefix + "private-key-algorithm": "ecdsa", prefix + "private-key-size": "384", prefix + "subject-organizations": `"A, Inc", B`,
		prefix + "secret-template": `{"labels": {"a": "b"}}`,
	}, "b.example.com", "192.0.2.1")
	var want spec
	if err := errors.Join(err, yaml.UnmarshalStrict([]byte(`{secretName: tls, issuerRef: {name: prod, kind: ClusterIssuer, group: cert-manager.io},
		dnsNames: [b.example.com, c.example.com, d.example.com], ipAddresses: [192.0.2.1], duration: 720h0m0s, renewBeforePercentage: 25,
		usages: [server auth, digital signature], privateKey: {algorithm: ECDSA, size: 384}, subject: {organizations: ["A, Inc", B]}, secretTemplate: {labels: {a: b}}}`), &want)); err != nil {
		t.Fatal(err)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestABadHostSkipsOnlyItself(t *testing.T) {
	got, err := specOf(map[string]string{prefix + "issuer": "a", prefix + "alt-names": "https://b.example.com"}, "a.example.com")
	if !errors.As(err, new(skip)) || !slices.Equal(got.DNSNames, []string{"a.example.com"}) {
		t.Errorf("got %v, %v", got.DNSNames, err)
	}
}

func TestBadAnnotationsAreNamed(t *testing.T) {
	for key, value := range map[string]string{"cluster-issuer": "b", "duration": "soon", "private-key-size": "big", "private-key-encoding": "DER", "secret-template": `{"label":{}}`, "usages": "web"} {
		_, err := specOf(map[string]string{prefix + "issuer": "a", prefix + key: value}, "a.example.com")
		if !strings.Contains(fmt.Sprint(err), key) || errors.As(err, new(skip)) {
			t.Errorf("%s: %v", key, err)
		}
	}
}

func FuzzAnnotations(f *testing.F) {
	keys := slices.Sorted(maps.Keys(setters))
	for i := range keys {
		f.Add(uint(i), `"a, b",30d`, "a.example.com")
	}
	f.Fuzz(func(t *testing.T, key uint, value, host string) {
		got, err := specOf(map[string]string{prefix + "issuer": "a", prefix + keys[key%uint(len(keys))]: value}, host)
		if err != nil && !errors.As(err, new(skip)) {
			return
		}
		if _, err := pki.ParseRequest(&got); err != nil {
			t.Errorf("it made a spec that cannot be issued: %v", err)
		}
	})
}
