package cli

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/signpost-dev/signpost/internal/base/wait"
	"github.com/signpost-dev/signpost/internal/dns/guard"
	"github.com/signpost-dev/signpost/internal/dns/plan"
	"github.com/signpost-dev/signpost/internal/kube"
	"github.com/signpost-dev/signpost/internal/publish/holds"
)

// holdStoredWithin is how long approve waits for a hold, which can show in the status before it is stored.
const holdStoredWithin = 2 * time.Second

func approveCommand() *cobra.Command {
	var options kube.Options
	var namespace, owner string
	var dryRun bool
	cmd := &cobra.Command{
		Use:   "approve",
		Short: "Release held deletions",
		Long: `Lists the names whose removal is held, and lets the operator delete them. It also
takes back the names that another install wrote with the same owner. The approval
covers one owner and the names that it lists. Later holds need another.

It reads the ConfigMap ` + holds.HoldsConfigMap + ` and writes ` + holds.ApprovalsConfigMap + ` in the operator's
namespace, and so needs the right to. Without a cluster, start the operator once
with --approve-deletions.`,
		Example: "  signpost approve --dry-run\n  signpost approve",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx := cmd.Context()
			config, err := options.RESTConfig()
			if err != nil {
				return err
			}
			store, err := holds.NewStore(config, namespace)
			if err != nil {
				return err
			}
			if namespace == "" {
				found, err := store.FindOperator(ctx)
				if err != nil {
					return err
				}
				store.Namespace = cmp.Or(found, options.OwnNamespace())
			}
			var all map[string][]guard.Hold
			wait.Poll(ctx, holdStoredWithin, func() bool {
				all, err = store.LoadAll(ctx)
				return err != nil || len(all) > 0
			})
			if err != nil && len(all) == 0 {
				return fmt.Errorf("nothing was approved: %w", err)
			} else if err != nil {
				cmd.PrintErrln("signpost:", err)
			}
			owner, err := chooseOwner(all, strings.TrimSpace(owner))
			if err != nil {
				return err
			}
			var text strings.Builder
			listHolds(&text, all[owner])
			switch {
			case len(all) == 0:
				fmt.Fprintf(&text, "No hold is stored in namespace %s, so nothing was approved.\n", store.Namespace)
			case dryRun:
				fmt.Fprintf(&text, "Nothing was approved. Without --dry-run, this is approved for owner %q.\n", owner)
			default:
				if err := store.Approve(ctx, owner, all[owner]); err != nil {
					return fmt.Errorf("nothing was approved: %w", err)
				}
				fmt.Fprintf(&text, "Approved for owner %q. The operator in namespace %s acts within seconds.\n", owner, store.Namespace)
			}
			_, err = fmt.Fprint(cmd.OutOrStdout(), text.String())
			return err
		},
	}
	options.AddClusterFlags(cmd.Flags())
	cmd.Flags().StringVarP(&namespace, "operator-namespace", "n", "", "namespace that the operator runs in (default: found by its pods' label, else the current one)")
	cmd.Flags().StringVar(&owner, "owner", "", "whose holds to approve, where several installs in the namespace have some")
	cmd.Flags().BoolVar(&dryRun, "dry-run", false, "list what would be approved, and approve nothing")
	return cmd
}

// chooseOwner returns the owner that was asked for, or the only one with holds.
func chooseOwner(all map[string][]guard.Hold, asked string) (string, error) {
	owners := slices.Sorted(maps.Keys(all))
	switch {
	case len(owners) == 0 || slices.Contains(owners, asked):
		return asked, nil
	case asked != "":
		return "", fmt.Errorf("nothing was approved: owner %q holds nothing; the owners with holds are %q", asked, owners)
	case len(owners) > 1:
		return "", fmt.Errorf("nothing was approved: the owners %q all have holds; choose one with --owner", owners)
	}
	return owners[0], nil
}

func listHolds(text *strings.Builder, all []guard.Hold) {
	for _, h := range all {
		action := fmt.Sprintf("Remove the unclaimed %s records of these names from", strings.Trim(fmt.Sprint(h.Types), "[]"))
		if h.Cause == plan.OtherInstall {
			action = "Take these names back from another install, and remove the unwanted ones, in"
		}
		fmt.Fprintf(text, "%s zone %s at provider %s:\n", action, cmp.Or(h.Name, "."), h.Provider)
		if h.Unlisted > 0 {
			fmt.Fprintf(text, "  all unclaimed names (about %d; `signpost status -o json` lists them)\n", h.Unlisted)
		}
		for _, name := range h.Names {
			fmt.Fprintf(text, "  %s\n", name)
		}
	}
}
