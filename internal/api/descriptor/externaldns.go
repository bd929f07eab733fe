package descriptor

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/signpost-dev/signpost/internal/api/dnsprovider"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// externalDNS is how signpost external-dns describes one kind of provider.
type externalDNS struct {
	// names are its values of --provider there.
	names []string
	// zoneIDs says that it honours --zone-id-filter.
	zoneIDs bool
	// flags declares its flags, and returns the function that reads them.
	flags func(ExternalDNSFlags) readExternalDNS
}

type readExternalDNS func(*Config, ExternalDNSInput) (ExternalDNSBehaviour, error)

// ExternalDNSFlags declares flags of signpost external-dns. A variable keeps its value unless its flag is given.
type ExternalDNSFlags interface {
	Text(name string, to *string)
	List(name string, to *[]string)
	Switch(name string, to *bool)
	Duration(name string, to *time.Duration)
}

// ExternalDNSInput is what external-dns's general flags and variables say about its provider.
type ExternalDNSInput struct {
	// Provider is the value of --provider.
	Provider string
	// Domains are those of --domain-filter.
	Domains []record.Name
	// Types are the managed record types.
	Types                     []record.Type
	ZoneIDs                   []string
	CAFile, CertFile, KeyFile string
	Getenv                    func(string) string
	// ReadFile reads a file of settings.
	ReadFile func(path string) (string, error)
}

// ExternalDNSBehaviour is how external-dns treats a provider, beyond what a spec can say.
type ExternalDNSBehaviour struct {
	// DefaultTTL is for new records whose object names none.
	DefaultTTL record.Opt[uint32]
	// Proxied and Comment are for records whose object does not mention them.
	Proxied record.Opt[bool]
	Comment record.Opt[string]
	// FilterZones applies the domain filter to the zones' own names. With
	// MatchParent, a zone above a filtered domain is kept too.
	FilterZones, MatchParent bool
	// KeepZone, if set, narrows the zones further.
	KeepZone func(provider.Info) bool
	// NoDeletions, if set, is the warning that says why nothing is deleted.
	NoDeletions string
	// Lost lists the given flags that a DNSProvider cannot express.
	Lost []string
	// ForRun, if set, changes the spec into the one that does the same under signpost run.
	ForRun func(*dnsprovider.Spec)
}

// hostedTTL is external-dns's default at most hosted services.
const hostedTTL = 300

// ExternalDNS reads the provider flags of signpost external-dns.
type ExternalDNS struct {
	// Names are the values of --provider, sorted.
	Names   []string
	readers map[string]readExternalDNS
	zoneIDs []string // the names that honour --zone-id-filter
}

// NewExternalDNS declares the flags of every provider that external-dns has too.
func NewExternalDNS(flags ExternalDNSFlags) *ExternalDNS {
	e := &ExternalDNS{readers: map[string]readExternalDNS{}}
	for _, d := range All() {
		if d.externalDNS == nil {
			continue
		}
		read := d.externalDNS.flags(flags)
		for _, name := range d.externalDNS.names {
			e.Names, e.readers[name] = append(e.Names, name), read
			if d.externalDNS.zoneIDs {
				e.zoneIDs = append(e.zoneIDs, name)
			}
		}
	}
	slices.Sort(e.Names)
	return e
}

// Read sets c's backend to the provider that in names.
func (e *ExternalDNS) Read(c *Config, in ExternalDNSInput) (ExternalDNSBehaviour, error) {
	read, known := e.readers[in.Provider]
	switch {
	case !known:
		return ExternalDNSBehaviour{}, errors.New("--provider is required")
	case len(in.ZoneIDs) > 0 && !slices.Contains(e.zoneIDs, in.Provider):
		return ExternalDNSBehaviour{}, fmt.Errorf("--zone-id-filter: only %s have zone ids; use --domain-filter", strings.Join(e.zoneIDs, ", "))
	}
	behaviour, err := read(c, in)
	return behaviour, forProvider(in.Provider, err)
}

// tls is what --tls-ca and the client certificate's flags say.
func (in ExternalDNSInput) tls(c *Config, skipVerify bool) *dnsprovider.TLS {
	add := func(key, file string) *dnsprovider.SecretRef { return c.AddCredential(key, Credential{File: file}) }
	return &dnsprovider.TLS{
		CASecretRef: add("ca.crt", in.CAFile), CertSecretRef: add("tls.crt", in.CertFile), KeySecretRef: add("tls.key", in.KeyFile),
		InsecureSkipVerify: skipVerify,
	}
}

// keepsID reports whether id ends in one of the zone id filters, if there are any.
func (in ExternalDNSInput) keepsID(id string) bool {
	return len(in.ZoneIDs) == 0 || slices.ContainsFunc(in.ZoneIDs, func(filter string) bool { return strings.HasSuffix(id, filter) })
}
