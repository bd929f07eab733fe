package render

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/signpost-dev/signpost/internal/base/problem"
	"github.com/signpost-dev/signpost/internal/cert/summary"
	"github.com/signpost-dev/signpost/internal/publish/publicip"
	"github.com/signpost-dev/signpost/internal/status/view"
)

// Status prints a table for each part. The problems come last, so that they stay on the screen.
func Status(t *Text, s view.Status) {
	t.line(bold("signpost "+s.Version), plain("as owner "+s.Owner))
	if !s.Leader {
		t.line(coloured(view.Warn, "This replica stands by; the leader knows what is published."))
	}
	if s.DryRun {
		t.line(coloured(view.Warn, "This is a dry run: nothing is written."))
	}
	t.table("FAMILY,ADDRESS,STATE,SINCE", view.Map(s.Addresses, func(a publicip.State) []cell {
		address := "-"
		if a.Address.IsValid() {
			address = a.Address.String()
		}
		return []cell{plain(a.Label()), plain(address), stateCell(view.AddressState(a)), orDash(view.RelativeTime(a.Since))}
	}))
	t.table("PROVIDER,STATE,ZONES", view.Map(s.Providers, providerRow))
	t.table("NAME,STATE,TARGET,PROVIDER,CLAIMED BY", view.Map(s.Names, func(n view.Name) []cell {
		return []cell{plain(view.BothSpellings(n.Name)), stateCell(n.State), orDash(view.JoinFew(n.Targets())), orDash(view.JoinFew(n.Providers())), plain(view.JoinFew(n.Objects()))}
	}))
	t.table("ISSUER,STATE", view.Map(s.Issuers, func(i summary.Issuer) []cell {
		return []cell{plain(i.Kind + " " + view.IssuerName(i)), stateCell(view.IssuerState(i))}
	}))
	t.table("CERTIFICATE,STATE,EXPIRES,NAMES", view.Map(s.Certificates, certificateRow))

	t.emptyLine()
	for i, p := range s.ProblemList {
		t.problem(view.ToneOf(string(p.Severity)), view.Subject(p), p.Reason, p.Message+since(p))
		// Consecutive problems with one reason share its remedy.
		if last := i == len(s.ProblemList)-1 || s.ProblemList[i+1].Reason != p.Reason; last && p.Remedy != "" {
			t.line(coloured(view.Neutral, "  → "+p.Remedy))
		}
	}
	t.line(plain(totals(s)))
}

func since(p problem.Problem) string {
	if p.Since.IsZero() {
		return ""
	}
	return " (began " + view.RelativeTime(p.Since) + ")"
}

func totals(s view.Status) string {
	var parts []string
	for _, state := range view.States() {
		if n := s.Counts[state]; n > 0 {
			parts = append(parts, view.Count(n, "name")+" "+strings.ToLower(string(state)))
		}
	}
	problems := view.Count(s.Problems, "problem")
	if s.Warnings > 0 {
		problems += ", " + view.Count(s.Warnings, "warning")
	}
	return fmt.Sprintf("%s; %s.", cmp.Or(strings.Join(parts, ", "), "No object asks for a name"), problems)
}

func providerRow(p view.Provider) []cell {
	zones := view.Map(p.Zones, func(z view.Zone) string {
		return fmt.Sprintf("%s (%s)", cmp.Or(z.Name, "any name"), view.Count(z.Owned, "name"))
	})
	return []cell{plain(p.Name), stateCell(p.State()), orDash(view.JoinFew(zones))}
}

func certificateRow(c summary.Certificate) []cell {
	return []cell{plain(view.CertificateName(c)), stateCell(view.CertificateState(c)), orDash(view.RelativeTime(c.NotAfter)), plain(view.JoinFew(view.CertificateNames(c)))}
}

// problems prints a plan's problems.
func (t *Text) problems(holds []view.Hold, objects []view.ObjectProblem, names []view.Name) {
	for _, h := range holds {
		t.problem(view.Warn, fmt.Sprintf("zone %s at %s", h.Zone, h.Provider), h.Reason, h.Message)
	}
	for _, p := range objects {
		t.problem(view.Bad, p.Object.String(), p.Reason, p.Message)
	}
	for _, n := range names {
		for _, c := range n.Claims {
			if c.State.NeedsAttention() {
				t.problem(view.ToneOf(string(c.State)), fmt.Sprintf("%s (%s)", n.Name, claimant(c)), c.Reason, c.Message)
			}
		}
	}
}

func (t *Text) problem(tone view.Tone, subject, reason, message string) {
	if reason != "" {
		message = reason + ": " + message
	}
	t.line(coloured(tone, "!"), bold(subject+":"), plain(message))
}

func claimant(c view.Claim) string {
	if c.Provider == "" {
		return c.Object.String()
	}
	return c.Object.String() + " at " + c.Provider
}

func orDash(text string) cell { return plain(cmp.Or(text, "-")) }
