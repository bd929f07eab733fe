package cli

import (
	"cmp"
	"errors"
	"fmt"
	"strings"

	"github.com/spf13/cobra"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/signpost-dev/signpost/internal/base/flagtype"
	"github.com/signpost-dev/signpost/internal/kube"
	"github.com/signpost-dev/signpost/internal/publish/follow"
)

func followCommand() *cobra.Command {
	var options kube.Options
	var selector, name, level string
	cmd := &cobra.Command{
		Use:   "follow --selector SELECTOR --dnsendpoint NAME",
		Short: "Keep a DNSEndpoint on the nodes of the ready pods",
		Long: `follow writes the host IPs of the ready pods that a selector matches into the
targets of an existing DNSEndpoint, for whoever publishes that. While no pod is
ready, the last targets stay. It takes the flags of traefik-dns.`,
		Example: "  signpost follow --namespace traefik --selector app=traefik --dnsendpoint traefik-dns",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if strings.TrimSpace(selector) == "" || name == "" {
				return errors.New("follow needs both --selector and --dnsendpoint")
			}
			pods, err := labels.Parse(selector)
			if err != nil {
				return fmt.Errorf("--selector: %w", err)
			}
			options.Namespace = cmp.Or(options.Namespace, options.OwnNamespace())
			options.LogLevel = cmp.Or(strings.Replace(level, "verbose", "debug", 1), options.LogLevel)
			options.DefaultLease = kube.LeaseName("signpost-follow", options.Namespace, name)
			env, err := kube.New(options)
			if err != nil {
				return err
			}
			if err := follow.Add(env, follow.Config{Namespace: options.Namespace, DNSEndpoint: name, Selector: pods}); err != nil {
				return err
			}
			return env.Run(cmd.Context())
		},
	}
	fs := cmd.Flags()
	fs.StringVarP(&selector, "selector", "l", "", "label selector of the pods to follow")
	fs.StringVar(&name, "dnsendpoint", "", "name of the DNSEndpoint whose targets are kept current")
	fs.StringVarP(&options.Namespace, "namespace", "n", "", "namespace of the pods and the DNSEndpoint (default: this pod's, or the kubeconfig context's)")
	fs.StringVar(&options.Kubeconfig, "kubeconfig", "", "kubeconfig file (default: $KUBECONFIG, ~/.kube/config, or the pod's ServiceAccount)")
	fs.StringVarP(&options.Context, "context", "c", "", "kubeconfig context to use")
	fs.Var(flagtype.One(&level, flagtype.OneOf("info", "verbose", "debug")), "loglevel", "traefik-dns's form of --log-level: info, verbose or debug")
	options.AddLeaderFlags(fs)
	options.AddHTTPFlag(fs)
	options.AddLogFlags(fs)
	return cmd
}
