// Package renewal decides when a certificate is renewed. It does no I/O, and
// gives the same answer after a restart: its randomness is the serial number.
package renewal

import (
	"cmp"
	"crypto/sha256"
	"crypto/x509"
	"encoding/binary"
	"errors"
	"fmt"
	"time"
	_ "time/tzdata" // the image has no zone files

	"github.com/robfig/cron/v3"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/flagtype"
)

// Policy is what a spec says about renewal.
type Policy struct {
	before   time.Duration
	percent  int32
	disabled bool
	windows  []window
}

type window struct {
	opens  cron.Schedule
	length time.Duration
}

// Parse reads a spec.
func Parse(spec *certmanager.CertificateSpec) (p Policy, err error) {
	if p.percent = spec.RenewBeforePercentage; p.percent < 0 || p.percent > 99 {
		return p, errors.New("renewBeforePercentage must be between 1 and 99")
	}
	if spec.RenewBefore != "" {
		if p.before, err = flagtype.Duration(spec.RenewBefore); err != nil {
			return p, fmt.Errorf("renewBefore: %w", err)
		}
	}
	if spec.Renewal == nil {
		return p, nil
	}
	p.disabled = spec.Renewal.Policy == "Disabled"
	for _, text := range spec.Renewal.Windows {
		var w window
		if w.opens, err = cron.ParseStandard("CRON_TZ=" + cmp.Or(text.Timezone, "UTC") + " " + text.Cron); err == nil {
			w.length, err = flagtype.Duration(text.WindowDuration)
		}
		if err != nil {
			return p, fmt.Errorf("renewal.windows: %w", err)
		}
		p.windows = append(p.windows, w)
	}
	return p, nil
}

// Facts are what is known of the certificate in use.
type Facts struct {
	Leaf *x509.Certificate
	// ChainExpiry is when the leaf's chain stops verifying, which may be before the leaf expires.
	ChainExpiry time.Time
	// RotateAt, if set, is when to move to the new root of the issuer's CA.
	RotateAt time.Time
	ACME     bool
	// IssuedAt is zero for a certificate from elsewhere.
	IssuedAt time.Time
	// Early says that it replaced a certificate that was still young.
	Early bool
	// AdviceStart and AdviceEnd are the CA's window, if it gave one.
	AdviceStart, AdviceEnd time.Time
}

// Young reports whether less than a third of a certificate's life has passed.
func Young(leaf *x509.Certificate, now time.Time) bool {
	return now.Sub(leaf.NotBefore) < leaf.NotAfter.Sub(leaf.NotBefore)/3
}

// Disabled reports whether the spec forbids renewing.
func (p Policy) Disabled() bool { return p.disabled }

// Exceeds reports whether renewBefore is too long for a lifetime, and is ignored.
func (p Policy) Exceeds(lifetime time.Duration) bool { return p.before > 0 && p.before >= lifetime }

// Time is when to renew, or zero for never.
func (p Policy) Time(f Facts) time.Time {
	if p.disabled {
		return time.Time{}
	}
	usable := &x509.Certificate{NotBefore: f.Leaf.NotBefore, NotAfter: cmp.Or(f.ChainExpiry, f.Leaf.NotAfter)}
	if !f.RotateAt.IsZero() {
		return p.intoWindow(f.RotateAt, usable).Truncate(time.Second)
	}
	at, explicit := p.byLifetime(f)
	at = later(p.intoWindow(at, f.Leaf), f.earliestRenewal())
	if !f.AdviceStart.IsZero() {
		advised := f.AdviceStart.Add(share(f.AdviceEnd.Sub(f.AdviceStart), f.Leaf))
		if f.routine(advised) {
			advised = p.intoWindow(advised, f.Leaf)
		}
		// Advice to renew at once, as after a revocation, is followed, but not twice in a row.
		if f.Early {
			advised = later(advised, f.earliestRenewal())
		}
		if advised.Before(at) || !explicit && len(p.windows) == 0 && advised.Before(latestRenewal(f.Leaf)) {
			at = advised
		}
	}
	// A leaf that outlives a certificate above it must be replaced before that one expires.
	if last := latestRenewal(usable); usable.NotAfter.Before(f.Leaf.NotAfter) && at.After(last) && at.After(usable.NotAfter.Add(-time.Hour)) {
		at = later(last, f.earliestRenewal())
	}
	return at.Truncate(time.Second)
}

func (p Policy) byLifetime(f Facts) (at time.Time, explicit bool) {
	const shortLived = 10 * 24 * time.Hour
	lifetime := f.Leaf.NotAfter.Sub(f.Leaf.NotBefore)
	before := lifetime / 3
	switch {
	case p.before > 0 && p.before < lifetime:
		return f.Leaf.NotAfter.Add(-p.before), true
	case p.percent > 0:
		return f.Leaf.NotAfter.Add(-lifetime / 100 * time.Duration(p.percent)), true
	case f.ACME && lifetime < shortLived:
		before = lifetime / 2
	}
	return f.Leaf.NotAfter.Add(-before - share(lifetime/100, f.Leaf)), false
}

// routine is false for advice that comes clearly before the usual time, as after a revocation.
func (f Facts) routine(advised time.Time) bool {
	usual, _ := Policy{}.byLifetime(f)
	return usual.Sub(advised) < f.Leaf.NotAfter.Sub(f.Leaf.NotBefore)/20
}

// earliestRenewal bounds the renewal time, so that no setting or advice can cause a loop.
func (f Facts) earliestRenewal() time.Time {
	issued := later(f.IssuedAt, f.Leaf.NotBefore)
	if !f.ACME {
		return issued.Add(time.Minute)
	}
	return issued.Add(max(f.Leaf.NotAfter.Sub(issued)/20, time.Minute))
}

// latestRenewal is the latest renewal that leaves time for retries.
func latestRenewal(leaf *x509.Certificate) time.Time {
	return leaf.NotAfter.Add(-leaf.NotAfter.Sub(leaf.NotBefore) / 10)
}

// intoWindow moves at to the first moment from then on when a window is open, unless that is too late.
func (p Policy) intoWindow(at time.Time, leaf *x509.Certificate) time.Time {
	var first time.Time
	for _, w := range p.windows {
		if opens := w.opens.Next(at.Add(-w.length)); !opens.IsZero() && (first.IsZero() || opens.Before(first)) {
			first = opens
		}
	}
	if first.After(latestRenewal(leaf)) {
		return at
	}
	return later(at, first)
}

// share is a part of d that is random between certificates and fixed for each.
func share(d time.Duration, leaf *x509.Certificate) time.Duration {
	sum := sha256.Sum256(leaf.SerialNumber.Bytes())
	return d >> 16 * time.Duration(binary.BigEndian.Uint16(sum[:]))
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}
