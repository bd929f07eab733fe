package descriptor

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/api/dnsprovider"
	"github.com/signpost-dev/signpost/internal/base/flagtype"
	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/rfc2136"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// EnvTSIGSecret holds the secret of the TSIG key that flags name.
const EnvTSIGSecret = "SIGNPOST_RFC2136_TSIG_SECRET"

func rfc2136Row() Descriptor {
	return Descriptor{
		Name: "rfc2136", For: "Servers that take DNS UPDATE", TestedAgainst: "BIND and Knot",
		Caps: rfc2136.Caps, build: buildRFC2136, flags: rfc2136Flags,
		externalDNS: &externalDNS{names: []string{"rfc2136"}, flags: rfc2136ExternalDNS},
		solver:      &solver{"rfc2136", func(s *certmanager.DNS01) bool { return s.RFC2136 != nil }, rfc2136Solver},
	}
}

func buildRFC2136(in buildInput) (provider.Provider, error) {
	r := in.spec.RFC2136
	tlsConfig, err := in.tls(r.TLS)
	if err != nil {
		return nil, err
	}
	config := rfc2136.Config{Server: r.Server, Fallbacks: r.FallbackServers, Zones: in.zones, TLS: tlsConfig}
	if key := r.TSIG; key != nil {
		config.KeyName, config.Algorithm, config.Secret = key.KeyName, key.Algorithm, in.secret(&key.SecretRef)
	}
	if r.MinTTL != nil {
		config.MinTTL = record.Some(uint32(max(*r.MinTTL, 0)))
	}
	return rfc2136.New(config)
}

func rfc2136Flags(fs *pflag.FlagSet) readFlags {
	var servers []string
	fs.Var(flagtype.List(&servers, flagtype.Text), "rfc2136-server", "HOST:PORT of the primary server; repeat it for servers to fall back on")
	keyName := fs.String("rfc2136-tsig-key", "", "name of the TSIG key, whose secret is in "+EnvTSIGSecret)
	algorithm := fs.String("rfc2136-tsig-algorithm", "hmac-sha256", "algorithm of the TSIG key")
	keySecret := newCredentialFlag(fs, "rfc2136-tsig-secret-file", EnvTSIGSecret, "the TSIG secret")
	return func(c *Config, getenv func(string) string) error {
		key, signed := keySecret.read(getenv), strings.TrimSpace(*keyName) != ""
		if err := cmp.Or(
			need("--rfc2136-server", len(servers) > 0),
			need("--zone", len(c.Spec.Zones) > 0),
			need("the secret of --rfc2136-tsig-key, in "+keySecret.String(), !signed || key.Given()),
			need("--rfc2136-tsig-key to go with the TSIG secret", signed || !key.Given()),
		); err != nil {
			return err
		}
		c.Spec.RFC2136 = &dnsprovider.RFC2136{Server: servers[0], FallbackServers: servers[1:]}
		if signed {
			c.Spec.RFC2136.TSIG = &dnsprovider.TSIG{KeyName: *keyName, Algorithm: *algorithm, SecretRef: *c.AddCredential("tsig-secret", key)}
		}
		return nil
	}
}

func rfc2136ExternalDNS(flags ExternalDNSFlags) readExternalDNS {
	var (
		hosts, zones                           []string
		port, keySecret                        string
		key                                    dnsprovider.TSIG
		minTTL                                 time.Duration
		unsigned, transfer, useTLS, skipVerify bool
	)
	flags.List("rfc2136-host", &hosts)
	flags.Text("rfc2136-port", &port)
	flags.List("rfc2136-zone", &zones)
	flags.Text("rfc2136-tsig-keyname", &key.KeyName)
	flags.Text("rfc2136-tsig-secret", &keySecret)
	flags.Text("rfc2136-tsig-secret-alg", &key.Algorithm)
	flags.Switch("rfc2136-insecure", &unsigned)
	flags.Switch("rfc2136-tsig-axfr", &transfer)
	flags.Switch("rfc2136-axfr", &transfer)
	flags.Duration("rfc2136-min-ttl", &minTTL)
	flags.Switch("rfc2136-use-tls", &useTLS)
	flags.Switch("rfc2136-skip-tls-verify", &skipVerify)
	return func(c *Config, in ExternalDNSInput) (b ExternalDNSBehaviour, err error) {
		servers, badServer := withPort(hosts, port)
		zoneNames, badZone := ParseNames("--rfc2136-zone", zones)
		if err := cmp.Or(badServer, badZone,
			need("--rfc2136-host", len(hosts) > 0),
			need("--rfc2136-zone", len(zoneNames) > 0),
			need("--rfc2136-tsig-keyname and --rfc2136-tsig-secret, or --rfc2136-insecure", unsigned || key.KeyName != "" && keySecret != ""),
		); err != nil {
			return b, err
		}
		for _, zone := range zoneNames {
			c.Spec.Zones = append(c.Spec.Zones, string(zone))
		}
		c.Spec.RFC2136 = &dnsprovider.RFC2136{Server: servers[0], FallbackServers: servers[1:], MinTTL: new(int32(minTTL.Seconds()))}
		if !unsigned {
			key.SecretRef = *c.AddCredential("tsig-secret", Credential{Value: secret.New(keySecret)})
			c.Spec.RFC2136.TSIG = &key
		}
		if useTLS {
			c.Spec.RFC2136.TLS = in.tls(c, skipVerify)
		}
		if !transfer {
			b.NoDeletions = "signpost reads the zone by transfer even without --rfc2136-axfr, so the server must allow that; as with external-dns, nothing is deleted without the flag"
		}
		if minTTL == 0 {
			b.ForRun = func(spec *dnsprovider.Spec) { spec.RFC2136.MinTTL = nil }
		}
		return b, nil
	}
}

// withPort joins external-dns's hosts and its one port, where 0 is the default.
func withPort(hosts []string, port string) (servers []string, err error) {
	number, err := strconv.ParseUint(cmp.Or(port, "0"), 10, 16)
	if err != nil {
		return nil, fmt.Errorf("--rfc2136-port: %.80q is not a port", port)
	}
	for _, host := range hosts {
		if strings.Contains(host, ",") {
			return nil, errors.New("--rfc2136-host: commas do not separate values: repeat the flag for each")
		}
		if number != 0 {
			host = net.JoinHostPort(strings.Trim(host, "[]"), strconv.FormatUint(number, 10))
		}
		servers = append(servers, host)
	}
	return servers, nil
}

// rfc2136Solver asks the server for each name's zone, since the solver lists none.
func rfc2136Solver(spec *certmanager.DNS01, in SolverInput) (SolverAccount, error) {
	s := spec.RFC2136
	server := rfc2136.Config{Server: s.Nameserver, KeyName: s.TSIGKeyName, Secret: in.Secret(s.TSIGSecretSecretRef), Algorithm: cmp.Or(s.TSIGAlgorithm, "HMACMD5")}
	forZone := func(zone record.Name) (provider.Provider, error) {
		config := server
		config.Zones = []record.Name{zone}
		return rfc2136.New(config)
	}
	// Any zone will do to check the other settings.
	if _, err := forZone("invalid"); err != nil {
		return nil, err
	}
	return func(ctx context.Context, name record.Name) (provider.Provider, string, error) {
		zone, err := rfc2136.FindZone(ctx, server, name)
		if err != nil {
			return nil, "", err
		}
		p, err := forZone(zone)
		return p, string(zone), err
	}, nil
}
