package cli

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/signpost-dev/signpost/internal/app/operator"
	"github.com/signpost-dev/signpost/internal/status/view"
)

// onceLimit ends a --once run that hangs, so that the runs of a cron job do not pile up.
const onceLimit = 10 * time.Minute

func runCommand() *cobra.Command {
	cfg := operator.Config{Web: operator.WebConfig{Version: Version()}}
	cmd := &cobra.Command{
		Use:   "run",
		Short: "Run the operator",
		Example: `  # Dynamic DNS for one name, with no cluster
  CF_API_TOKEN=... signpost run --hostname home.example.com

  # Cloudflare, from a cluster behind a changing address
  CF_API_TOKEN=... signpost run --owner home --default-target public-ip

  # The built-in DNS server, for names on the LAN
  signpost run --provider builtin --zone lan.example.com --builtin-address :5353`,
		Args: cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if cfg.Engine.Once && len(cfg.Enable) > 0 {
				return errors.New("--once syncs DNS records only, so it does not go with --enable")
			}
			// On a NAS or router, port 8080 is often taken, and nothing probes it.
			if (cfg.Engine.Once || len(cfg.Hostnames) > 0) && !cmd.Flags().Changed("http-address") {
				cfg.Kube.HTTPAddress = ""
			}
			if err := copyHostnamesToDynDNS2(cmd, &cfg); err != nil {
				return err
			}
			o, err := operator.New(cmd.Context(), cfg)
			if err != nil {
				return err
			}
			if cfg.Engine.Once {
				return runOnce(cmd.Context(), o)
			}
			o.Env.Log.Info("starting", "version", Version(), "http", o.Env.HTTPAddress())
			return o.Run(cmd.Context())
		},
	}
	cfg.AddFlags(cmd.Flags())
	cmd.Flags().BoolVar(&cfg.Engine.Once, "once", false, "sync the records and exit, with 1 if any name is not published")
	groupHelp(cmd)
	return cmd
}

// copyHostnamesToDynDNS2 makes --hostname the default of --dyndns2-hostname, since that protocol cannot list an account's names.
func copyHostnamesToDynDNS2(cmd *cobra.Command, cfg *operator.Config) error {
	flags := cmd.Flags()
	if !flags.Changed("dyndns2-url") || flags.Changed("dyndns2-hostname") {
		return nil
	}
	for _, name := range cfg.Hostnames {
		if err := flags.Set("dyndns2-hostname", string(name)); err != nil {
			return err
		}
	}
	return nil
}

func runOnce(ctx context.Context, o *operator.Operator) error {
	ctx, cancel := context.WithTimeout(ctx, onceLimit)
	defer cancel()
	err := o.Once(ctx, func() error { return whyNotInSync(o.View().Plan()) })
	if err != nil && errors.Is(ctx.Err(), context.DeadlineExceeded) {
		return fmt.Errorf("the records were not in sync after %s", onceLimit)
	}
	return err
}

// whyNotInSync lists every reason why the zones differ from what was asked for, or is nil.
func whyNotInSync(p view.Plan) error {
	causes := p.Errors
	for _, name := range p.Blocked {
		causes = append(causes, fmt.Sprintf("%s is not published: %s", name.Name, name.Message))
	}
	for _, problem := range p.ObjectProblems {
		causes = append(causes, fmt.Sprintf("%s: %s", problem.Object, problem.Message))
	}
	for _, hold := range p.Holds {
		causes = append(causes, hold.Message)
	}
	if len(causes) == 0 {
		return nil
	}
	return errors.New(strings.Join(causes, "\n"))
}
