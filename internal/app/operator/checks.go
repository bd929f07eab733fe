package operator

import (
	"cmp"
	"net/netip"
	"strings"
	"time"

	"github.com/spf13/pflag"

	"github.com/signpost-dev/signpost/internal/base/flagtype"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/publish/check"
)

// ChecksConfig says how targets are checked. The zero value is the flags' defaults.
type ChecksConfig struct {
	Interval time.Duration
	Networks []netip.Prefix
}

// AddFlags adds the part's flags.
func (c *ChecksConfig) AddFlags(fs *pflag.FlagSet) {
	c.Interval = check.DefaultInterval
	fs.Var(flagtype.AtLeast(&c.Interval, 100*time.Millisecond, "duration", time.ParseDuration), "check-interval", "how often each target of signpost.dev/check is probed")
	fs.Var(flagtype.List(&c.Networks, parseNetwork), "check-network",
		"a network, such as 192.0.2.0/24, to which checks may go (repeatable; default: anywhere but loopback; never link-local, multicast or cloud metadata addresses)")
}

// parseNetwork also takes a single address.
func parseNetwork(text string) (netip.Prefix, error) {
	if strings.Contains(text, "/") {
		network, err := netip.ParsePrefix(text)
		return network.Masked(), err
	}
	addr, err := netip.ParseAddr(text)
	return netip.PrefixFrom(addr, addr.BitLen()), err
}

func (c ChecksConfig) apply(e *engine.Config) {
	interval := cmp.Or(c.Interval, check.DefaultInterval)
	e.Checker, e.PeerResync = check.New(interval, check.Networks(c.Networks).Send, e.Log), interval
}
