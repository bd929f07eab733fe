package render

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/signpost-dev/signpost/internal/cert/summary"
	"github.com/signpost-dev/signpost/internal/status/view"
)

// Plan prints a diff for each zone. Signs stand in the first column, so that a
// ```diff fence in a pull request colours them.
func Plan(t *Text, p view.Plan) {
	counts := map[string]int{}
	for rest := p.Changes; len(rest) > 0; {
		first := rest[0]
		size := slices.IndexFunc(rest, func(c view.Change) bool { return c.Provider != first.Provider || c.Zone != first.Zone })
		if size < 0 {
			size = len(rest)
		}
		var rows [][]cell
		for _, c := range rest[:size] {
			if c.Mark {
				counts["mark"]++
				continue
			}
			counts[c.Action]++
			sign := map[string]string{"create": "+", "update": "~", "delete": "-"}[c.Action]
			row := []cell{coloured(view.ToneOf(c.Action), sign+" "+string(c.Name)), plain(c.Type), plain(c.Data())}
			if c.Held {
				row = append(row, coloured(view.Warn, "held"))
			}
			rows = append(rows, row)
		}
		if rest = rest[size:]; len(rows) > 0 {
			t.heading(fmt.Sprintf("%s at provider %s", cmp.Or(first.Zone, "any name"), first.Provider))
			t.rows("", rows)
		}
	}
	selections(t, p.Selections)
	plannedCertificates(t, p.Certificates)
	if len(p.Errors)+p.Problems()-p.CountCertificates(summary.Blocked) > 0 {
		t.emptyLine()
	}
	for _, e := range p.Errors {
		t.problem(view.Bad, "not read", "", e)
	}
	t.problems(p.Holds, p.ObjectProblems, p.Blocked)
	t.emptyLine()
	t.line(bold(planTotals(p, counts)))
}

// selections prints, for each provider and reason, the names that it does or does not select.
func selections(t *Text, all []view.Selection) {
	type group struct{ provider, outcome, why string }
	var groups []group
	names := map[group][]string{}
	for _, s := range all {
		g := group{s.Provider, selectedOrNot(s), s.Why}
		if names[g] == nil {
			groups = append(groups, g)
		}
		names[g] = append(names[g], string(s.Name))
	}
	if len(groups) == 0 {
		return
	}
	slices.SortStableFunc(groups, func(a, b group) int {
		return cmp.Or(cmp.Compare(a.provider, b.provider), cmp.Compare(b.outcome, a.outcome))
	})
	t.heading("Selection")
	t.rows("  ", view.Map(groups, func(g group) []cell {
		return []cell{plain(g.provider), plain(g.outcome), plain(g.why + ": " + view.JoinFew(slices.Compact(names[g])))}
	}))
}

func selectedOrNot(s view.Selection) string {
	if s.Selected {
		return "selected"
	}
	return "not selected"
}

// plannedCertificates prints those that would be issued or are blocked. The totals count the rest.
func plannedCertificates(t *Text, certificates []summary.Forecast) {
	var rows [][]cell
	for _, c := range certificates {
		name := c.Namespace + "/" + c.Name
		switch c.Action {
		case summary.Issue:
			rows = append(rows, []cell{coloured(view.ToneOf("create"), "+ "+name), plain(c.Outcome())})
		case summary.Reissue:
			rows = append(rows, []cell{coloured(view.ToneOf("update"), "~ "+name), plain(c.Outcome())})
		case summary.Blocked:
			rows = append(rows, []cell{coloured(view.Bad, "! "+name), plain(c.Outcome())})
		}
	}
	if len(rows) > 0 {
		t.heading("Certificates")
		t.rows("", rows)
	}
}

func planTotals(p view.Plan, counts map[string]int) string {
	text := "No changes"
	if len(p.Changes) > 0 {
		text = fmt.Sprintf("%d to create, %d to update, %d to delete", counts["create"], counts["update"], counts["delete"])
	}
	if n := counts["mark"]; n > 0 {
		text += ", and " + view.Count(n, "change") + " to ownership marks"
	}
	if len(p.Certificates) > 0 {
		if len(p.Changes) == 0 {
			text += " to records"
		}
		text += fmt.Sprintf("; %s to issue, %d to keep", view.Count(p.ToIssue(), "certificate"), p.CountCertificates(summary.Keep))
	}
	if n := p.Problems(); n > 0 {
		text += "; " + view.Count(n, "problem")
	}
	if len(p.Errors) > 0 {
		text += "; the plan is incomplete"
	}
	return text + "."
}

// Explanation prints the chain from the objects to the name servers.
func Explanation(t *Text, e view.Explanation) {
	t.line(bold(view.BothSpellings(e.Name.Name)), stateCell(e.Health))
	t.chain(e.Chain)
	for _, c := range e.Claims {
		t.heading("Claimed by " + claimant(c))
		rows := [][]cell{{plain("State"), stateCell(c.State)}}
		if c.Message != "" {
			rows = append(rows, []cell{plain("Reason"), plain(c.Reason + ": " + c.Message)})
		}
		rows = append(rows, labelled("Target", c.Targets, "not known")...)
		t.rows("  ", append(rows, labelled("From", []string{cmp.Or(c.Origin, "-")}, "")...))
	}
	for _, z := range e.Zones {
		t.heading(fmt.Sprintf("Zone %s at provider %s", z.Zone, z.Provider))
		t.rows("  ", append(selectionRows(e.Selections, z.Provider), zoneRows(z)...))
	}
	for _, c := range e.Certificates {
		t.certificate(c)
	}
	if len(e.Recent) > 0 {
		t.heading("Recent changes")
		t.rows("  ", view.Map(e.Recent, func(c view.Change) []cell {
			return []cell{plain(view.RelativeTime(c.Time)), plain(c.Provider), stateCell(c.Action), plain(string(c.Type) + " " + c.Data())}
		}))
	}
	t.advice(e.Next)
}

// CertificateExplanation prints the chain from the issuer to the Secret.
func CertificateExplanation(t *Text, e view.CertificateExplanation) {
	t.line(bold(view.CertificateName(e.Certificate)), stateCell(e.Health))
	t.chain(e.Chain)
	t.certificate(e.Certificate)
	t.table("NAME,IN DNS", view.Map(e.Names, func(n view.Name) []cell { return []cell{plain(view.BothSpellings(n.Name)), stateCell(n.State)} }))
	t.advice(e.Next)
}

func (t *Text) chain(links []view.Link) {
	t.rows("  ", view.Map(links, func(l view.Link) []cell { return []cell{plain(l.Part), stateCell(l.State), plain(l.Text)} }))
}

func (t *Text) certificate(c summary.Certificate) {
	t.heading("Certificate " + view.CertificateName(c))
	rows := [][]cell{{plain("State"), stateCell(view.CertificateState(c))}}
	for _, field := range [][2]string{
		{"Reason", strings.TrimSuffix(c.Reason+": "+c.Cause, ": ")}, {"Step", c.Step}, {"Issuer", c.Issuer}, {"Secret", c.Secret},
		{"Expires", view.RelativeTime(c.NotAfter)}, {"Renewal", view.RelativeTime(c.RenewalTime)}, {"Next attempt", view.RelativeTime(c.NextAttempt)},
	} {
		if field[1] != "" {
			rows = append(rows, []cell{plain(field[0]), plain(field[1])})
		}
	}
	t.rows("  ", rows)
}

func (t *Text) advice(steps []string) {
	t.heading("What to do")
	t.rows("  ", view.Map(steps, func(step string) []cell { return []cell{plain(step)} }))
}

func selectionRows(all []view.Selection, provider string) (rows [][]cell) {
	for _, s := range all {
		if s.Provider == provider {
			rows = append(rows, []cell{plain(s.Object.String()), plain(selectedOrNot(s) + ": " + s.Why)})
		}
	}
	return rows
}

func zoneRows(z view.NameInZone) (rows [][]cell) {
	if z.Error != "" {
		rows = append(rows, []cell{plain("Error"), coloured(view.Bad, z.Error)})
	}
	rows = append(rows, labelled("Held by", z.Holders, "nobody")...)
	rows = append(rows, labelled("The provider has", view.Map(z.Records, func(s view.Set) string { return string(s.Type) + " " + s.Data() }), "no record")...)
	for _, a := range z.Answers {
		if len(a.Records) > 0 || a.Error == "" {
			rows = append(rows, labelled(a.Server+" answers", a.Records, "no record")...)
		}
		if a.Error != "" {
			rows = append(rows, []cell{plain(a.Server), coloured(view.Bad, a.Error)})
		}
	}
	return rows
}

// labelled is a row for each value, with the label on the first.
func labelled(label string, values []string, none string) [][]cell {
	if len(values) == 0 {
		values = []string{none}
	}
	rows := view.Map(values, func(v string) []cell { return []cell{{}, plain(v)} })
	rows[0][0] = plain(label)
	return rows
}

// Diagnosis prints each check, and its remedy below it.
func Diagnosis(t *Text, d view.Diagnosis) {
	var rows [][]cell
	counts := map[view.Result]int{}
	for _, c := range d.Checks {
		counts[c.Result]++
		rows = append(rows, []cell{stateCell(c.Result), plain(c.Topic), plain(c.Message)})
		if c.Remedy != "" {
			rows = append(rows, []cell{{}, {}, bold("→ " + c.Remedy)})
		}
	}
	t.line(plain("Checked from " + d.Place + "."))
	t.table("RESULT,CHECK,FINDING", rows)
	t.emptyLine()
	t.line(plain(view.Count(counts[view.Failure], "failure") + ", " + view.Count(counts[view.Warning], "warning") + "."))
}
