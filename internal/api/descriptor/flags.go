package descriptor

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/pflag"
	"sigs.k8s.io/yaml"

	"github.com/signpost-dev/signpost/internal/api/dnsprovider"
	"github.com/signpost-dev/signpost/internal/base/flagtype"
	"github.com/signpost-dev/signpost/internal/base/secret"
)

// Flags describe the provider called default. The zero value describes none,
// unless the variables hold Cloudflare credentials.
type Flags struct {
	provider, defaultTarget string
	zones, allow, selectors []string
	private                 bool

	// readers is by the name of the kind of provider.
	readers map[string]readFlags
	set     *pflag.FlagSet
}

// readFlags sets c's backend from one kind of provider's flags and variables.
type readFlags func(c *Config, getenv func(string) string) error

// missing is the error for a flag or variable that the chosen provider cannot do without.
type missing string

func (m missing) Error() string { return "needs " + string(m) }

func need(what string, given bool) error {
	if given {
		return nil
	}
	return missing(what)
}

// forProvider completes the message of a missing flag.
func forProvider(name string, err error) error {
	if _, ok := errors.AsType[missing](err); ok {
		return fmt.Errorf("--provider=%s %w", name, err)
	}
	return err
}

// credentialFlag is a credential that comes from a variable or a file. It has no
// flag for its value, because arguments show in process lists.
type credentialFlag struct{ variable, flag, file string }

func newCredentialFlag(fs *pflag.FlagSet, flag, variable, what string) *credentialFlag {
	c := &credentialFlag{variable: variable, flag: flag}
	fs.StringVar(&c.file, flag, "", "file with "+what+", in place of "+variable)
	return c
}

func (c *credentialFlag) read(getenv func(string) string) Credential {
	return Credential{Value: secret.New(getenv(c.variable)), File: c.file}
}

func (c *credentialFlag) String() string { return c.variable + " or --" + c.flag }

// AddFlags adds --provider and the flags that go with it.
func (f *Flags) AddFlags(to *pflag.FlagSet) {
	fs := pflag.NewFlagSet("provider", pflag.ContinueOnError)
	fs.SortFlags = false
	fs.StringVar(&f.provider, "provider", "", "backend of the provider called default: "+names()+" (default: cloudflare if CF_API_TOKEN or CF_API_KEY is set, else none)")
	fs.Var(flagtype.List(&f.zones, flagtype.Text), "zone", "zone that this provider may write; repeatable (default: all zones of the account)")
	fs.StringArrayVar(&f.allow, "allow", nil, "NAMESPACE=PATTERN that may be claimed at this provider, such as team-a=*.a.example.com, or a rule as in a DNSProvider, such as {namespaces: [mail], names: [example.com], types: [MX]}; repeatable; all else is then refused")
	fs.StringVar(&f.defaultTarget, "default-target", string(dnsprovider.TargetObject), "where a name points at this provider unless its object says: object, public-ip, addresses, one host name, or service:NAMESPACE/NAME")
	fs.StringArrayVar(&f.selectors, "select", nil, "objects whose names go to this provider, as in a DNSProvider, such as {gateways: [network/external]}; repeatable (default: every object)")
	fs.BoolVar(&f.private, "private", false, "the internet does not see this provider, so ACME challenges never go there")

	f.readers = map[string]readFlags{}
	for _, d := range All() {
		f.readers[d.Name] = d.flags(fs)
	}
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
	for _, text := range f.selectors {
		var selector dnsprovider.Selector
		if err := parseEntry("select", text, &selector); err != nil {
			return nil, err
		}
		c.Spec.Select = append(c.Spec.Select, selector)
	}
	if err := f.fill(c, getenv); err != nil || len(c.Spec.Types()) == 0 {
		return nil, err
	}
	return c, nil
}

func (f *Flags) fill(c *Config, getenv func(string) string) error {
	if f.set == nil {
		// A command without these flags still reads the variables.
		f.AddFlags(pflag.NewFlagSet("unused", pflag.ContinueOnError))
	}
	name := strings.ToLower(strings.TrimSpace(f.provider))
	switch read, known := f.readers[name]; {
	case known:
		return forProvider(name, read(c, getenv))
	case name == "none":
		return nil
	case name != "":
		return fmt.Errorf("--provider=%s is not one of %s", f.provider, names())
	}
	// Without --provider, Cloudflare is used if its credentials are there.
	if err := f.readers["cloudflare"](c, getenv); !errors.Is(err, errNoCloudflareCredentials) {
		return err
	}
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

// parseEntry reads a flag's value as the YAML of one entry in a DNSProvider's list.
// It is strict, since a misspelt field would widen what the entry takes.
func parseEntry[T any](flag, text string, entry *T) error {
	if !strings.HasPrefix(strings.TrimSpace(text), "{") {
		return fmt.Errorf("--%s=%s is not of the form {FIELD: VALUE, …}", flag, text)
	}
	if err := yaml.UnmarshalStrict([]byte(text), entry); err != nil {
		return fmt.Errorf("--%s=%s: %w", flag, text, err)
	}
	return nil
}

// parseAllow reads whole rules, and NAMESPACE=PATTERN items. A pattern alone belongs to the namespace before it.
func parseAllow(values []string) ([]dnsprovider.AllowRule, error) {
	var rules []dnsprovider.AllowRule
	for _, value := range values {
		if strings.HasPrefix(strings.TrimSpace(value), "{") {
			var rule dnsprovider.AllowRule
			if err := parseEntry("allow", value, &rule); err != nil {
				return nil, err
			}
			rules = append(rules, rule)
			continue
		}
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
