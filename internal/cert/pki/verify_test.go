package pki

import (
	"crypto/rand"
	"crypto/x509"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/signpost-dev/signpost/test/lab"
)

// openssl judges a chain with a verifier that shares no code with Go's.
func openssl(t *testing.T, chain, roots []*x509.Certificate, flags ...string) error {
	dir := t.TempDir()
	file := lab.WriteFile(t, dir, "chain.pem", string(EncodeChain(chain)))
	result := lab.Exec(t, lab.Command{Name: "openssl", Args: slices.Concat(
		[]string{"verify", "-no-CApath", "-no-CAstore", "-CAfile", lab.WriteFile(t, dir, "roots.pem", string(EncodeChain(roots))), "-untrusted", file}, flags, []string{file})})
	if result.Code != 0 {
		return fmt.Errorf("openssl: %s%s", result.Stdout, result.Stderr)
	}
	return nil
}

// resigned is cert as edit changes it and signer signs it, with none of Sign's checks.
func resigned(t *testing.T, cert *x509.Certificate, signer *Pair, edit func(*x509.Certificate)) *x509.Certificate {
	template := *cert
	template.SignatureAlgorithm, template.AuthorityKeyId, template.SerialNumber = 0, nil, nil
	edit(&template)
	der, err := x509.CreateCertificate(rand.Reader, &template, signer.Leaf(), cert.PublicKey, signer.Key)
	lab.Must(t, err)
	cert, err = x509.ParseCertificate(der)
	lab.Must(t, err)
	return cert
}

func unchanged(*x509.Certificate) {}

func TestWhatOpenSSLRefusesIsNotSigned(t *testing.T) {
	permitted := func(c *x509.Certificate) { c.PermittedDNSDomains = []string{"example.com"} }
	for _, c := range []struct {
		name       string
		ca         func(*x509.Certificate)
		leaf, want string
	}{
		{"a name outside the constraints", permitted, "dnsNames: [a.example.net]", "not permitted"},
		{"a common name outside them", permitted, "commonName: a.example.net", "forbid the common name"},
		{"a usage that the CA lacks", func(c *x509.Certificate) { c.ExtKeyUsage = []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth} }, "commonName: a, usages: [signing, server auth]", `usage "server auth"`},
		{"a CA that may not sign", func(c *x509.Certificate) { c.KeyUsage = x509.KeyUsageDigitalSignature }, "commonName: a", "cert sign"},
		{"an expired root", func(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Minute) }, "commonName: a", "expired"},
		{"a path that is too long", func(c *x509.Certificate) { c.MaxPathLen, c.MaxPathLenZero = 0, true }, "commonName: a", "no further CA"},
	} {
		t.Run(c.name, func(t *testing.T) {
			_, root := issue(t, &Authority{}, "commonName: root, isCA: true"+quick)
			_, middle := issue(t, &Authority{Signer: root}, "commonName: middle, isCA: true"+quick)
			r, pair := issue(t, &Authority{Signer: middle}, c.leaf+quick)
			lab.Must(t, openssl(t, pair.Chain, pair.CA, "-purpose", "sslserver", "-x509_strict"))

			middle.CA = []*x509.Certificate{resigned(t, root.Leaf(), root, c.ca)}
			if openssl(t, pair.Chain, middle.CA, "-purpose", "sslserver") == nil {
				t.Error("openssl accepts it")
			}
			if _, err := Verify(pair.Chain, middle.CA, time.Now()); err == nil {
				t.Error("it verifies")
			}
			if _, err := (&Authority{Signer: middle}).Sign(r, pair.Key, time.Now()); !strings.Contains(fmt.Sprint(err), c.want) {
				t.Errorf("signing gave %v, want %q", err, c.want)
			}
		})
	}
}

func TestACAWithNoPathLengthLeftSignsNoCA(t *testing.T) {
	_, root := issue(t, &Authority{}, "commonName: root, isCA: true"+quick)
	root.Chain[0], root.CA = resigned(t, root.Leaf(), root, func(c *x509.Certificate) { c.MaxPathLen, c.MaxPathLenZero = 0, true }), nil
	r, _ := parse(t, "commonName: middle, isCA: true"+quick)
	key, _ := r.Key.Generate()
	if _, err := (&Authority{Signer: root}).Sign(r, key, time.Now()); !strings.Contains(fmt.Sprint(err), "no further CA") {
		t.Errorf("got %v", err)
	}
}

func TestOddButUsableCertificatesAreSigned(t *testing.T) {
	for _, c := range [][2]string{
		{"commonName: same", "commonName: same"},
		{"dnsNames: [ca.example.com]", "dnsNames: [a.example.com]"},
		{"commonName: root", "otherNames: [{oid: 1.2.3, utf8Value: a}]"},
		{"commonName: root", "dnsNames: ['*', 'a_b.svc']"},
	} {
		_, root := issue(t, &Authority{}, c[0]+", isCA: true"+quick)
		_, pair := issue(t, &Authority{Signer: root}, c[1]+quick)
		if err := openssl(t, pair.Chain, pair.CA); err != nil || IsSelfSigned(pair.Leaf()) {
			t.Errorf("%s under %s: %v", c[1], c[0], err)
		}
	}
}

func TestNoLeafOutlivesACertificateAboveIt(t *testing.T) {
	_, root := issue(t, &Authority{}, "commonName: root, isCA: true, duration: 10d"+quick)
	_, middle := issue(t, &Authority{Signer: root}, "commonName: middle, isCA: true"+quick)
	middle.Chain[0] = resigned(t, middle.Leaf(), root, func(c *x509.Certificate) { c.NotAfter = c.NotAfter.AddDate(1, 0, 0) })
	if _, pair := issue(t, &Authority{Signer: middle}, "commonName: a"+quick); !pair.Leaf().NotAfter.Equal(root.Leaf().NotAfter) {
		t.Errorf("it ends at %s, and the root at %s", pair.Leaf().NotAfter, root.Leaf().NotAfter)
	}
}

func TestTheLeafOfACrossSignedCAReachesBothRoots(t *testing.T) {
	_, old := issue(t, &Authority{}, "commonName: old, isCA: true"+quick)
	_, unrelated := issue(t, &Authority{}, "commonName: unrelated, isCA: true"+quick)
	_, root := issue(t, &Authority{}, "commonName: new, isCA: true"+quick)
	_, middle := issue(t, &Authority{Signer: root}, "commonName: middle, isCA: true"+quick)
	roots := slices.Concat(root.CA, old.CA, unrelated.CA)
	for name, ca := range map[string]*Pair{
		"a root":                        {Key: root.Key, Chain: append(root.Chain, resigned(t, root.Leaf(), old, unchanged)), CA: roots},
		"the root of an intermediate":   {Key: middle.Key, Chain: append(middle.Chain[:1:1], resigned(t, root.Leaf(), old, unchanged)), CA: roots},
		"an intermediate, by two roots": {Key: middle.Key, Chain: append(middle.Chain[:1:1], resigned(t, middle.Leaf(), old, unchanged)), CA: roots},
	} {
		_, pair := issue(t, &Authority{Signer: ca}, "commonName: a"+quick)
		if len(pair.CA) != 2 || slices.ContainsFunc(pair.CA, unrelated.Leaf().Equal) {
			t.Errorf("%s: ca.crt has %d roots", name, len(pair.CA))
		}
		for _, only := range [][]*x509.Certificate{root.CA, old.CA} {
			if _, err := Verify(pair.Chain, only, time.Now()); err != nil {
				t.Errorf("%s, under %s: %v", name, only[0].Subject, err)
			}
			// OpenSSL follows only the first of two intermediates with one name.
			if err := openssl(t, pair.Chain, only); err != nil && !strings.HasPrefix(name, "an intermediate") {
				t.Errorf("%s, under %s: %v", name, only[0].Subject, err)
			}
		}
	}
}

func TestAChainWithoutARootIsStillJudged(t *testing.T) {
	_, root := issue(t, &Authority{}, "commonName: root, isCA: true"+quick)
	_, middle := issue(t, &Authority{Signer: root}, "commonName: middle, isCA: true"+quick)
	_, other := issue(t, &Authority{Signer: root}, "commonName: other, isCA: true"+quick)
	_, pair := issue(t, &Authority{Signer: middle}, "commonName: a"+quick)
	expired := resigned(t, middle.Leaf(), root, func(c *x509.Certificate) { c.NotAfter = time.Now().Add(-time.Minute) })
	for above, want := range map[*x509.Certificate]string{middle.Leaf(): "<nil>", other.Leaf(): "none of the other", expired: "expired at"} {
		if _, err := (&Pair{Chain: []*x509.Certificate{pair.Leaf(), above}}).Verify(time.Now()); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	for ahead, want := range map[time.Duration]string{time.Minute: "<nil>", time.Hour: "check the clocks"} {
		if _, err := pair.Verify(time.Now().Add(-ahead)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("with the CA's clock %s ahead: %v", ahead, err)
		}
	}
}

func TestACMEGetsNoAddressAsCommonName(t *testing.T) {
	r, pair := issue(t, &Authority{}, "commonName: 192.0.2.1, subject: {organizations: [A]}"+quick)
	r, err := r.ForACME()
	lab.Must(t, err)
	der, err := r.CSR(pair.Key)
	lab.Must(t, err)
	if csr, err := x509.ParseCertificateRequest(der); err != nil || csr.Subject.String() != "O=A" || len(csr.IPAddresses) != 1 {
		t.Errorf("got %v, %v", csr, err)
	}
}
