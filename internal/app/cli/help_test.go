package cli

import (
	"strings"
	"testing"

	"github.com/spf13/pflag"
)

func help(t *testing.T, args ...string) string {
	var out strings.Builder
	root := Root()
	root.SetOut(&out)
	root.SetArgs(args)
	if err := root.Execute(); err != nil {
		t.Fatal(err)
	}
	return out.String()
}

func TestHelpFitsTwoScreensAndHelpAllHasEachFlagOnce(t *testing.T) {
	const screen = 40
	for _, command := range []string{"run", "plan", "doctor"} {
		short, all := help(t, command, "--help"), help(t, command, "--help-all")
		if n := strings.Count(short, "\n"); n > 2*screen || !strings.Contains(short, "--hostname ") || strings.Contains(short, "--rfc2136-server") {
			t.Errorf("%s --help has %d lines:\n%s", command, n, short)
		}
		cmd, _, _ := Root().Find([]string{command})
		cmd.Flags().VisitAll(func(f *pflag.Flag) {
			entry := "\n      --" + f.Name + " "
			if f.Shorthand != "" {
				entry = "\n  -" + f.Shorthand + ", --" + f.Name + " "
			}
			if n := strings.Count(all, entry); n != 1 && !f.Hidden && f.Name != "help-all" {
				t.Errorf("%s --help-all shows --%s %d times", command, f.Name, n)
			}
		})
	}
}
