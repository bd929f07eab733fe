package hook

import (
	"path/filepath"
	"time"

	"github.com/spf13/pflag"

	"github.com/signpost-dev/signpost/internal/kube"
)

// Options configures Run.
type Options struct {
	Kube   kube.Options
	Dir    string
	TmpDir string
	// Timeout limits each run; zero means no limit.
	Timeout time.Duration
	// WaitForKinds waits for a kind that the cluster does not serve yet. Otherwise such a kind stops the process.
	WaitForKinds bool

	// Admission serves the validating and mutating bindings, and Conversion the others.
	// If the two have the same address, Admission serves all.
	Admission, Conversion WebhookServerOptions
	// WebhookConfiguration names the ValidatingWebhookConfiguration and the MutatingWebhookConfiguration.
	WebhookConfiguration string
	// ServiceNamespace is where the webhooks' Services are; empty means the process's own namespace.
	ServiceNamespace string
	// IgnoreValidatingFailures makes Ignore the default failurePolicy of validating bindings.
	IgnoreValidatingFailures bool

	// ShellOperatorMetrics also serves shell-operator's metrics, with names that start with MetricsPrefix.
	ShellOperatorMetrics bool
	MetricsPrefix        string
	// JSONOutput logs the fields of output lines that are JSON objects.
	JSONOutput bool
	// KeepTmpFiles leaves the files of each run in place.
	KeepTmpFiles bool
}

// WebhookServerOptions configures one HTTPS server, which starts only if a hook needs it.
type WebhookServerOptions struct {
	Address string
	// Service leads from its port 443 to Address.
	Service                   string
	CertFile, KeyFile, CAFile string
	// ClientCAFiles, if any, hold the CAs of which one must have signed the caller's certificate.
	ClientCAFiles []string
}

// UseCertDir sets the three files to those of a TLS Secret that is mounted at dir.
func (o *WebhookServerOptions) UseCertDir(dir string) {
	o.CertFile, o.KeyFile, o.CAFile = filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key"), filepath.Join(dir, "ca.crt")
}

// AddLeaderFlags adds the flags for running several replicas.
func (o *Options) AddLeaderFlags(fs *pflag.FlagSet) {
	o.Kube.DefaultLease = "signpost-hooks"
	o.Kube.AddLeaderFlags(fs)
}
