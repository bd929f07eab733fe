package descriptor

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signpost-dev/signpost/internal/api/dnsprovider"
	"github.com/signpost-dev/signpost/internal/base/flagtype"
	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/provider/webhook"
)

// Variables that hold credentials. They have no flag, because arguments show in process lists.
const (
	EnvTSIGSecret      = "SIGNPOST_RFC2136_TSIG_SECRET"
	EnvPowerDNSKey     = "SIGNPOST_POWERDNS_API_KEY"
	EnvDynDNS2Password = "SIGNPOST_DYNDNS2_PASSWORD"
)

const typeNames = "cloudflare, rfc2136, builtin, route53, powerdns, webhook or dyndns2"

// Flags describe the provider called default. The zero value describes none,
// unless the variables hold Cloudflare credentials.
type Flags struct {
	provider, defaultTarget string
	zones, allow            []string
	private                 bool

	cloudflareTokenFile string

	rfc2136Servers []string
	tsig           dnsprovider.TSIG
	tsigFile       string

	builtin dnsprovider.Builtin

	route53 dnsprovider.Route53

	powerdns                        dnsprovider.PowerDNS
	powerdnsKeyFile, powerdnsCAFile string

	webhook        dnsprovider.Webhook
	webhookTimeout time.Duration

	dyndns2             dnsprovider.DynDNS2
	dyndns2PasswordFile string

	set *pflag.FlagSet
}

// AddFlags adds --provider and the flags that go with it.
func (f *Flags) AddFlags(to *pflag.FlagSet) {
	fs := pflag.NewFlagSet("provider", pflag.ContinueOnError)
	fs.SortFlags = false
	fs.StringVar(&f.provider, "provider", "", "backend of the provider called default: "+typeNames+" (default: cloudflare if CF_API_TOKEN or CF_API_KEY is set, else none)")
	fs.Var(flagtype.List(&f.zones, flagtype.Text), "zone", "zone that this provider may write; repeatable (default: all zones of the account)")
	fs.StringArrayVar(&f.allow, "allow", nil, "NAMESPACE=PATTERN that may be claimed at this provider, such as team-a=*.a.example.com; repeatable; all else is then refused")
	fs.StringVar(&f.defaultTarget, "default-target", string(dnsprovider.TargetObject), "where a name points at this provider unless its object says: object or public-ip")
	fs.BoolVar(&f.private, "private", false, "the internet does not see this provider, so ACME challenges never go there")

	fs.StringVar(&f.cloudflareTokenFile, "cloudflare-api-token-file", "", "file with the Cloudflare API token, in place of CF_API_TOKEN")

	fs.Var(flagtype.List(&f.rfc2136Servers, flagtype.Text), "rfc2136-server", "HOST:PORT of the primary server; repeat it for servers to fall back on")
	fs.StringVar(&f.tsig.KeyName, "rfc2136-tsig-key", "", "name of the TSIG key, whose secret is in "+EnvTSIGSecret)
	fs.StringVar(&f.tsig.Algorithm, "rfc2136-tsig-algorithm", "hmac-sha256", "algorithm of the TSIG key")
	fs.StringVar(&f.tsigFile, "rfc2136-tsig-secret-file", "", "file with the TSIG secret, in place of "+EnvTSIGSecret)

	fs.StringVar(&f.builtin.Address, "builtin-address", defaultBuiltinAddress, "HOST:PORT where the built-in DNS server listens, UDP and TCP")
	fs.Var(flagtype.List(&f.builtin.NameServers, flagtype.Text), "builtin-nameserver", "host in the NS set of the built-in server's zones; repeatable (default: ns.ZONE)")

	fs.Var(flagtype.List(&f.route53.ZoneIDs, flagtype.Text), "route53-zone-id", "id of a hosted zone to use; repeatable (default: all)")
	fs.StringVar(&f.route53.ZoneType, "route53-zone-type", "", "use only public or only private hosted zones (default: both)")
	fs.StringVar(&f.route53.Role, "route53-role", "", "ARN of an AWS role to assume")
	fs.StringVar(&f.route53.ExternalID, "route53-external-id", "", "external id that the role demands")
	fs.BoolVar(&f.route53.PreferCNAME, "route53-prefer-cname", false, "write a CNAME, not an alias, for a load balancer's host name")

	fs.StringVar((*string)(&f.powerdns.URL), "powerdns-url", "", "URL of the PowerDNS API, whose key is in "+EnvPowerDNSKey)
	fs.StringVar(&f.powerdns.ServerID, "powerdns-server-id", "localhost", "server id in the PowerDNS API")
	fs.StringVar(&f.powerdnsKeyFile, "powerdns-api-key-file", "", "file with the PowerDNS API key, in place of "+EnvPowerDNSKey)
	fs.StringVar(&f.powerdnsCAFile, "powerdns-ca-file", "", "file with the PEM certificates to trust for an https URL (default: the system's)")

	fs.StringVar((*string)(&f.webhook.URL), "webhook-url", webhook.DefaultURL, "URL of an external-dns webhook provider")
	fs.BoolVar(&f.webhook.NoTXT, "webhook-no-txt", false, "the webhook's backend holds no TXT records, and so no ownership marks")
	fs.DurationVar(&f.webhookTimeout, "webhook-timeout", webhook.DefaultTimeout, "time-out of each request to the webhook; 1m at most")

	fs.StringVar((*string)(&f.dyndns2.URL), "dyndns2-url", "", "URL of the dynamic DNS service, whose password is in "+EnvDynDNS2Password)
	fs.Var(flagtype.List(&f.dyndns2.Hostnames, flagtype.Text), "dyndns2-hostname", "name that may be updated there; repeatable")
	fs.StringVar(&f.dyndns2.Username, "dyndns2-username", "", "user name at the dynamic DNS service")
	fs.StringVar(&f.dyndns2PasswordFile, "dyndns2-password-file", "", "file with the password, in place of "+EnvDynDNS2Password)
	fs.StringVar(&f.dyndns2.IPv6Parameter, "dyndns2-ipv6-parameter", "", "query parameter for the IPv6 address, such as myipv6 (default: both addresses in myip)")
	f.set = fs
	to.AddFlagSet(fs)
}

// Config reads the flags and variables. It is nil if they describe no provider.
func (f *Flags) Config(getenv func(string) string) (*Config, error) {
	c := &Config{Name: DefaultName, Spec: dnsprovider.Spec{
		Zones:         f.zones,
		DefaultTarget: dnsprovider.Target(strings.ToLower(strings.TrimSpace(f.defaultTarget))),
		Private:       f.private,
	}}
	var err error
	if c.Spec.Allow, err = parseAllow(f.allow); err != nil {
		return nil, err
	}
	if err := f.fill(c, getenv); err != nil || len(c.Spec.Types()) == 0 {
		return nil, err
	}
	return c, nil
}

func (f *Flags) fill(c *Config, getenv func(string) string) error {
	from := func(variable, file string) Credential { return Credential{secret.New(getenv(variable)), file} }
	switch name := strings.ToLower(strings.TrimSpace(f.provider)); name {
	case "":
		return c.SetCloudflare(getenv, f.cloudflareTokenFile)
	case "none":
	case "cloudflare":
		if err := c.SetCloudflare(getenv, f.cloudflareTokenFile); err != nil || c.Spec.Cloudflare != nil {
			return err
		}
		return errors.New("--provider=cloudflare needs CF_API_TOKEN, or CF_API_KEY with CF_API_EMAIL")
	case "rfc2136":
		return f.fillRFC2136(c, from(EnvTSIGSecret, f.tsigFile))
	case "builtin":
		c.Spec.Builtin = f.builtin.DeepCopy()
		return need(name, "--zone", len(c.Spec.Zones) > 0)
	case "route53":
		c.Spec.Route53 = f.route53.DeepCopy()
	case "powerdns":
		return f.fillPowerDNS(c, from(EnvPowerDNSKey, f.powerdnsKeyFile))
	case "webhook":
		c.Spec.Webhook = f.webhook.DeepCopy()
		c.Spec.Webhook.Timeout = &metav1.Duration{Duration: f.webhookTimeout}
	case "dyndns2":
		return f.fillDynDNS2(c, from(EnvDynDNS2Password, f.dyndns2PasswordFile))
	default:
		return fmt.Errorf("--provider=%s is not one of %s", f.provider, typeNames)
	}
	return nil
}

func need(provider, what string, given bool) error {
	if given {
		return nil
	}
	return fmt.Errorf("--provider=%s needs %s", provider, what)
}

func (f *Flags) fillRFC2136(c *Config, key Credential) error {
	servers, signed := f.rfc2136Servers, strings.TrimSpace(f.tsig.KeyName) != ""
	if err := cmp.Or(
		need("rfc2136", "--rfc2136-server", len(servers) > 0),
		need("rfc2136", "--zone", len(c.Spec.Zones) > 0),
		need("rfc2136", "the secret of --rfc2136-tsig-key, in "+EnvTSIGSecret+" or --rfc2136-tsig-secret-file", !signed || key.Given()),
		need("rfc2136", "--rfc2136-tsig-key to go with the TSIG secret", signed || !key.Given()),
	); err != nil {
		return err
	}
	c.Spec.RFC2136 = &dnsprovider.RFC2136{Server: servers[0], FallbackServers: servers[1:]}
	if signed {
		c.Spec.RFC2136.TSIG = &dnsprovider.TSIG{KeyName: f.tsig.KeyName, Algorithm: f.tsig.Algorithm, SecretRef: *c.Hold("tsig-secret", key)}
	}
	return nil
}

func (f *Flags) fillPowerDNS(c *Config, key Credential) error {
	if err := cmp.Or(
		need("powerdns", "--powerdns-url", f.powerdns.URL != ""),
		need("powerdns", EnvPowerDNSKey+" or --powerdns-api-key-file", key.Given()),
	); err != nil {
		return err
	}
	c.Spec.PowerDNS = f.powerdns.DeepCopy()
	c.Spec.PowerDNS.APIKeySecretRef = *c.Hold("api-key", key)
	if ca := c.Hold("ca.crt", Credential{File: f.powerdnsCAFile}); ca != nil {
		c.Spec.PowerDNS.TLS = &dnsprovider.TLS{CASecretRef: ca}
	}
	return nil
}

func (f *Flags) fillDynDNS2(c *Config, password Credential) error {
	if err := cmp.Or(
		need("dyndns2", "--dyndns2-url", f.dyndns2.URL != ""),
		need("dyndns2", "--dyndns2-hostname", len(f.dyndns2.Hostnames) > 0),
		need("dyndns2", EnvDynDNS2Password+" or --dyndns2-password-file", password.Given()),
	); err != nil {
		return err
	}
	c.Spec.DynDNS2 = f.dyndns2.DeepCopy()
	c.Spec.DynDNS2.PasswordSecretRef = *c.Hold("password", password)
	return nil
}

// SetCloudflare makes c a Cloudflare account if the variables or tokenFile give
// credentials, and otherwise leaves it alone. A token wins over a global key.
func (c *Config) SetCloudflare(getenv func(string) string, tokenFile string) error {
	get := func(variable string) string { return strings.TrimSpace(getenv(variable)) }
	from := func(value string) Credential {
		if path, ok := strings.CutPrefix(value, "file:"); ok {
			return Credential{File: path}
		}
		return Credential{Value: secret.New(value)}
	}
	account := &dnsprovider.Cloudflare{ZoneIDs: flagtype.Split(get("CF_ZONE_ID")), URL: dnsprovider.URL(get("CLOUDFLARE_BASE_URL"))}
	token, key := from(get("CF_API_TOKEN")), from(cmp.Or(get("CF_API_KEY"), get("CF_AUTH_TOKEN")))
	token.File = cmp.Or(tokenFile, token.File)
	switch email := cmp.Or(get("CF_API_EMAIL"), get("CF_AUTH_EMAIL")); {
	case token.Given():
		account.APITokenSecretRef = c.Hold("api-token", token)
	case !key.Given():
		return nil
	case email == "":
		return errors.New("a global key in CF_API_KEY or CF_AUTH_TOKEN needs CF_API_EMAIL or CF_AUTH_EMAIL; an API token goes in CF_API_TOKEN")
	default:
		account.APIKeySecretRef, account.Email = c.Hold("api-key", key), email
	}
	c.Spec.Cloudflare = account
	return nil
}

// Ignored lists the flags that were changed and mean nothing for the providers in use.
func (f *Flags) Ignored(inUse []*Config) []string {
	if f.set == nil {
		return nil
	}
	var ignored []string
	f.set.VisitAll(func(flag *pflag.Flag) {
		if !flag.Changed || flag.Name == "provider" || flag.Value.String() == flag.DefValue {
			return
		}
		backend, _, specific := strings.Cut(flag.Name, "-")
		general := !specific || flag.Name == "default-target"
		if !slices.ContainsFunc(inUse, func(c *Config) bool { return general || slices.Contains(c.Spec.Types(), backend) }) {
			ignored = append(ignored, "--"+flag.Name)
		}
	})
	return ignored
}

// parseAllow reads NAMESPACE=PATTERN items. A pattern alone belongs to the namespace before it.
func parseAllow(values []string) ([]dnsprovider.AllowRule, error) {
	var rules []dnsprovider.AllowRule
	for _, value := range values {
		items := flagtype.Split(value)
		for i, item := range items {
			switch namespace, pattern, starts := strings.Cut(item, "="); {
			case starts && namespace != "" && pattern != "":
				rules = append(rules, dnsprovider.AllowRule{Namespaces: []string{namespace}, Names: []string{pattern}})
			case !starts && i > 0:
				last := &rules[len(rules)-1]
				last.Names = append(last.Names, item)
			default:
				return nil, fmt.Errorf("--allow=%s is not of the form NAMESPACE=PATTERN, such as team-a=*.a.example.com", value)
			}
		}
	}
	return rules, nil
}
