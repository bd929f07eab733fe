package pki

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"testing"
)

func TestASigningRequestMayNotAskForMoreThanItsObject(t *testing.T) {
	_, key, _ := ed25519.GenerateKey(rand.Reader)
	for name, c := range map[string]struct {
		asks    x509.Certificate
		allowed CSROptions
	}{
		"a CA":        {x509.Certificate{IsCA: true, BasicConstraintsValid: true}, CSROptions{IsCA: true}},
		"cert sign":   {x509.Certificate{KeyUsage: x509.KeyUsageCertSign}, CSROptions{IsCA: true}},
		"client auth": {x509.Certificate{ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageClientAuth}}, CSROptions{Usages: []string{"client auth"}}},
	} {
		encoded, err := throughCertificate(c.asks)
		if err != nil {
			t.Fatal(err)
		}
		der, err := x509.CreateCertificateRequest(rand.Reader, &x509.CertificateRequest{DNSNames: []string{"a"}, ExtraExtensions: encoded.Extensions}, key)
		if err != nil {
			t.Fatal(err)
		}
		csr := pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: der})
		if _, err := ParseCSR(csr, CSROptions{}); err == nil {
			t.Errorf("%s was accepted with the default usages", name)
		}
		if _, err := ParseCSR(csr, c.allowed); err != nil {
			t.Errorf("%s: %v", name, err)
		}
	}
}
