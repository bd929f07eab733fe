package certsim

import (
	"bytes"
	"crypto/x509"
	"encoding/pem"
	"time"

	"golang.org/x/time/rate"

	"github.com/signpost-dev/signpost/internal/cert/pki"
)

// oracle judges Secrets with crypto/x509 alone, and remembers its verdicts.
type oracle struct {
	parsed map[string][]*x509.Certificate
	// until is when a chain stops verifying against one root; zero if it never did.
	until map[[2]string]time.Time
}

func (o *oracle) parse(data []byte) []*x509.Certificate {
	certs, known := o.parsed[string(data)]
	if !known {
		for block, rest := pem.Decode(data); block != nil; block, rest = pem.Decode(rest) {
			certs = append(certs, must(x509.ParseCertificate(block.Bytes)))
		}
		o.parsed[string(data)] = certs
	}
	return certs
}

// verifiesUntil is the end of the longest-lived path from a tls.crt to a ca.crt.
func (o *oracle) verifiesUntil(chainPEM, rootsPEM []byte) (last time.Time) {
	chain := o.parse(chainPEM)
	for _, root := range o.parse(rootsPEM) {
		key := [2]string{string(chain[0].Signature), string(root.Signature)}
		until, known := o.until[key]
		if top := chain[len(chain)-1]; !known && (top.Equal(root) || bytes.Equal(top.AuthorityKeyId, root.SubjectKeyId)) {
			options := x509.VerifyOptions{Roots: x509.NewCertPool(), Intermediates: x509.NewCertPool()}
			options.Roots.AddCert(root)
			options.Intermediates.AppendCertsFromPEM(chainPEM)
			if paths, err := chain[0].Verify(options); err == nil {
				until = root.NotAfter
				for _, cert := range paths[0] {
					if cert.NotAfter.Before(until) {
						until = cert.NotAfter
					}
				}
			}
			o.until[key] = until
		}
		if until.After(last) {
			last = until
		}
	}
	return last
}

// checkTrust demands that each ready certificate verifies against its own ca.crt and each peer's, from now until then.
func (w *world) checkTrust(then time.Time) {
	for _, c := range w.certificates {
		if !c.ready || c.acme {
			continue
		}
		for _, peer := range w.certificates {
			// A root is no peer: it is what the others have yet to learn of.
			if !peer.ready || peer != c && (peer.top != c.top || c.ca == "") {
				continue
			}
			if w.oracle.verifiesUntil(w.secrets[c.Name].Data["tls.crt"], w.secrets[peer.Name].Data["ca.crt"]).Before(then.Truncate(time.Second)) {
				w.violate("%s is ready, and does not verify against the ca.crt of %s", c.Name, peer.Name)
			}
		}
	}
}

// checkLifetime demands that a new leaf does not outlive what is above it.
func (w *world) checkLifetime(name string) {
	data := w.secrets[name].Data
	if leaf := w.oracle.parse(data["tls.crt"])[0]; len(data["ca.crt"]) > 0 && w.oracle.verifiesUntil(data["tls.crt"], data["ca.crt"]).Before(leaf.NotAfter) {
		w.violate("%s outlives a certificate above it", name)
	}
}

// acmeCA has Let's Encrypt's limits on one account.
type acmeCA struct {
	root    *pki.Pair
	buckets map[string]*rate.Limiter
}

func (ca *acmeCA) bucket(name string, refill time.Duration) *rate.Limiter {
	if ca.buckets[name] == nil {
		ca.buckets[name] = rate.NewLimiter(rate.Every(refill), 5)
	}
	return ca.buckets[name]
}

// one allows for the rounding of the limiter's arithmetic.
const one = 0.999999

func (ca *acmeCA) validate(w *world, name string) bool {
	failures := ca.bucket("failures "+name, 12*time.Minute)
	if failures.Tokens() < one {
		w.violate("the limit on failed validations of %s is passed", name)
	}
	if w.isDown(name) {
		failures.Reserve()
		return false
	}
	return true
}

func (ca *acmeCA) issue(w *world, name string) {
	certificates := ca.bucket("certificates "+name, 34*time.Hour)
	if certificates.Tokens() < one {
		w.violate("the limit on certificates for %s is passed", name)
	}
	certificates.Reserve()
}
