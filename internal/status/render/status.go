package render

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/signpost-dev/signpost/internal/cert/summary"
	"github.com/signpost-dev/signpost/internal/publish/publicip"
	"github.com/signpost-dev/signpost/internal/status/view"
)

// Status prints a table for each part. Causes come last, where the eye lands.
func Status(t *Text, s view.Status) {
	t.line(bold("signpost "+s.Version), plain("as owner "+s.Owner))
	if !s.Leader {
		t.line(toned(view.Warn, "This replica stands by; the leader knows what is published."))
	}
	if s.DryRun {
		t.line(toned(view.Warn, "This is a dry run: nothing is written."))
	}
	t.table("FAMILY,ADDRESS,STATE,SINCE", view.Each(s.Addresses, func(a publicip.State) []cell {
		address := "-"
		if a.Address.IsValid() {
			address = a.Address.String()
		}
		return []cell{plain(a.Family), plain(address), word(view.AddressState(a)), orDash(view.Relative(a.Since))}
	}))
	t.table("PROVIDER,STATE,ZONES", view.Each(s.Providers, providerRow))
	t.table("NAME,STATE,TARGET,PROVIDER,CLAIMED BY", view.Each(s.Names, func(n view.Name) []cell {
		return []cell{plain(n.Name), word(n.State), orDash(view.Some(n.Targets())), orDash(view.Some(n.Providers())), plain(view.Some(n.Objects()))}
	}))
	t.table("CERTIFICATE,STATE,EXPIRES,NAMES", view.Each(s.Certificates, certificateRow))

	t.gap()
	for _, cause := range s.Unread {
		t.problem(view.Bad, "not read", "", cause)
	}
	for _, a := range s.Addresses {
		if !a.Healthy() {
			t.problem(view.Bad, string(a.Family)+" address", a.Reason, a.Message)
		}
	}
	for _, p := range s.Providers {
		if p.Fault() != "" {
			t.problem(view.Bad, "provider "+p.Name, "", p.Fault())
		}
	}
	t.problems(s.Holds, s.ObjectProblems, s.Names)
	for _, c := range s.Certificates {
		if c.Reason != "" {
			t.problem(view.Bad, "Certificate "+c.Namespace+"/"+c.Name, c.Reason, c.Cause)
		}
	}
	t.line(plain(totals(s)))
}

func totals(s view.Status) string {
	var parts []string
	for _, state := range view.States() {
		if n := s.Counts[state]; n > 0 {
			parts = append(parts, view.Count(n, "name")+" "+strings.ToLower(string(state)))
		}
	}
	return fmt.Sprintf("%s; %s.", cmp.Or(strings.Join(parts, ", "), "No object asks for a name"), view.Count(s.Problems, "problem"))
}

func providerRow(p view.Provider) []cell {
	zones := view.Each(p.Zones, func(z view.Zone) string {
		return fmt.Sprintf("%s (%s)", cmp.Or(z.Name, "any name"), view.Count(z.Owned, "name"))
	})
	return []cell{plain(p.Name), word(p.State()), orDash(view.Some(zones))}
}

func certificateRow(c summary.Certificate) []cell {
	return []cell{plain(c.Namespace + "/" + c.Name), word(view.CertificateState(c)), orDash(view.Relative(c.NotAfter)), plain(view.Some(c.Names))}
}

// problems prints what status and plan both report.
func (t *Text) problems(holds []view.Hold, objects []view.ObjectProblem, names []view.Name) {
	for _, h := range holds {
		t.problem(view.Warn, fmt.Sprintf("zone %s at %s", h.Zone, h.Provider), h.Reason, h.Message)
	}
	for _, p := range objects {
		t.problem(view.Bad, p.Object.String(), p.Reason, p.Message)
	}
	for _, n := range names {
		for _, c := range n.Claims {
			if c.State.Troubled() {
				t.problem(view.ToneOf(string(c.State)), fmt.Sprintf("%s (%s)", n.Name, claimant(c)), c.Reason, c.Message)
			}
		}
	}
}

func (t *Text) problem(tone view.Tone, subject, reason, message string) {
	if reason != "" {
		message = reason + ": " + message
	}
	t.line(toned(tone, "!"), bold(subject+":"), plain(message))
}

func claimant(c view.Claim) string {
	if c.Provider == "" {
		return c.Object.String()
	}
	return c.Object.String() + " at " + c.Provider
}

func orDash(text string) cell { return plain(cmp.Or(text, "-")) }
