package cli

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/signpost-dev/signpost/internal/hook"
)

// ignoredStartFlags are shell-operator's flags that have no effect here. True marks those that take no value.
var ignoredStartFlags = map[string]bool{
	"kube-client-qps": false, "kube-client-burst": false,
	"object-patcher-kube-client-qps": false, "object-patcher-kube-client-burst": false, "object-patcher-kube-client-timeout": false,
	"jq-library-path": false, "debug-unix-socket": false, "debug-http-addr": false,
	"log-no-time": true, "debug-kubernetes-api": true,
}

// startFlags holds the flags of `signpost start`, of which some need converting to hook.Options.
type startFlags struct {
	options                     hook.Options
	http, admission, conversion hostAndPort
	server, logType             string
	failurePolicy               string
}

type hostAndPort struct{ host, port string }

func (a hostAndPort) String() string { return net.JoinHostPort(strings.Trim(a.host, "[]"), a.port) }

func startCommand() *cobra.Command {
	var flags startFlags
	cmd := &cobra.Command{
		Use:   "start",
		Short: "Run hooks with shell-operator's flags, variables and metrics",
		Long: `Runs hooks as a stand-in for shell-operator. Each flag may also be given as
shell-operator's variable. Its flags that have no effect here are accepted, and
logged once. When the binary is named shell-operator, "start" may be left out.`,
		Example: `  signpost start --hooks-dir ./hooks --log-type text`,
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := flagsFromShellOperatorVariables(cmd.Flags(), os.Getenv); err != nil {
				return err
			}
			options, err := flags.hookOptions()
			if err != nil {
				return err
			}
			log, err := options.Kube.Logger()
			if err != nil {
				return err
			}
			if ignored := ignoredFlagsInUse(cmd.Flags()); len(ignored) > 0 {
				log.Info("these settings of shell-operator have no effect in signpost", "flags", strings.Join(ignored, " "))
			}
			return hook.Run(cmd.Context(), options)
		},
	}
	flags.addTo(cmd.Flags())
	return cmd
}

func (f *startFlags) addTo(fs *pflag.FlagSet) {
	o := &f.options
	fs.StringVar(&o.Dir, "hooks-dir", "hooks", "folder that holds the hooks")
	fs.StringVar(&o.TmpDir, "tmp-dir", "/tmp/shell-operator", "folder for the files of each hook run")
	fs.StringVar(&f.http.host, "listen-address", "0.0.0.0", "address for /metrics, /metrics/hooks, /healthz and /readyz")
	fs.StringVar(&f.http.port, "listen-port", "9115", "port for the same")
	fs.StringVar(&o.MetricsPrefix, "prometheus-metrics-prefix", "shell_operator_", "start of the names of shell-operator's metrics")
	fs.StringVar(&o.ServiceNamespace, "namespace", "", "namespace of the webhooks' Services (default: the pod's)")
	fs.StringVar(&o.Kube.Kubeconfig, "kube-config", "", "kubeconfig file (default: $KUBECONFIG, ~/.kube/config, or the pod's ServiceAccount)")
	fs.StringVar(&o.Kube.Context, "kube-context", "", "kubeconfig context to use")
	fs.StringVar(&f.server, "kube-server", "", "URL of the API server, in place of the kubeconfig's")
	fs.StringVar(&o.Kube.LogLevel, "log-level", "info", "least level to log: debug, info, warn or error")
	fs.StringVar(&f.logType, "log-type", "text", "log format: json, text, or color, which is the same as text")
	fs.BoolVar(&o.JSONOutput, "log-proxy-hook-json", false, "log the msg, level and other fields of output lines that are JSON")
	fs.BoolVar(&o.KeepTmpFiles, "debug-keep-tmp-files", false, "do not delete the files of each hook run")
	fs.StringVar(&o.WebhookConfiguration, "validating-webhook-configuration-name", "shell-operator-hooks", "name of the webhook configurations, to which -hooks is added")
	fs.StringVar(&f.failurePolicy, "validating-webhook-failure-policy", "Fail", "failurePolicy of validating bindings that give none: Fail or Ignore")
	addWebhookServerFlags(fs, "validating", "validating and mutating", "9680", &o.Admission, &f.admission)
	addWebhookServerFlags(fs, "conversion", "conversion", "9681", &o.Conversion, &f.conversion)

	// shell-operator does not have these.
	o.AddLeaderFlags(fs)
	fs.DurationVar(&o.Timeout, "hook-timeout", 0, hookTimeoutUsage+" (default: no limit)")

	for name, isSwitch := range ignoredStartFlags {
		fs.String(name, "", "has no effect")
		fs.Lookup(name).Hidden = true
		if isSwitch {
			fs.Lookup(name).NoOptDefVal = "true"
		}
	}
}

func addWebhookServerFlags(fs *pflag.FlagSet, name, bindings, port string, o *hook.WebhookServerOptions, address *hostAndPort) {
	prefix := name + "-webhook-"
	o.UseCertDir("/" + name + "-certs")
	fs.StringVar(&address.host, prefix+"listen-address", "0.0.0.0", "address at which to serve "+bindings+" bindings")
	fs.StringVar(&address.port, prefix+"listen-port", port, "port at which to serve "+bindings+" bindings")
	fs.StringVar(&o.Service, prefix+"service-name", "shell-operator-"+name+"-svc", "Service whose port 443 leads to that port")
	fs.StringVar(&o.CertFile, prefix+"server-cert", o.CertFile, "file of the serving certificate")
	fs.StringVar(&o.KeyFile, prefix+"server-key", o.KeyFile, "file of its private key")
	fs.StringVar(&o.CAFile, prefix+"ca", o.CAFile, "file of its CA, which the API server is told to trust")
	fs.StringSliceVar(&o.ClientCAFiles, prefix+"client-ca", nil, "file of CAs; callers must then show a certificate from one of them")
}

func (f *startFlags) hookOptions() (o hook.Options, err error) {
	o = f.options
	o.ShellOperatorMetrics, o.WaitForKinds = true, true
	o.WebhookConfiguration += "-hooks"
	o.Kube.HTTPAddress, o.Admission.Address, o.Conversion.Address = f.http.String(), f.admission.String(), f.conversion.String()
	switch strings.ToLower(f.logType) {
	case "json":
		o.Kube.LogFormat = "json"
	case "text", "color":
	default:
		return o, fmt.Errorf("--log-type %q: use json, text or color", f.logType)
	}
	switch strings.ToLower(o.Kube.LogLevel) {
	case "trace":
		o.Kube.LogLevel = "debug"
	case "fatal":
		o.Kube.LogLevel = "error"
	}
	o.IgnoreValidatingFailures = strings.EqualFold(f.failurePolicy, "Ignore")
	if !o.IgnoreValidatingFailures && !strings.EqualFold(f.failurePolicy, "Fail") {
		return o, fmt.Errorf("--validating-webhook-failure-policy %q: use Fail or Ignore", f.failurePolicy)
	}
	if o.Timeout < 0 {
		return o, fmt.Errorf("--hook-timeout %s: must not be negative", o.Timeout)
	}
	if f.server != "" {
		rules := clientcmd.NewDefaultClientConfigLoadingRules()
		rules.ExplicitPath = o.Kube.Kubeconfig
		overrides := &clientcmd.ConfigOverrides{CurrentContext: o.Kube.Context, ClusterInfo: clientcmdapi.Cluster{Server: f.server}}
		if o.Kube.Config, err = clientcmd.NewNonInteractiveDeferredLoadingClientConfig(rules, overrides).ClientConfig(); err != nil {
			return o, fmt.Errorf("--kube-server: %w", err)
		}
	}
	return o, nil
}

// shellOperatorVariable is the variable that shell-operator reads for a flag, or empty if it lacks the flag.
func shellOperatorVariable(flag string) string {
	name := strings.ToUpper(strings.ReplaceAll(flag, "-", "_"))
	switch flag {
	case "hooks-dir", "tmp-dir", "listen-address", "listen-port", "prometheus-metrics-prefix", "namespace":
		return "SHELL_OPERATOR_" + name
	case "debug-http-addr":
		return "DEBUG_HTTP_SERVER_ADDR"
	case "help", "hook-timeout", "leader-elect", "leader-elect-lease", "leader-elect-lease-duration":
		return ""
	}
	return name
}

// flagsFromShellOperatorVariables gives each flag that is not yet set the value of shell-operator's variable.
func flagsFromShellOperatorVariables(fs *pflag.FlagSet, getenv func(string) string) (err error) {
	fs.VisitAll(func(f *pflag.Flag) {
		variable := shellOperatorVariable(f.Name)
		value := strings.TrimSpace(getenv(variable))
		if f.Changed || value == "" || err != nil {
			return
		}
		if f.Value.Type() == "bool" {
			value = strings.NewReplacer("yes", "true", "no", "false").Replace(strings.ToLower(value))
		}
		if bad := fs.Set(f.Name, value); bad != nil {
			err = fmt.Errorf("%s: %w", variable, bad)
		}
	})
	return err
}

func ignoredFlagsInUse(fs *pflag.FlagSet) (names []string) {
	for name := range ignoredStartFlags {
		if fs.Changed(name) {
			names = append(names, "--"+name)
		}
	}
	slices.Sort(names)
	return names
}

// invokedAsShellOperator says that the binary has shell-operator's name, as in the hooks image, and was given no command.
func invokedAsShellOperator(root *cobra.Command, argv []string) bool {
	args := argv[1:]
	if filepath.Base(argv[0]) != "shell-operator" || startsWithCommand(args) {
		return false
	}
	cmd, _, err := root.Find(args)
	return err != nil || cmd == root
}
