package convert

import (
	"fmt"
	"os"
	"strings"
	"testing"
)

func run(input string) (output, notes string, err error) {
	var c Converter
	if err := c.Add(strings.NewReader(input)); err != nil {
		return "", "", err
	}
	manifests, list, err := c.Result()
	return string(manifests), strings.Join(list, "\n"), err
}

const legacy = `apiVersion: certmanager.k8s.io/v1alpha1
kind: Certificate
metadata: {name: site, uid: abc}
spec:
  secretName: site
  issuerRef: {name: acme}
  commonName: example.com
  keyAlgorithm: ecdsa
  keySize: 384
  organization: [A]
  acme: {config: [{domains: [example.com], dns01: {provider: cf}}]}
---
apiVersion: certmanager.k8s.io/v1alpha1
kind: Issuer
metadata: {name: acme}
spec:
  acme:
    http01: {}
    dns01: {providers: [{name: cf, cloudflare: {email: a@example.com}}, {name: g, clouddns: {project: p}}]}
---
# Left as it is.
{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}
`

func TestOldChoicesOfChallengeBecomeSolvers(t *testing.T) {
	got, notes, err := run(legacy)
	want, _, _ := run(`{apiVersion: cert-manager.io/v1beta1, kind: Certificate, metadata: {name: site}, spec: {secretName: site, issuerRef: {name: acme},
  commonName: example.com, dnsNames: [example.com], privateKey: {algorithm: ECDSA, size: 384}, subject: {organizations: [A]}}}
---
{apiVersion: cert-manager.io/v1beta1, kind: Issuer, metadata: {name: acme}, spec: {acme: {solvers: [{http01: {ingress: {}}},
  {dns01: {cloudflare: {email: a@example.com}}}, {dns01: {cloudDNS: {project: p}}}, {selector: {dnsNames: [example.com]}, dns01: {cloudflare: {email: a@example.com}}}]}}}
---
# Left as it is.
{apiVersion: v1, kind: ConfigMap, metadata: {name: a}}
`)
	if err != nil || got != want || !strings.Contains(got, "# Left as it is.") || strings.Count(got, "apiVersion: cert-manager.io/v1\n") != 2 || strings.Contains(notes, "no cloudDNS solver") {
		t.Errorf("got %v\n%s\nnotes:\n%s\nwant:\n%s", err, got, notes, want)
	}
}

func TestBadInputSaysWhichDocument(t *testing.T) {
	for _, input := range []string{"kind: [", "- a list", "name: no kind"} {
		if _, _, err := run("{apiVersion: v1, kind: Pod}\n---\n" + input); !strings.Contains(fmt.Sprint(err), "document 2") {
			t.Errorf("%q: %v", input, err)
		}
	}
}

func FuzzConvertingTwiceChangesNothing(f *testing.F) {
	retired, err := os.ReadFile("testdata/retired.yaml")
	if err != nil {
		f.Fatal(err)
	}
	f.Add(string(retired))
	f.Add(legacy)
	f.Add("{apiVersion: v1, kind: List, items: [{apiVersion: extensions/v1beta1, kind: Ingress, spec: {backend: {serviceName: a, servicePort: http}}}]}")
	f.Fuzz(func(t *testing.T, input string) {
		once, _, err := run(input)
		if err != nil {
			return
		}
		if twice, _, err := run(once); err != nil || twice != once {
			t.Errorf("%v\nfirst:\n%s\nthen:\n%s", err, once, twice)
		}
	})
}

func TestIssuersOfOneNameKeepTheirOwnProviders(t *testing.T) {
	inNamespace := func(name string) string {
		return strings.NewReplacer("metadata: {", "metadata: {namespace: "+name+", ", "a@example.com", name+"@example.com").Replace(legacy)
	}
	got, _, err := run(inNamespace("one") + "---\n" + inNamespace("two"))
	if err != nil || strings.Count(got, "one@example.com") != 2 || strings.Count(got, "two@example.com") != 2 {
		t.Errorf("got %v\n%s", err, got)
	}
}
