package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"time"

	"github.com/spf13/pflag"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/dynamic"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/base/flagtype"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/publish/publicip"
)

const (
	defaultAddressInterval = 30 * time.Second
	leastAddressInterval   = 10 * time.Millisecond
)

// AddressConfig says how the public address is found. The zero value is the flags' defaults.
type AddressConfig struct {
	Sources  []string
	Interval time.Duration
	Families []publicip.Family
}

// AddFlags adds the part's flags.
func (c *AddressConfig) AddFlags(fs *pflag.FlagSet) {
	fs.StringArrayVar(&c.Sources, "public-ip-source", nil, "where to learn the public address: an http(s):// URL, dns://SERVER/NAME, stun:HOST, upnp:, natpmp:, "+
		"interface:NAME, node:NAME, fixed:ADDRESS, default or none (repeatable; default: three outside services)")
	fs.DurationVar(&c.Interval, "public-ip-interval", defaultAddressInterval, "how often the public address is checked while a name needs it")
	fs.Var(flagtype.List(&c.Families, publicip.ParseFamily), "public-ip-family", "family of the public address: ipv4 or ipv6 (repeatable; default: ipv4)")
}

// wireAddress tracks the address on every replica, since each answers for the built-in server.
func (o *Operator) wireAddress(context.Context) error {
	c := o.Config.Address
	if c.Interval = cmp.Or(c.Interval, defaultAddressInterval); c.Interval < leastAddressInterval {
		return fmt.Errorf("--public-ip-interval is %s; the least is %s", c.Interval, leastAddressInterval)
	}
	if len(c.Families) == 0 {
		c.Families = []publicip.Family{publicip.IPv4}
	}
	var nodes publicip.NodeLookup
	if o.Env.Config != nil {
		nodes = o.nodeAddresses
	}
	sources, err := publicip.ParseSources(c.Sources, nodes)
	if err != nil {
		return fmt.Errorf("--public-ip-source: %w", err)
	}
	var store *publicip.Store
	if o.Env.Config != nil && !o.Config.SourcesOnly {
		api, err := dynamic.NewForConfigAndClient(o.Env.Config, o.Env.HTTPClient)
		if err != nil {
			return err
		}
		store = publicip.NewStore(api, o.Env.Log)
	}
	o.address = publicip.NewTracker(publicip.Config{
		Sources: sources, Families: c.Families, Interval: c.Interval, Log: o.Env.Log,
		Changed: func(states []publicip.State) {
			if o.Engine.SetAddress(usable(states)); store != nil {
				store.Changed()
			}
		},
	})
	o.Engine.SetAddress(usable(o.address.States()))
	o.Engine.OnNeedAddress(o.address.SetNeeded)
	o.runAddress(store)
	return o.Env.Registry.Register(o.address)
}

func (o *Operator) runAddress(store *publicip.Store) {
	o.Env.Go(func(ctx context.Context) error {
		if store != nil {
			stored, _ := store.Load(ctx) // It is only a fallback, and Keep reports a failure that lasts.
			o.address.Restore(stored)
		}
		o.address.Run(ctx)
		return nil
	})
	if store != nil && !o.Env.DryRun {
		o.Env.WhileLeading(func(term context.Context) { store.Keep(term, o.address) })
	}
}

func usable(states []publicip.State) (address engine.Address) {
	for _, s := range states {
		family := &address.V4
		if s.Family == publicip.IPv6 {
			family = &address.V6
		}
		family.Enabled = true
		if family.Addr, family.Why = s.Usable(); family.Addr.IsValid() && s.Unconfirmed {
			family.Unconfirmed, family.Why = true, s.Message
		}
	}
	return address
}

// nodeAddresses lists by name, which needs no right beyond those of the sources.
func (o *Operator) nodeAddresses(ctx context.Context, name string) ([]netip.Addr, error) {
	var nodes corev1.NodeList
	if err := o.Env.Client.List(ctx, &nodes, client.MatchingFields{"metadata.name": name}); err != nil {
		return nil, err
	}
	if len(nodes.Items) == 0 {
		return nil, errors.New("there is no such node")
	}
	var addrs []netip.Addr
	for _, kind := range []corev1.NodeAddressType{corev1.NodeExternalIP, corev1.NodeInternalIP} {
		for _, a := range nodes.Items[0].Status.Addresses {
			if addr, err := netip.ParseAddr(a.Address); err == nil && a.Type == kind {
				addrs = append(addrs, addr)
			}
		}
	}
	return addrs, nil
}
