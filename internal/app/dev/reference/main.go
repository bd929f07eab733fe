// Command reference writes docs/reference from the code and the CRDs. `make generate` runs it in the repository's root.
package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/signpost-dev/signpost/internal/app/cli"
)

const outDir = "docs/reference"

func main() {
	if err := generate(); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func generate() error {
	code, err := scan("internal")
	if err != nil {
		return err
	}
	crds, err := readCRDs("deploy/crds")
	if err != nil {
		return err
	}
	if err := os.MkdirAll(outDir, 0o755); err != nil {
		return err
	}
	for name, p := range map[string]*page{
		"flags.md":       flagsPage(cli.Root()),
		"annotations.md": annotationsPage(),
		"crds.md":        crdsPage(crds),
		"metrics.md":     metricsPage(code.metrics),
		"reasons.md":     reasonsPage(code.reasons),
	} {
		if err := os.WriteFile(filepath.Join(outDir, name), []byte(p.String()), 0o644); err != nil {
			return err
		}
	}
	return nil
}

// page is a Markdown page.
type page struct{ strings.Builder }

func newPage(title, introduction string) *page {
	p := &page{}
	p.WriteString("<!-- Written by `make generate`. Change the code, not this page. -->\n")
	p.paragraph("# " + title)
	p.paragraph(introduction)
	return p
}

func (p *page) paragraph(text string) { p.WriteString("\n" + text + "\n") }

func (p *page) table(header []string, rows [][]string) {
	p.paragraph("| " + strings.Join(header, " | ") + " |\n|" + strings.Repeat("---|", len(header)))
	for _, row := range rows {
		for _, cell := range row {
			p.WriteString("| " + strings.ReplaceAll(oneLine(cell), "|", `\|`) + " ")
		}
		p.WriteString("|\n")
	}
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }

// prose keeps plain text from being read as HTML or emphasis.
var prose = strings.NewReplacer("<", `\<`, "*", `\*`).Replace

func literal(text string) string {
	if text == "" {
		return ""
	}
	return "`" + text + "`"
}

func literals(texts []string) string {
	return literal(strings.Join(texts, "`, `"))
}
