package builtin

import (
	"context"
	"math"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/wire"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

const (
	nameServerTTL = 3600
	// negativeTTL is short, so that a name asked for too early is found soon after it appears.
	negativeTTL = 5
	// commentLimit leaves room for any mark: in a comment it stays in memory and out of the DNS.
	commentLimit = 4096
	// maxSetSize leaves room in the largest message for the header, the question and EDNS.
	maxSetSize = dns.MaxMsgSize - 300
)

// zone is one zone's data, written by the engine and read by queries.
type zone struct {
	name    record.Name
	primary record.Name
	address string
	// fallback is nil if what nobody claims does not exist.
	fallback *fallback
	// filled says that the first sync is done, and incomplete that it may have missed names.
	filled, incomplete atomic.Bool

	mu     sync.RWMutex // guards nodes and serial
	nodes  map[record.Name]*node
	serial uint32
}

// node is a name that exists, if only because names below it do.
type node struct {
	sets []record.Set
	// unknown has the types that are claimed here and have no value yet.
	unknown  []record.Type
	children int
}

// find returns the set of type t, or nil. A nil node has none.
func (n *node) find(t record.Type) *record.Set {
	if n != nil {
		for i := range n.sets {
			if n.sets[i].Type == t {
				return &n.sets[i]
			}
		}
	}
	return nil
}

func newZone(name record.Name, nameServers []record.Name) *zone {
	if len(nameServers) == 0 {
		nameServers = []record.Name{name.Child("ns")}
	}
	hosts := make([]record.Value, len(nameServers))
	for i, host := range nameServers {
		hosts[i] = record.Value(host)
	}
	apex := &node{sets: []record.Set{record.NewSet(name, record.NS, nameServerTTL, hosts...)}}
	return &zone{name: name, primary: nameServers[0], nodes: map[record.Name]*node{name: apex},
		serial: uint32(time.Now().Unix())} //nolint:gosec // Serials wrap by design.
}

// copyMarkedFrom copies the marked records of the zone that z replaces, so that those
// which are held or kept without a claim outlive an edit of the provider.
func (z *zone) copyMarkedFrom(old *zone) {
	old.mu.RLock()
	defer old.mu.RUnlock()
	for name, n := range old.nodes {
		for _, set := range n.sets {
			if set.Records[0].Comment != "" {
				own := z.ensure(name)
				own.sets = append(own.sets, set)
			}
		}
	}
}

// Info implements provider.Zone.
func (z *zone) Info() provider.Info {
	return provider.Info{Name: z.name, Server: z.address, Caps: Caps()}
}

// Caps is what a zone of the built-in server can hold.
func Caps() provider.Caps {
	return provider.Caps{
		Types:        record.Types(),
		Marks:        provider.MarksInComment,
		CommentLimit: commentLimit,
		DefaultTTL:   60,
		MaxTTL:       math.MaxInt32,
		Atomic:       true,
		Conditional:  true,
		Local:        true,
	}
}

// Read implements provider.Zone.
func (z *zone) Read(context.Context) ([]record.Set, error) {
	z.mu.RLock()
	defer z.mu.RUnlock()
	sets := make([]record.Set, 0, len(z.nodes))
	for _, n := range z.nodes {
		sets = append(sets, n.sets...)
	}
	return sets, nil
}

// Changed implements provider.Prober: nobody else can write.
func (*zone) Changed(context.Context) (bool, error) { return false, nil }

// Apply implements provider.Zone. A query sees all of a batch or none of it.
func (z *zone) Apply(_ context.Context, changes []record.Change) error {
	for _, c := range changes {
		if err := z.check(c); err != nil {
			return err
		}
	}
	z.mu.Lock()
	defer z.mu.Unlock()
	after := make(map[record.Name][]record.Set, len(changes))
	for _, c := range changes {
		name := c.Subject().Name
		sets, ok := after[name]
		if n := z.nodes[name]; !ok && n != nil {
			sets = n.sets
		}
		stored := record.Lookup(sets, name, c.Subject().Key)
		if (stored == nil) != (c.Old == nil) || stored != nil && !stored.Equal(*c.Old) {
			return provider.ErrStale
		}
		sets = c.Apply(sets)
		if c.New != nil && len(sets) > 1 && record.Lookup(sets, name, record.Key{Type: record.CNAME}) != nil {
			return provider.Refused("a CNAME cannot stand beside other records at %s", name)
		}
		after[name] = sets
	}
	for name, sets := range after {
		z.ensure(name).sets = sets
		z.prune(name)
	}
	z.serial++
	servedVersion.Add(1)
	return nil
}

// check refuses now what could not be answered later.
func (z *zone) check(c record.Change) error {
	set := c.Subject()
	switch {
	case !set.Name.In(z.name):
		return provider.Refused("%s is outside zone %s", set.Name, z.name)
	case set.Name == z.name && set.Type == record.NS:
		return provider.Refused("the zone's own NS records come from the provider's configuration")
	case c.New == nil:
		return nil
	case len(set.Records) == 0 || set.Type == record.CNAME && len(set.Records) > 1:
		return provider.Refused("%s cannot have %d %s values", set.Name, len(set.Records), set.Type)
	}
	size := 0
	for _, r := range set.Records {
		rr, err := wire.RR(dns.RR_Header{Name: "."}, set.Type, r.Value)
		if err != nil {
			return provider.Refused("%w", err)
		}
		size += dns.Len(rr) + 1 // In an answer the owner is a pointer, one byte longer than the root.
	}
	if size > maxSetSize {
		return provider.Refused("the %s values of %s take %d bytes, and no DNS answer has room for more than %d; publish fewer", set.Type, set.Name, size, maxSetSize)
	}
	return nil
}

// Filled implements provider.Server.
func (z *zone) Filled() {
	z.filled.Store(true)
	servedVersion.Add(1)
}

// SetIncomplete implements provider.Server.
func (z *zone) SetIncomplete(incomplete bool) {
	if z.incomplete.Swap(incomplete) != incomplete {
		servedVersion.Add(1)
	}
}

// SetUnknown implements provider.Server.
func (z *zone) SetUnknown(name record.Name, types []record.Type) {
	if !name.In(z.name) {
		return
	}
	z.mu.Lock()
	defer z.mu.Unlock()
	if n := z.ensure(name); !slices.Equal(n.unknown, types) {
		n.unknown = slices.Clone(types)
		servedVersion.Add(1)
	}
	z.prune(name)
}

// ensure makes name exist, and with it every name up to the apex.
func (z *zone) ensure(name record.Name) *node {
	n := z.nodes[name]
	if n == nil {
		n = &node{}
		z.nodes[name] = n
		z.ensure(name.Parent()).children++
	}
	return n
}

// prune removes name and its parents for as long as nothing needs them. The apex always has its NS set.
func (z *zone) prune(name record.Name) {
	for n := z.nodes[name]; len(n.sets) == 0 && len(n.unknown) == 0 && n.children == 0; n.children-- {
		delete(z.nodes, name)
		name = name.Parent()
		n = z.nodes[name]
	}
}
