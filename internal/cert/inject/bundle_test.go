package inject

import (
	"bytes"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"testing"
	"time"

	"github.com/signpost-dev/signpost/internal/cert/pki"
)

func TestAReplacedCAGoesADayAfterItsSuccessorBegan(t *testing.T) {
	now := time.Now().Truncate(time.Second)
	ca := func(age time.Duration) *x509.Certificate {
		public, key, _ := ed25519.GenerateKey(rand.Reader)
		template := &x509.Certificate{NotBefore: now.Add(-age), NotAfter: now.AddDate(10, 0, 0), IsCA: true, BasicConstraintsValid: true}
		der, err := x509.CreateCertificate(rand.Reader, template, template, public, key)
		if err != nil {
			t.Fatal(err)
		}
		parsed, _ := x509.ParseCertificate(der)
		return parsed
	}
	type cas = []*x509.Certificate
	first, second, third := ca(900*time.Hour), ca(25*time.Hour), ca(time.Hour)
	for name, c := range map[string]struct {
		bundle, current, want cas
		lastAdded, next       time.Time
	}{
		"within the day":           {cas{first}, cas{third}, cas{first, third}, now, now.Add(23 * time.Hour)},
		"after the day":            {cas{first, second}, cas{second}, cas{second}, time.Time{}, time.Time{}},
		"each by its successor":    {cas{first, second, third}, cas{third}, cas{second, third}, time.Time{}, now.Add(23 * time.Hour)},
		"an old successor is new":  {cas{first}, cas{second}, cas{first, second}, now, now.Add(minOverlap)},
		"both are still in ca.crt": {cas{first, second}, cas{second, first}, cas{first, second}, time.Time{}, time.Time{}},
	} {
		got, next := merge(pki.EncodeChain(c.bundle), c.current, c.lastAdded, now)
		if !bytes.Equal(got, pki.EncodeChain(c.want)) || !next.Equal(c.next) {
			t.Errorf("%s: got %d CAs, and a next change at %s; want %d, and %s", name, bytes.Count(got, []byte("BEGIN")), next, len(c.want), c.next)
		}
	}
}
