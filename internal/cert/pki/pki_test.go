package pki

import (
	"crypto/x509"
	"slices"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
)

func parse(t *testing.T, text string) (*Request, error) {
	t.Helper()
	var spec certmanager.CertificateSpec
	if err := yaml.UnmarshalStrict([]byte("{"+text+"}"), &spec); err != nil {
		t.Fatal(err)
	}
	return ParseRequest(&spec)
}

func issue(t *testing.T, by *Authority, text string) (*Request, *Pair) {
	t.Helper()
	r, err := parse(t, text)
	if err != nil {
		t.Fatal(err)
	}
	key, err := r.Key.Generate()
	if err != nil {
		t.Fatal(err)
	}
	pair, err := by.Sign(r, key, time.Now())
	if err != nil {
		t.Fatal(err)
	}
	return r, pair
}

const quick = ", privateKey: {algorithm: ECDSA}"

func TestACertificateHoldsAllThatWasAsked(t *testing.T) {
	r, pair := issue(t, &Authority{}, `literalSubject: 'CN=Jo\, Jr,OU=b,O=a', dnsNames: [Bücher.Example.], ipAddresses: ["2001:db8::1"], uris: ["spiffe://a/b"],
		emailAddresses: [a@example.com], otherNames: [{oid: 1.3.6.1.4.1.311.20.2.3, utf8Value: upn}], usages: [client auth, signing], duration: 1d12h`+quick)
	leaf := pair.Leaf()
	if leaf.Subject.String() != `CN=Jo\, Jr,OU=b,O=a` || !slices.Equal(leaf.DNSNames, []string{"xn--bcher-kva.example"}) || r.Differs(leaf) != "" ||
		!slices.Equal(leaf.ExtKeyUsage, []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}) || leaf.KeyUsage != x509.KeyUsageDigitalSignature ||
		leaf.NotAfter.Sub(leaf.NotBefore) != 36*time.Hour || !strings.Contains(string(leaf.Raw), "upn") {
		t.Errorf("got %s %v %v %v until %s", leaf.Subject, leaf.DNSNames, leaf.KeyUsage, leaf.ExtKeyUsage, leaf.NotAfter)
	}
}

func TestAChainLeavesOutItsRootAndKeepsItsConstraints(t *testing.T) {
	_, root := issue(t, &Authority{}, "commonName: root, isCA: true"+quick)
	_, middle := issue(t, &Authority{Signer: root}, "commonName: middle, isCA: true, nameConstraints: {permitted: {dnsDomains: [example.com]}}, privateKey: {algorithm: Ed25519}")
	_, pair := issue(t, &Authority{Signer: middle}, "dnsNames: [a.example.com]"+quick)
	if len(pair.Chain) != 2 || !pair.CA[0].Equal(root.Leaf()) || !slices.Equal(pair.Chain[1].PermittedDNSDomains, []string{"example.com"}) {
		t.Errorf("the chain has %d certificates under %s", len(pair.Chain), pair.CA[0].Subject)
	}
}

func TestBadSpecsNameTheirField(t *testing.T) {
	for text, want := range map[string]string{
		"":                                               "at least one of",
		"dnsNames: ['a b']":                              "dnsNames",
		"ipAddresses: [example.com]":                     "ipAddresses",
		"commonName: a, usages: [web]":                   "usages",
		"commonName: a, duration: 1w":                    "duration",
		"literalSubject: 'XX=a'":                         "literalSubject",
		"commonName: " + strings.Repeat("a", 65):         "limit is 64",
		"commonName: a, privateKey: {size: 1024}":        "2048 to 8192",
		"commonName: a, signatureAlgorithm: PureEd25519": "does not suit",
		"dnsNames: [" + strings.Repeat("a,", 1001) + "]": "limit is 1000",
	} {
		if _, err := parse(t, text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%.40s: got %v, want %q", text, err, want)
		}
	}
}

// The fingerprint is stored in Secrets: if it changes, every certificate is issued again.
func TestTheFingerprintIsFixedAndIgnoresSpelling(t *testing.T) {
	const want = "4427e60cb4d93be0"
	for _, text := range []string{"dnsNames: [a.example.com, b.example.com]", "dnsNames: [B.example.com., a.example.com, ''], duration: 90d, privateKey: {algorithm: RSA}"} {
		if r, _ := parse(t, text); r.Fingerprint() != want {
			t.Errorf("%s has the fingerprint %s", text, r.Fingerprint())
		}
	}
}

func TestACMEGetsTheCommonNameAmongTheNames(t *testing.T) {
	r, pair := issue(t, &Authority{}, "commonName: example.com, dnsNames: [www.example.com]"+quick)
	r, err := r.ForACME()
	if err != nil {
		t.Fatal(err)
	}
	der, err := r.CSR(pair.Key)
	if err != nil {
		t.Fatal(err)
	}
	if csr, err := x509.ParseCertificateRequest(der); err != nil || !slices.Equal(csr.DNSNames, []string{"www.example.com", "example.com"}) {
		t.Errorf("got %v, %v", csr, err)
	}
}

func FuzzParseRequest(f *testing.F) {
	f.Add(`CN=a\2cb+O=#0c0161, 2.5.4.12=x`, "1d2h", "*.example.com")
	f.Add(`CN=\`, "1e9d", "é")
	key, _ := KeyType{Algorithm: Ed25519}.Generate()
	f.Fuzz(func(t *testing.T, subject, duration, name string) {
		r, err := ParseRequest(&certmanager.CertificateSpec{LiteralSubject: subject, Duration: duration, DNSNames: []string{name}})
		if err != nil {
			return
		}
		if r.Duration < time.Hour {
			t.Errorf("%q gave %s", duration, r.Duration)
		}
		if pair, err := new(Authority).Sign(r, key, time.Now()); err == nil && r.Differs(pair.Leaf()) != "" {
			t.Errorf("its own certificate does not fit: %s", r.Differs(pair.Leaf()))
		}
	})
}
