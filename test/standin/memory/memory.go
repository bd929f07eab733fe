// Package memory is a DNS provider in memory whose every call can be watched,
// delayed or broken. It does no I/O, so it runs on a fake clock.
package memory

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// LikeBIND is atomic and conditional, with marks in TXT records.
func LikeBIND() provider.Caps {
	return provider.Caps{Types: record.Types(), DefaultTTL: 60, Atomic: true, Conditional: true}
}

// LikeCloudflare is atomic and unconditional, with marks in comments.
func LikeCloudflare() provider.Caps {
	return provider.Caps{
		Types: record.Types(), Marks: provider.MarksInComment, CommentLimit: 100, Proxy: true,
		DefaultTTL: 1, AutoTTL: 1, MinTTL: 60, Atomic: true, BatchLimit: 200,
	}
}

// LikeSidecar may apply half a batch, and overwrites what it is not told of.
func LikeSidecar() provider.Caps { return provider.Caps{Types: record.Types(), DefaultTTL: 60} }

// Zone is the data, which several providers may share.
type Zone struct {
	Info provider.Info

	mu   sync.Mutex
	data data
}

type data map[record.Name][]record.Set

// NewZone makes an empty zone.
func NewZone(name record.Name, caps provider.Caps) *Zone {
	return &Zone{Info: provider.Info{Name: name, Caps: caps}, data: data{}}
}

// Sets lists everything, in order.
func (z *Zone) Sets() []record.Set {
	z.mu.Lock()
	defer z.mu.Unlock()
	return z.data.list()
}

func (d data) list() (sets []record.Set) {
	for _, at := range d {
		sets = append(sets, at...)
	}
	slices.SortFunc(sets, func(a, b record.Set) int { return cmp.Or(cmp.Compare(a.Name, b.Name), a.Compare(b.Key)) })
	return sets
}

// At lists the sets at one name.
func (z *Zone) At(name record.Name) []record.Set {
	z.mu.Lock()
	defer z.mu.Unlock()
	return z.data[name]
}

// Get returns a plain set, or nil.
func (z *Zone) Get(name record.Name, t record.Type) *record.Set {
	return record.Lookup(z.At(name), name, record.Key{Type: t})
}

// Put writes a set as a person would. One without records is deleted.
func (z *Zone) Put(set record.Set) {
	z.mu.Lock()
	defer z.mu.Unlock()
	if len(set.Records) == 0 {
		z.data.apply(record.Change{Old: &set})
	} else {
		z.data.apply(record.Change{New: &set})
	}
}

func (d data) apply(c record.Change) {
	name := c.Subject().Name
	if d[name] = c.Apply(d[name]); len(d[name]) == 0 {
		delete(d, name)
	}
}

// Call is one call to a provider.
type Call struct {
	// Op is zones, read, lookup or write.
	Op      string
	Changes []record.Change
}

// Provider is one client of some zones.
type Provider struct {
	Held []*Zone
	// Around, if set, makes each call by do, or does not. For a write, n is how many of the changes to make.
	Around func(ctx context.Context, call Call, do func(n int) error) error
}

func (p *Provider) call(ctx context.Context, call Call, do func(n int) error) error {
	if p.Around == nil {
		return do(len(call.Changes))
	}
	return p.Around(ctx, call, do)
}

// Zones implements provider.Provider.
func (p *Provider) Zones(ctx context.Context) (zones []provider.Zone, err error) {
	for _, z := range p.Held {
		zones = append(zones, &client{provider: p, zone: z, seen: data{}})
	}
	return zones, p.call(ctx, Call{Op: "zones"}, func(int) error { return nil })
}

type client struct {
	provider *Provider
	zone     *Zone
	// seen is what this client has read and written, on which its writes are conditional.
	seen data
}

func (c *client) Info() provider.Info { return c.zone.Info }

func (c *client) Read(ctx context.Context) (sets []record.Set, err error) {
	err = c.provider.call(ctx, Call{Op: "read"}, func(int) error {
		c.zone.mu.Lock()
		defer c.zone.mu.Unlock()
		sets, c.seen = c.zone.data.list(), maps.Clone(c.zone.data)
		return nil
	})
	return sets, err
}

func (c *client) Lookup(ctx context.Context, name record.Name) (sets []record.Set, err error) {
	err = c.provider.call(ctx, Call{Op: "lookup"}, func(int) error {
		sets = c.zone.At(name)
		c.seen[name] = sets
		return nil
	})
	return sets, err
}

func (c *client) Apply(ctx context.Context, changes []record.Change) error {
	return c.provider.call(ctx, Call{Op: "write", Changes: changes}, func(n int) error {
		z := c.zone
		z.mu.Lock()
		defer z.mu.Unlock()
		after := data{}
		for _, change := range changes[:n] {
			name := change.Subject().Name
			if _, ok := after[name]; !ok {
				if z.Info.Conditional && len(record.Diff(c.seen[name], z.data[name])) > 0 {
					return provider.ErrStale
				}
				after[name] = z.data[name]
			}
			after[name] = change.Apply(after[name])
			if change.New != nil && len(after[name]) > 1 && record.Lookup(after[name], name, record.Key{Type: record.CNAME}) != nil {
				return provider.Refused("a CNAME cannot stand beside other records at %s", name)
			}
		}
		for _, change := range changes[:n] {
			z.data.apply(change)
			c.seen.apply(change)
		}
		return nil
	})
}
