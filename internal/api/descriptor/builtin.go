package descriptor

import (
	"cmp"

	"github.com/spf13/pflag"

	"github.com/signpost-dev/signpost/internal/api/dnsprovider"
	"github.com/signpost-dev/signpost/internal/base/flagtype"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/builtin"
)

const defaultBuiltinAddress = ":5353"

func builtinRow() Descriptor {
	return Descriptor{
		Name: "builtin", For: "LAN names and delegated subdomains, with no account", TestedAgainst: "Itself, over DNS",
		Caps: builtin.Caps, build: buildBuiltin, flags: builtinFlags,
	}
}

func buildBuiltin(in buildInput) (provider.Provider, error) {
	b := in.spec.Builtin
	servers, err := ParseNames("name server", b.NameServers)
	if err != nil {
		return nil, err
	}
	return builtin.New(builtin.Config{Address: cmp.Or(b.Address, defaultBuiltinAddress), Zones: in.zones, NameServers: servers, Fallback: b.Fallback, Log: in.Log, PlanOnly: in.PlanOnly})
}

func builtinFlags(fs *pflag.FlagSet) readFlags {
	var spec dnsprovider.Builtin
	fs.StringVar(&spec.Address, "builtin-address", defaultBuiltinAddress, "HOST:PORT where the built-in DNS server listens, UDP and TCP")
	fs.Var(flagtype.List(&spec.NameServers, flagtype.Text), "builtin-nameserver", "host in the NS set of the built-in server's zones; repeatable (default: ns.ZONE)")
	fs.Var(flagtype.List(&spec.Fallback, flagtype.Text), "builtin-fallback", "resolver, as ADDRESS[:PORT], that the built-in server asks for the names and types in its zones that nobody claims; repeatable")
	return func(c *Config, _ func(string) string) error {
		c.Spec.Builtin = spec.DeepCopy()
		return need("--zone", len(c.Spec.Zones) > 0)
	}
}
