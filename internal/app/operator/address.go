package operator

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"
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
	Uplinks  []string
	Interval time.Duration
	Families []publicip.Family
}

// AddFlags adds the part's flags.
func (c *AddressConfig) AddFlags(fs *pflag.FlagSet) {
	fs.StringArrayVar(&c.Sources, "public-ip-source", nil, "where to learn the public address: an http(s):// URL, dns://SERVER/NAME, stun:HOST, upnp:, natpmp:, "+
		"interface:NAME, node:NAME, fixed:ADDRESS, default or none (repeatable; default: three outside services)")
	fs.StringArrayVar(&c.Uplinks, "uplink", nil, "NAME=SOURCE: a source of the public address of one of several uplinks, in place of --public-ip-source (repeatable)")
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
	uplinks, err := c.uplinks(nodes)
	if err != nil {
		return err
	}
	var store *publicip.Store
	if o.Env.Config != nil && !o.Config.SourcesOnly {
		api, err := dynamic.NewForConfigAndClient(o.Env.Config, o.Env.HTTPClient)
		if err != nil {
			return err
		}
		store = publicip.NewStore(api, o.Env.Log)
	}
	var mu sync.Mutex
	addresses := make([]engine.Address, len(uplinks))
	for i, uplink := range uplinks {
		// Only the first uplink is stored, since the PublicAddress object has room for one.
		stored := store
		store = nil
		tracker := publicip.NewTracker(publicip.Config{
			Uplink: uplink.Name, Sources: uplink.Sources, Families: c.Families, Interval: c.Interval, Log: o.Env.Log,
			Changed: func(states []publicip.State) {
				mu.Lock()
				defer mu.Unlock()
				addresses[i] = engineAddress(states)
				o.Engine.SetAddress(addresses...)
				if stored != nil {
					stored.Changed()
				}
			},
		})
		addresses[i] = engineAddress(tracker.States())
		o.address = append(o.address, tracker)
		o.Engine.OnNeedAddress(tracker.SetNeeded)
		o.runAddress(tracker, stored)
		var labels prometheus.Labels
		if uplink.Name != "" {
			labels = prometheus.Labels{"uplink": uplink.Name}
		}
		if err := prometheus.WrapRegistererWith(labels, o.Env.Registry).Register(tracker); err != nil {
			return err
		}
	}
	o.Engine.SetAddress(addresses...)
	return nil
}

func (c AddressConfig) uplinks(nodes publicip.NodeLookup) ([]publicip.Uplink, error) {
	uplinks, err := publicip.ParseUplinks(c.Uplinks, nodes)
	if err != nil {
		return nil, fmt.Errorf("--uplink: %w", err)
	}
	sources, err := publicip.ParseSources(c.Sources, nodes)
	switch {
	case err != nil:
		return nil, fmt.Errorf("--public-ip-source: %w", err)
	case len(uplinks) == 0:
		return []publicip.Uplink{{Sources: sources}}, nil
	case len(c.Sources) > 0 && len(sources) > 0:
		return nil, errors.New("--uplink replaces --public-ip-source; give each source its uplink, as --uplink NAME=SOURCE")
	}
	return uplinks, nil
}

// runAddress takes a nil store for an address that is not stored.
func (o *Operator) runAddress(tracker *publicip.Tracker, store *publicip.Store) {
	o.Env.Go(func(ctx context.Context) error {
		if store != nil {
			stored, _ := store.Load(ctx) // It is only a fallback, and Keep reports a failure that lasts.
			tracker.Restore(stored)
		}
		tracker.Run(ctx)
		return nil
	})
	if store != nil && !o.Env.DryRun {
		o.Env.WhileLeading(func(term context.Context) { store.Keep(term, tracker) })
	}
}

func engineAddress(states []publicip.State) (address engine.Address) {
	for _, s := range states {
		family := &address.V4
		if s.Family == publicip.IPv6 {
			family = &address.V6
		}
		family.Enabled, family.CarrierNAT = true, s.CarrierNAT && !s.Remembered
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
