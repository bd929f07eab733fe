package main

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signpost-dev/signpost/test/lab"
)

const certificate = `apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: home
spec:
  secretName: home-tls
  dnsNames: [` + name + `]
  issuerRef: {kind: ClusterIssuer, name: pebble}
`

func (d *demo) certify() {
	step("Starting Pebble, Let's Encrypt's test CA, which checks names at signpost's DNS server")
	ca := lab.Pebble(d.t, d.dnsServer)
	d.cluster.Apply(d.t, ca.ClusterIssuer("pebble"))

	step("Applying a Certificate")
	show(certificate)
	began := time.Now()
	d.cluster.Apply(d.t, certificate)
	var pair tls.Certificate
	d.operator.Await(d.t, func() error {
		secret, err := d.cluster.Clientset.CoreV1().Secrets("default").Get(context.Background(), "home-tls", metav1.GetOptions{})
		if err == nil {
			pair, err = tls.X509KeyPair(secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey])
		}
		return err
	})
	took := time.Since(began)

	intermediates := x509.NewCertPool()
	for _, der := range pair.Certificate[1:] {
		intermediate, err := x509.ParseCertificate(der)
		lab.Must(d.t, err)
		intermediates.AddCert(intermediate)
	}
	_, err := pair.Leaf.Verify(x509.VerifyOptions{DNSName: name, Roots: ca.Roots(d.t), Intermediates: intermediates})
	lab.Must(d.t, err)
	step("The Secret home-tls, %s later, verified against the CA's root", took.Round(time.Millisecond))
	show(fmt.Sprintf("name     %s\nissuer   %s\nexpires  %s", pair.Leaf.DNSNames[0], pair.Leaf.Issuer.CommonName, pair.Leaf.NotAfter.Format(time.DateOnly)))
}
