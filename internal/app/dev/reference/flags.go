package main

import (
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

func flagsPage(root *cobra.Command) *page {
	p := newPage("Commands and flags", "A flag is also read from a variable: `--dry-run` from `SIGNPOST_DRY_RUN`. The flag wins. `convert`, `manifests`, `migrate` and `renew` read only `SIGNPOST_KUBECONFIG` and `SIGNPOST_CONTEXT`.\n"+
		"Without a command, signpost does `run`. The flags of `external-dns` are in [its guide](../external-dns.md).")
	root.InitDefaultCompletionCmd()
	commands := slices.DeleteFunc(slices.Clone(root.Commands()), func(c *cobra.Command) bool { return !c.IsAvailableCommand() })
	var index [][]string
	var run *cobra.Command
	for _, c := range commands {
		index = append(index, []string{"[" + literal(c.Name()) + "](#" + c.Name() + ")", prose(c.Short)})
		if c.Name() == "run" {
			run = c
		}
	}
	p.table([]string{"Command", "Does"}, index)

	ofRun := flagRows(run)
	for _, c := range commands {
		p.paragraph("## " + c.Name())
		p.paragraph(prose(c.Short) + ".")
		if c.Example != "" {
			p.paragraph("```sh" + strings.ReplaceAll("\n"+c.Example, "\n  ", "\n") + "\n```")
		}
		rows := flagRows(c)
		own := slices.DeleteFunc(slices.Clone(rows), func(row []string) bool { return hasRow(ofRun, row) })
		if c != run && len(rows)-len(own) > len(ofRun)/2 {
			p.paragraph(sharedFlags(c, run))
			rows = own
		}
		if len(rows) > 0 {
			p.table([]string{"Flag", "Default", "Meaning"}, rows)
		}
	}
	return p
}

func hasRow(rows [][]string, row []string) bool {
	return slices.ContainsFunc(rows, func(other []string) bool { return slices.Equal(row, other) })
}

func sharedFlags(c, run *cobra.Command) string {
	var missing []string
	run.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if own := c.LocalFlags().Lookup(f.Name); !f.Hidden && (own == nil || own.Hidden) {
			missing = append(missing, "--"+f.Name)
		}
	})
	if len(missing) == 0 {
		return "It takes the flags of [`run`](#run)."
	}
	return "It takes the flags of [`run`](#run), except " + literals(missing) + "."
}

func flagRows(c *cobra.Command) (rows [][]string) {
	c.LocalFlags().VisitAll(func(f *pflag.Flag) {
		if f.Hidden {
			return
		}
		kind, usage := pflag.UnquoteUsage(f)
		name := strings.TrimSpace("--" + f.Name + " " + strings.Replace(kind, "stringArray", "strings", 1))
		if f.Shorthand != "" {
			name = "-" + f.Shorthand + ", " + name
		}
		value := f.DefValue
		if slices.Contains([]string{"false", "[]", "0", "0s"}, value) {
			value = ""
		}
		if strings.HasPrefix(value, "[") {
			value = strings.Trim(value, "[]")
		}
		rows = append(rows, []string{literal(name), literal(value), prose(usage)})
	})
	return rows
}
