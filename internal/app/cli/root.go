// Package cli is the command line.
package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/KimMachineGun/automemlimit/memlimit"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/signpost-dev/signpost/internal/app/externaldns"
)

// Root is the whole command tree.
func Root() *cobra.Command {
	root := &cobra.Command{
		Use:   "signpost",
		Short: "Keep a Kubernetes cluster reachable by name",
		Long: `signpost finds the public address, keeps DNS records pointing at it (or at
Services, Ingresses, routes and pods), and keeps TLS certificates valid.

Without a command it runs the operator. A flag may also be given as a variable
(--dry-run is SIGNPOST_DRY_RUN); convert, manifests, migrate and renew take only
--kubeconfig and --context that way.`,
		Version:       Version(),
		SilenceUsage:  true,
		SilenceErrors: true,
		PersistentPreRunE: func(cmd *cobra.Command, _ []string) error {
			return flagsFromEnvironment(cmd.Flags(), variablesFor(cmd))
		},
	}
	root.SetFlagErrorFunc(func(cmd *cobra.Command, err error) error {
		return fmt.Errorf("%w; see `%s --help`", err, cmd.CommandPath())
	})
	root.AddCommand(
		runCommand(), externalDNSCommand(), planCommand(), statusCommand(), explainCommand(), doctorCommand(),
		approveCommand(), renewCommand(), convertCommand(), followCommand(), hooksCommand(), startCommand(), queueCommand(), manifestsCommand(), migrateCommand(), versionCommand(),
	)
	return root
}

// Main runs the command line and returns the exit code. An error chooses its
// own with an ExitCode method, and is not printed if its message is empty.
func Main(argv []string) int {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	context.AfterFunc(ctx, stop) // a second signal ends the process at once

	// Go then collects garbage more often as it nears the container's memory limit. Without a limit, there is nothing to do.
	_, _ = memlimit.Set()

	root, args := Root(), argv[1:]
	if strings.HasPrefix(filepath.Base(argv[0]), "kubectl-") {
		// A plugin without arguments shows its help; it does not start an operator.
		root.Annotations = map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl signpost"}
	} else if invokedAsShellOperator(root, argv) {
		args = append([]string{"start"}, args...)
	} else {
		args = withCommand(root, args)
	}
	root.SetArgs(args)
	err := root.ExecuteContext(ctx)
	if err == nil {
		return 0
	}
	if err.Error() != "" {
		fmt.Fprintln(os.Stderr, "signpost:", err)
	}
	var coded interface{ ExitCode() int }
	if errors.As(err, &coded) {
		return coded.ExitCode()
	}
	return 1
}

// startsWithCommand reports whether the first argument is a word, or a flag of the root command.
func startsWithCommand(args []string) bool {
	return len(args) > 0 && (!strings.HasPrefix(args[0], "-") || slices.Contains([]string{"-h", "--help", "--version"}, args[0]))
}

// withCommand supplies the command that the Deployments of replaced tools leave out.
func withCommand(root *cobra.Command, args []string) []string {
	if startsWithCommand(args) {
		return args
	}
	if externaldns.Invoked(args, os.Getenv) {
		return append([]string{"external-dns"}, args...)
	}
	// kubectl's habit of putting --context before the command works too.
	if cmd, _, err := root.Find(args); err == nil && cmd != root {
		return args
	}
	return append([]string{"run"}, args...)
}

// variablesFor returns the getenv for a command. One-off commands see only the variables that choose
// the cluster, so that a variable which was set for run does not change what they do.
func variablesFor(cmd *cobra.Command) func(string) string {
	oneOff := slices.Contains([]string{"convert", "manifests", "migrate", "renew"}, cmd.Name())
	return func(name string) string {
		if oneOff && name != "SIGNPOST_KUBECONFIG" && name != "SIGNPOST_CONTEXT" {
			return ""
		}
		return os.Getenv(name)
	}
}

// flagsFromEnvironment gives each flag that was not on the command line the value of its variable.
func flagsFromEnvironment(flags *pflag.FlagSet, getenv func(string) string) (err error) {
	flags.VisitAll(func(f *pflag.Flag) {
		name := "SIGNPOST_" + strings.ToUpper(strings.ReplaceAll(f.Name, "-", "_"))
		value := strings.TrimSpace(getenv(name))
		if f.Changed || value == "" || strings.HasPrefix(f.Name, "help") || f.Name == "version" {
			return
		}
		values := []string{value}
		if kind := f.Value.Type(); kind == "stringArray" || kind == "stringSlice" {
			values = strings.FieldsFunc(value, func(r rune) bool { return r == '\n' || r == '\r' })
		} else if kind == "bool" {
			values[0] = strings.ToLower(value)
		}
		for _, v := range values {
			if bad := f.Value.Set(strings.TrimSpace(v)); bad != nil {
				err = errors.Join(err, fmt.Errorf("%s: %w", name, bad))
			}
		}
		f.Changed = true
	})
	return err
}
