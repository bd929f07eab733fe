package web

import (
	"cmp"
	"fmt"
	"time"

	"github.com/signpost-dev/signpost/internal/cert/summary"
	"github.com/signpost-dev/signpost/internal/publish/publicip"
	"github.com/signpost-dev/signpost/internal/status/view"
)

// lifetime is a bar from a certificate's issue to its expiry. Positions are percentages.
type lifetime struct {
	// Renewal is empty if none is planned.
	Now, Renewal string
	Tone         view.Tone
}

// lifetimeOf is nil while there is no certificate.
func lifetimeOf(c summary.Certificate) *lifetime {
	if !c.NotBefore.Before(c.NotAfter) {
		return nil
	}
	now := time.Now()
	l := &lifetime{Now: position(now, c.NotBefore, c.NotAfter), Tone: view.Good}
	if !c.RenewalTime.IsZero() {
		l.Renewal = position(c.RenewalTime, c.NotBefore, c.NotAfter)
	}
	// Lifetimes run from days to years, so what counts is whether the renewal is overdue.
	if renewal := cmp.Or(c.RenewalTime, c.NotAfter); c.NotAfter.Sub(now) <= c.NotAfter.Sub(renewal)/3 {
		l.Tone = view.Bad
	} else if now.After(renewal) || c.Reason != "" {
		l.Tone = view.Warn
	}
	return l
}

// addressTimeline places each change of the address between the oldest one and now.
func addressTimeline(changes []publicip.Change) []string {
	return view.Map(changes, func(c publicip.Change) string { return position(c.Time, changes[len(changes)-1].Time, time.Now()) })
}

func position(t, start, end time.Time) string {
	return fmt.Sprintf("%.1f%%", min(max(100*t.Sub(start).Seconds()/max(end.Sub(start).Seconds(), 1), 0), 100))
}
