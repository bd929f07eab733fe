package cli

import (
	"cmp"
	"fmt"
	"io"
	"path"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/signpost-dev/signpost/internal/api/descriptor"
)

const helpWidth = 110

// flagGroup is a heading of --help. Both lists have flag names with spaces between them.
type flagGroup struct {
	title string
	// common flags are shown by --help, in this order.
	common string
	// rest are shown by --help-all. In them, * stands for any text.
	rest string
}

// flagGroups sorts the flags of run. One that no group lists comes under "Other" in --help-all.
func flagGroups() []flagGroup {
	groups := []flagGroup{
		{"This command", "once exit-code output timeout", "server operator-namespace selector"},
		{"What to publish", "hostname filename namespace publish", "sources *-filter exclude-domain ingress-class fqdn-template combine-fqdn-annotation max-names-per-namespace openshift-*"},
		{"Where to publish it", "provider zone default-target", "select allow private resync-interval"},
		{"Ownership and removal", "owner adopt-from dry-run", "policy adopt-* approve-deletions hold-deletions-over"},
		{"Public address", "public-ip-source public-ip-family", "public-ip-*"},
		{"Certificates and other parts", "enable", "dns dns01-* http01-* default-issuer-* ca-* certificate-* challenge-* cluster-resource-namespace enable-* approve-requests copy-from check-*"},
		{"Notifications", "notify-url", "notify-* heartbeat-*"},
		{"Cluster, HTTP and logs", "context http-address log-level", "kubeconfig leader-* log-* status-page-host"},
	}
	for _, provider := range descriptor.All() {
		groups = append(groups, flagGroup{title: "With --provider=" + provider.Name, rest: provider.Name + "-*"})
	}
	return append(groups, flagGroup{title: "Other", rest: "*"})
}

func (g flagGroup) hasAmongRest(name string) bool {
	return slices.ContainsFunc(strings.Fields(g.rest), func(pattern string) bool {
		matches, _ := path.Match(pattern, name) // The patterns are valid.
		return matches
	})
}

// groupHelp gives a command that has the flags of run a short --help, and --help-all.
func groupHelp(cmd *cobra.Command) {
	all := cmd.Flags().Bool("help-all", false, "show every flag")
	cmd.SetHelpFunc(func(cmd *cobra.Command, _ []string) { writeHelp(cmd.OutOrStdout(), cmd, *all) })
	run := cmd.RunE
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		if *all {
			return cmd.Help()
		}
		return run(cmd, args)
	}
}

func writeHelp(w io.Writer, cmd *cobra.Command, all bool) {
	fmt.Fprintf(w, "%s\n\nUsage:\n  %s\n\nExamples:\n%s\n", cmp.Or(cmd.Long, cmd.Short), cmd.UseLine(), cmd.Example)
	var left []*pflag.Flag
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		if !f.Hidden && !strings.HasPrefix(f.Name, "help") {
			left = append(left, f)
		}
	})
	for _, group := range flagGroups() {
		shown := pflag.NewFlagSet(group.title, pflag.ContinueOnError)
		shown.SortFlags = false
		show := func(wanted func(name string) bool) {
			left = slices.DeleteFunc(left, func(f *pflag.Flag) bool {
				if wanted(f.Name) {
					shown.AddFlag(f)
				}
				return wanted(f.Name)
			})
		}
		for common := range strings.FieldsSeq(group.common) {
			show(func(name string) bool { return name == common })
		}
		if all {
			show(group.hasAmongRest)
		}
		if shown.HasFlags() {
			fmt.Fprintf(w, "\n%s:\n%s", group.title, shown.FlagUsagesWrapped(helpWidth))
		}
	}
	if len(left) > 0 {
		fmt.Fprintf(w, "\n--help-all shows %d more flags, with those of each provider.", len(left))
	}
	fmt.Fprintln(w, "\nEach flag is also a variable: --dry-run is SIGNPOST_DRY_RUN.")
}
