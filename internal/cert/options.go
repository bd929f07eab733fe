package cert

import (
	"cmp"
	"fmt"
	"time"

	"github.com/spf13/pflag"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/flagtype"
	"github.com/signpost-dev/signpost/internal/cert/http01"
	"github.com/signpost-dev/signpost/internal/dns/lookup"
)

const (
	defaultCheckTimeout  = 2 * time.Minute
	defaultRotationDelay = time.Hour
)

// Options are the settings for certificates. Flags that cert-manager has keep its names.
type Options struct {
	ClusterNamespace string
	Nameservers      []string
	NameserversOnly  bool
	CheckTimeout     time.Duration
	// Pause is nil where each provider's own is used.
	Pause           *time.Duration
	RotationDelay   time.Duration
	HTTP01Address   string
	DefaultIssuer   certmanager.IssuerRef
	OwnSecrets      bool
	InjectCAs       bool
	Requests        string
	ApproveRequests bool
	CopyFrom        []string
}

// AddFlags adds the flags.
func (o *Options) AddFlags(fs *pflag.FlagSet) {
	fs.StringVar(&o.ClusterNamespace, "cluster-resource-namespace", "",
		"namespace of the Secrets that ClusterIssuers name (default: the one of cert-manager and signpost's own that holds them; at first, cert-manager if that exists)")
	fs.StringSliceVar(&o.Nameservers, "dns01-recursive-nameservers", nil, "resolvers (HOST:PORT, or the URL of DNS over HTTPS) that challenges are checked through (default: the system's)")
	fs.BoolVar(&o.NameserversOnly, "dns01-recursive-nameservers-only", false, "check DNS-01 challenges at those resolvers, and not at the authoritative servers")
	fs.DurationVar(&o.CheckTimeout, "challenge-check-timeout", defaultCheckTimeout, "how long to wait to see a challenge before asking the CA to validate it anyway; an HTTP-01 route that is not served yet gets eight times as long")
	fs.Func("dns01-propagation-pause", "a `duration` to wait after a DNS-01 record is seen, for the provider's other servers (default: by provider, such as 10s for Cloudflare)",
		func(text string) error {
			pause, err := flagtype.Duration(text)
			o.Pause = &pause
			return err
		})
	fs.DurationVar(&o.RotationDelay, "ca-rotation-delay", defaultRotationDelay,
		"how long pods get to read a changed Secret, before each further step in replacing a private CA's root")
	fs.StringVar(&o.HTTP01Address, "http01-address", http01.Auto,
		"where to answer HTTP-01 challenges: HOST:PORT, empty for nowhere, or auto for port 8089 (any if that is taken) on the host of --http-address")
	fs.StringVar(&o.DefaultIssuer.Name, "default-issuer-name", "", "issuer for an Ingress that has kubernetes.io/tls-acme and names none")
	fs.StringVar(&o.DefaultIssuer.Kind, "default-issuer-kind", certmanager.KindIssuer, "kind of the default issuer: Issuer or ClusterIssuer")
	fs.StringVar(&o.DefaultIssuer.Group, "default-issuer-group", certmanager.Group, "API group of the default issuer")
	fs.BoolVar(&o.OwnSecrets, "enable-certificate-owner-ref", false, "delete a certificate's Secret when its Certificate is deleted")
	fs.BoolVar(&o.InjectCAs, "ca-injection", true, "put CAs into the webhook configurations, CRDs and APIServices that ask for them")
	fs.StringVar(&o.Requests, "certificate-requests", requestsExternal, "which Certificates go through a CertificateRequest: external (those of external issuers) or all")
	fs.BoolVar(&o.ApproveRequests, "approve-requests", true, "approve each CertificateRequest whose signer RBAC lets signpost approve for; turn it off for another approver")
	fs.StringSliceVar(&o.CopyFrom, "copy-from", nil, "a namespace whose Certificates may ask for copies of their Secret with signpost.dev/copy-to (repeatable)")
}

// Resolver is the resolvers that the flags name.
func (o *Options) Resolver() (lookup.Resolver, error) {
	servers, err := lookup.ParseServers(o.Nameservers)
	if err != nil {
		err = fmt.Errorf("--dns01-recursive-nameservers: %w", err)
	}
	return lookup.Resolver{Servers: servers, Only: o.NameserversOnly}, err
}

func (o *Options) checkTimeout() time.Duration { return cmp.Or(o.CheckTimeout, defaultCheckTimeout) }
