package view

import (
	"fmt"
	"strings"
	"time"

	"github.com/signpost-dev/signpost/internal/base/problem"
	"github.com/signpost-dev/signpost/internal/cert/summary"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/internal/publish/publicip"
)

// Tone is the colour of a word, on the page and in a terminal alike.
type Tone string

// The tones.
const (
	Good    Tone = "good"
	Neutral Tone = "neutral"
	Warn    Tone = "warn"
	Bad     Tone = "bad"
)

// ToneOf is the tone of a state, result or action.
func ToneOf(word string) Tone {
	switch word {
	case "Published", "Ready", "Confirmed", "ok", "create":
		return Good
	case "Waiting", "Stale", "Address stale", "Not answered", "warning", "update":
		return Warn
	case "Failed", "Expired", "Certificate expired", "Certificate failing", "At risk", noZones, "error", "broken", "Unknown", "Carrier NAT", "failure", "delete":
		return Bad
	}
	return Neutral
}

// CertificateState is Expired, Failed, Pending or Ready. One whose renewal fails has failed, though it still serves.
func CertificateState(c summary.Certificate) string {
	switch {
	case c.Expired():
		return "Expired"
	case c.Reason != "":
		return "Failed"
	case !c.Ready:
		return "Pending"
	}
	return "Ready"
}

// CertificateName is NAMESPACE/NAME.
func CertificateName(c summary.Certificate) string { return c.Namespace + "/" + c.Name }

// CertificateNames are a certificate's names as people write them.
func CertificateNames(c summary.Certificate) []string {
	return Map(c.Names, func(name string) string { return record.Name(name).Unicode() })
}

// IssuerName is NAMESPACE/NAME, or the name of a ClusterIssuer.
func IssuerName(i summary.Issuer) string { return strings.TrimPrefix(i.Namespace+"/"+i.Name, "/") }

// IssuerState is Failed, Pending or Ready.
func IssuerState(i summary.Issuer) string {
	return CertificateState(summary.Certificate{Ready: i.Ready, Reason: i.Reason})
}

// BothSpellings is a name as people write it and, where that differs, in punycode too, since some letters look like others.
func BothSpellings(name record.Name) string {
	if shown := name.Unicode(); shown != string(name) {
		return shown + " (" + string(name) + ")"
	}
	return string(name)
}

// Subject says what has a problem, with its name as people write it.
func Subject(p problem.Problem) string {
	if p.Kind == problem.Name || p.Kind == problem.Zone {
		p.Name = record.Name(p.Name).Unicode()
	}
	return p.Subject()
}

// AddressState is the state of one family in a word or two.
func AddressState(s publicip.State) string {
	switch {
	case s.Reason == publicip.ReasonAddressNotNeeded:
		return "Not needed"
	case s.CarrierNAT:
		return "Carrier NAT"
	case s.Reason == publicip.ReasonAddressPending, s.Remembered:
		return "Pending"
	case !s.Address.IsValid():
		return "Unknown"
	case s.Stale:
		return "Stale"
	}
	return "Confirmed"
}

// RelativeTime is "3 hours ago" or "in 12 days", and empty for the zero time.
func RelativeTime(t time.Time) string {
	const day = 24 * time.Hour
	d := time.Until(t)
	var span string
	switch size := d.Abs(); {
	case t.IsZero():
		return ""
	case size < time.Minute && d <= 0:
		return "just now"
	case size < 2*time.Hour:
		span = Count(max(1, int(size/time.Minute)), "minute")
	case size < 2*day:
		span = Count(int(size/time.Hour), "hour")
	default:
		span = Count(int(size/day), "day")
	}
	if d > 0 {
		return "in " + span
	}
	return span + " ago"
}

// Count is "1 name" or "2 names".
func Count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprint(n, " ", noun)
}

// JoinFew joins the first few of a list that may be long.
func JoinFew(list []string) string {
	const few = 3
	if len(list) > few+1 {
		return fmt.Sprintf("%s and %d more", strings.Join(list[:few], ", "), len(list)-few)
	}
	return strings.Join(list, ", ")
}

// Data is the set's values and options, for people.
func (s Set) Data() string {
	set := record.NewSet("", s.Type, s.TTL, s.Values...)
	set.Proxied, set.ID = s.Proxied, s.ID
	return set.Data()
}

// Data is what the change does to the set, for people.
func (c Change) Data() string {
	switch {
	case c.Old == nil:
		return c.New.Data()
	case c.New == nil:
		return c.Old.Data()
	case c.Old.Data() == c.New.Data():
		return c.New.Data() + ", with another mark, comment, tag or routing option"
	}
	before, after := c.Old.Data(), c.New.Data()
	// Options that stay are given once.
	return strings.TrimSuffix(before, after[max(0, strings.LastIndex(after, " (")):]) + " → " + after
}
