// Package kube is the plumbing that the long-running commands share: the
// connection to the cluster, logging, the HTTP server, leadership and events.
package kube

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/pflag"
	_ "k8s.io/client-go/plugin/pkg/client/auth/oidc" // for kubeconfigs with "auth-provider: oidc"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/signpost-dev/signpost/internal/base/flagtype"
)

const serviceAccountNamespaceFile = "/var/run/secrets/kubernetes.io/serviceaccount/namespace"

// Options configures an Env. The zero value uses the default kubeconfig,
// watches all namespaces, always leads and opens no port.
type Options struct {
	Kubeconfig string
	Context    string
	// Namespace is the one namespace to watch; empty means all.
	Namespace   string
	LeaderElect bool
	// Lease names the Lease; when empty, DefaultLease does, else "signpost".
	Lease string
	// LeaseDuration is how long a standby waits for a silent leader.
	LeaseDuration time.Duration
	// HTTPAddress is where to listen; empty means nowhere.
	HTTPAddress string
	LogLevel    string
	LogFormat   string

	// The fields below have no flag here; the command sets them.

	// DefaultLease tells apart processes that may lead side by side. See LeaseName.
	DefaultLease string
	// NoCluster runs without Kubernetes: Env.Config and the clients are nil.
	NoCluster bool
	// DryRun records no events and takes no Lease.
	DryRun bool
	// Config, if set, is used in place of a kubeconfig.
	Config *rest.Config
	// LogOutput defaults to standard error.
	LogOutput io.Writer
}

// AddFlags adds all the flags.
func (o *Options) AddFlags(fs *pflag.FlagSet) {
	o.AddClusterFlags(fs)
	o.AddNamespaceFlag(fs)
	o.AddLeaderFlags(fs)
	o.AddHTTPFlag(fs)
	o.AddLogFlags(fs)
}

// AddClusterFlags adds --kubeconfig and --context.
func (o *Options) AddClusterFlags(fs *pflag.FlagSet) {
	fs.StringVar(&o.Kubeconfig, "kubeconfig", o.Kubeconfig, "kubeconfig file (default: $KUBECONFIG, ~/.kube/config, or the pod's ServiceAccount)")
	fs.StringVar(&o.Context, "context", o.Context, "kubeconfig context to use")
}

// AddNamespaceFlag adds --namespace.
func (o *Options) AddNamespaceFlag(fs *pflag.FlagSet) {
	fs.StringVar(&o.Namespace, "namespace", o.Namespace, "watch only this namespace (default: all)")
}

// AddLeaderFlags adds --leader-elect and the flags of its Lease.
func (o *Options) AddLeaderFlags(fs *pflag.FlagSet) {
	fs.BoolVar(&o.LeaderElect, "leader-elect", o.LeaderElect, "act only while holding a Lease, so that several replicas can run")
	fs.StringVar(&o.Lease, "leader-elect-lease", o.Lease, "name of that Lease, in signpost's own namespace (default: one for each command, owner and watched namespace)")
	o.LeaseDuration = leaseDuration
	fs.Var(flagtype.AtLeast(&o.LeaseDuration, leaseDuration, "duration", time.ParseDuration), "leader-elect-lease-duration",
		"how long a standby waits for a silent leader; the leader stops after 70% of that without the API server")
}

// AddHTTPFlag adds --http-address. Its default is the field's value, else ":8080".
func (o *Options) AddHTTPFlag(fs *pflag.FlagSet) {
	fs.StringVar(&o.HTTPAddress, "http-address", cmp.Or(o.HTTPAddress, ":8080"), "where to serve /healthz, /readyz and /metrics; empty for nowhere")
}

// AddLogFlags adds --log-level and --log-format.
func (o *Options) AddLogFlags(fs *pflag.FlagSet) {
	fs.StringVar(&o.LogLevel, "log-level", cmp.Or(o.LogLevel, "info"), "least level to log: debug, info, warn or error")
	fs.StringVar(&o.LogFormat, "log-format", cmp.Or(o.LogFormat, "text"), "log format: text or json")
}

func (o *Options) clientConfig() clientcmd.ClientConfig {
	rules := clientcmd.NewDefaultClientConfigLoadingRules()
	rules.ExplicitPath = o.Kubeconfig
	return clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, &clientcmd.ConfigOverrides{CurrentContext: o.Context})
}

// RESTConfig says how to reach the cluster. It does not throttle: the API
// server's own fairness rules do that better.
func (o *Options) RESTConfig() (*rest.Config, error) {
	config := o.Config
	if config == nil {
		var err error
		if config, err = o.clientConfig().ClientConfig(); clientcmd.IsEmptyConfig(err) {
			return nil, errors.New("no cluster is configured: pass --kubeconfig, set KUBECONFIG, or run in a pod")
		} else if err != nil {
			return nil, fmt.Errorf("read the kubeconfig: %w", err)
		}
	}
	config = rest.CopyConfig(config)
	config.QPS, config.RateLimiter = -1, nil
	config.UserAgent = "signpost"
	return config, nil
}

// OwnNamespace is the namespace that this process counts as its home.
func (o *Options) OwnNamespace() string {
	if ns := strings.TrimSpace(os.Getenv("POD_NAMESPACE")); ns != "" {
		return ns
	}
	// With --kubeconfig the cluster may be another than the one that runs the pod.
	if o.Kubeconfig == "" && o.Config == nil {
		if ns, err := os.ReadFile(serviceAccountNamespaceFile); err == nil && len(ns) > 0 {
			return strings.TrimSpace(string(ns))
		}
	}
	if o.Config == nil && !o.NoCluster {
		if ns, _, err := o.clientConfig().Namespace(); err == nil && ns != "" {
			return ns
		}
	}
	return "default"
}

// OperatorSelector matches the operator's pods as the chart labels them.
const OperatorSelector = "app.kubernetes.io/name=signpost,app.kubernetes.io/component=operator"
