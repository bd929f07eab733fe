package main

import (
	"slices"

	"github.com/signpost-dev/signpost/internal/base/problem"
	"github.com/signpost-dev/signpost/internal/publish/source"
)

// byPart writes a section with a sorted table for each part that has rows.
func (p *page) byPart(header []string, rows map[string][][]string) {
	for _, part := range parts {
		if own := rows[part.title]; len(own) > 0 {
			slices.SortFunc(own, slices.Compare)
			p.paragraph("## " + part.title)
			p.table(header, slices.CompactFunc(own, slices.Equal))
		}
	}
}

func reasonsPage(reasons []reason) *page {
	p := newPage("Reasons", "The reasons of events and conditions. [Troubleshooting](../troubleshooting.md) says what to do about them.")
	p.paragraph("A reason of the type `normal` tells of success or progress. An `error` or a `warning` is a [problem](../problems.md): it is in `signpost status`,\n" +
		"in the metric `signpost_problems` and in an alert. A Certificate that is being issued is no problem, whatever reason its Ready condition has.")
	rows := map[string][][]string{}
	for _, r := range reasons {
		reasonType := string(problem.SeverityOf(r.name))
		if problem.IsNormal(r.name) {
			reasonType = "normal"
		}
		rows[r.part] = append(rows[r.part], []string{literal(r.name), reasonType, prose(r.meaning)})
	}
	p.byPart([]string{"Reason", "Type", "Means that"}, rows)
	return p
}

func metricsPage(metrics []metric) *page {
	p := newPage("Metrics", "Each replica serves these at `/metrics` on `--http-address`, with the usual `go_` and `process_` metrics; those about certificates come from the leader.\n"+
		"The chart has [alerts and a dashboard](../install.md#monitoring) for them.")
	rows := map[string][][]string{}
	for _, m := range metrics {
		rows[m.part] = append(rows[m.part], []string{literal(m.name), literals(m.labels), prose(m.help)})
	}
	p.byPart([]string{"Metric", "Labels", "Meaning"}, rows)
	return p
}

func annotationsPage() *page {
	p := newPage("Annotations", "The annotations that ask for DNS names. [Sources](../sources.md) says what each kind publishes, and\n"+
		"[Certificates](../certificates.md) has the annotations that ask for a certificate.")
	p.table([]string{"Family", "Prefix"}, [][]string{
		{"signpost, which wins where they disagree", literal(source.Prefix)},
		{"external-dns", literals([]string{source.ExternalDNSPrefix, source.ExternalDNSAlphaPrefix})},
		{"Cloudflare dynamic DNS controller", literal(source.DynamicDNSPrefix)},
	})
	var rows [][]string
	for _, a := range source.Annotations() {
		rows = append(rows, []string{literal(a.Key), literal(a.ExternalDNS), literal(a.DynamicDNS), a.Value, a.Meaning})
	}
	p.table([]string{"signpost", "external-dns", "Dynamic DNS", "Value", "Meaning"}, rows)
	return p
}
