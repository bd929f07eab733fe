package renewal

import (
	"crypto/x509"
	"math/big"
	"testing"
	"time"

	"pgregory.net/rapid"
	"sigs.k8s.io/yaml"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
)

const day = 24 * time.Hour

// born is a Thursday.
var born = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func leaf(lifetime time.Duration, serial int64) *x509.Certificate {
	return &x509.Certificate{NotBefore: born, NotAfter: born.Add(lifetime), SerialNumber: big.NewInt(serial)}
}

func TestRenewalTimes(t *testing.T) {
	for _, c := range []struct {
		name, spec       string
		lifetime, advice time.Duration
		early            bool
		from, to         time.Duration
	}{
		{name: "a third before the end", lifetime: 90 * day, from: 59 * day, to: 60 * day},
		{name: "half of six days", lifetime: 160 * time.Hour, from: 78 * time.Hour, to: 80 * time.Hour},
		{name: "as asked", spec: "renewBefore: 10d", lifetime: 90 * day, from: 80 * day, to: 80 * day},
		{name: "by share", spec: "renewBeforePercentage: 50", lifetime: 90 * day, from: 45 * day, to: 45 * day},
		{name: "asked for more than it lives", spec: "renewBefore: 720h", lifetime: 160 * time.Hour, from: 78 * time.Hour, to: 80 * time.Hour},
		{name: "asked for nearly all of it", spec: "renewBefore: 2159h", lifetime: 90 * day, from: 108 * time.Hour, to: 108 * time.Hour},
		{name: "later on advice", lifetime: 90 * day, advice: 70 * day, from: 70 * day, to: 71 * day},
		{name: "advice does not outwait the spec", spec: "renewBefore: 30d", lifetime: 90 * day, advice: 70 * day, from: 60 * day, to: 60 * day},
		{name: "advice past expiry", lifetime: 90 * day, advice: 95 * day, from: 59 * day, to: 60 * day},
		{name: "revoked", spec: "renewBefore: 30d", lifetime: 90 * day, advice: -day, from: -day, to: 0},
		{name: "revoked again", lifetime: 90 * day, advice: -day, early: true, from: 108 * time.Hour, to: 108 * time.Hour},
		{name: "in a window", spec: "renewBefore: 30d, renewal: {windows: [{cron: '0 3 * * 6', timezone: Asia/Tokyo, windowDuration: 1h}]}", lifetime: 90 * day, from: 64*day + 18*time.Hour, to: 64*day + 18*time.Hour},
		{name: "routine advice waits for a window", spec: "renewal: {windows: [{cron: '0 3 * * 6', timezone: Asia/Tokyo, windowDuration: 1h}]}", lifetime: 90 * day, advice: 59 * day, from: 64*day + 18*time.Hour, to: 64*day + 18*time.Hour},
		{name: "urgent advice does not", spec: "renewal: {windows: [{cron: '0 3 * * 6', timezone: Asia/Tokyo, windowDuration: 1h}]}", lifetime: 90 * day, advice: 10 * day, from: 10 * day, to: 11 * day},
		{name: "no window in time", spec: "renewBefore: 30d, renewal: {windows: [{cron: '0 0 1 12 *', windowDuration: 1h}]}", lifetime: 90 * day, from: 60 * day, to: 60 * day},
	} {
		var spec certmanager.CertificateSpec
		if err := yaml.UnmarshalStrict([]byte("{"+c.spec+"}"), &spec); err != nil {
			t.Fatal(err)
		}
		policy, err := Parse(&spec)
		facts := Facts{Leaf: leaf(c.lifetime, 1), ACME: true, Early: c.early}
		if c.advice != 0 {
			facts.AdviceStart, facts.AdviceEnd = born.Add(c.advice), born.Add(c.advice+day)
		}
		if got := policy.Time(facts).Sub(born); err != nil || got < c.from || got > c.to {
			t.Errorf("%s: after %s (%v), want %s to %s", c.name, got, err, c.from, c.to)
		}
	}
}

func TestCertificatesOfOneDayAreSpreadOut(t *testing.T) {
	times := map[time.Time]bool{}
	for serial := range int64(100) {
		times[Policy{}.Time(Facts{Leaf: leaf(90*day, serial)})] = true
	}
	if len(times) < 95 {
		t.Errorf("100 certificates have %d renewal times", len(times))
	}
}

func TestNoSettingRenewsAtOnceOrAfterExpiry(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		span := func(name string, from time.Duration) time.Duration {
			return time.Duration(rapid.Int64Range(int64(from/time.Second), 400*86400).Draw(t, name)) * time.Second
		}
		f := Facts{Leaf: leaf(span("lifetime", time.Hour), rapid.Int64().Draw(t, "serial")), ACME: true, Early: true, AdviceStart: born.Add(span("advice", -day))}
		f.AdviceEnd = f.AdviceStart.Add(span("window", 0))
		at := Policy{before: span("before", 0), percent: rapid.Int32Range(0, 99).Draw(t, "percent")}.Time(f)
		if at.Sub(born) < f.Leaf.NotAfter.Sub(born)/20-time.Second || !at.Before(f.Leaf.NotAfter) {
			t.Fatalf("renewed at %s", at)
		}
	})
}
