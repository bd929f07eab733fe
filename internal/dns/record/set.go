package record

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
)

// Key tells apart the sets at one name.
type Key struct {
	Type Type
	// ID is the set identifier of a routing policy; usually empty.
	ID string
}

// Compare orders keys by type, then identifier.
func (k Key) Compare(o Key) int { return cmp.Or(cmp.Compare(k.Type, o.Type), cmp.Compare(k.ID, o.ID)) }

// Record is one value of a set.
type Record struct {
	Value Value
	// Comment is set only where the provider keeps one for each value.
	Comment string
	// Handle is the provider's private note on how it stores the value: a
	// record id, or a spelling that differs from ours. The core carries it
	// along for as long as the value stays, and never compares it.
	Handle string
}

// Set is what a zone holds for one name and key. Sets are shared between
// goroutines, so never change one that you did not make.
type Set struct {
	Name Name
	Key
	TTL     uint32
	Proxied bool
	// Records is sorted by value and has no value twice; see Sort.
	Records []Record
	// Tags is sorted.
	Tags []string
	// Extra is nil for a plain set.
	Extra *Extra
}

// Extra holds the options that few sets have.
type Extra struct {
	Routing Routing
	Alias   Alias
	// Properties pass through to a webhook provider, which alone knows their meaning.
	Properties map[string]string
}

// Policy chooses among sets of one name and type.
type Policy string

// The routing policies. The zero value is plain DNS.
const (
	Weighted    Policy = "weighted"
	Latency     Policy = "latency"
	Failover    Policy = "failover"
	Geolocation Policy = "geolocation"
	MultiValue  Policy = "multivalue"
)

// Routing is a set's routing policy; only the fields of that policy are set.
type Routing struct {
	Policy                          Policy
	Weight                          uint8
	Region                          string
	Secondary                       bool
	Continent, Country, Subdivision string
	HealthCheck                     string
}

// Alias says that the provider answers with the addresses of the host in the set's one value.
type Alias struct {
	// On is unset in a wish that leaves the choice to the provider.
	On Opt[bool]
	// Zone is the provider's id for the zone of the target.
	Zone           string
	EvaluateHealth Opt[bool]
}

// Equal treats nil as the zero Extra.
func (e *Extra) Equal(o *Extra) bool {
	a, b := e.OrZero(), o.OrZero()
	return a.Routing == b.Routing && a.Alias == b.Alias && maps.Equal(a.Properties, b.Properties)
}

// OrZero makes a nil Extra readable.
func (e *Extra) OrZero() Extra {
	if e == nil {
		return Extra{}
	}
	return *e
}

// NewSet builds a plain, sorted set.
func NewSet(name Name, t Type, ttl uint32, values ...Value) Set {
	s := Set{Name: name, Key: Key{Type: t}, TTL: ttl, Records: make([]Record, len(values))}
	for i, v := range values {
		s.Records[i].Value = v
	}
	s.Sort()
	return s
}

// Sort puts the records in order and drops repeated values.
func (s *Set) Sort() {
	slices.SortStableFunc(s.Records, func(a, b Record) int { return cmp.Compare(a.Value, b.Value) })
	s.Records = slices.CompactFunc(s.Records, func(a, b Record) bool { return a.Value == b.Value })
}

// Values lists the set's values in order. A nil set has none.
func (s *Set) Values() []Value {
	if s == nil {
		return nil
	}
	values := make([]Value, len(s.Records))
	for i, r := range s.Records {
		values[i] = r.Value
	}
	return values
}

// Find returns the record with value v. A nil set has none.
func (s *Set) Find(v Value) (Record, bool) {
	if s != nil {
		if i, ok := slices.BinarySearchFunc(s.Records, v, func(r Record, v Value) int { return cmp.Compare(r.Value, v) }); ok {
			return s.Records[i], true
		}
	}
	return Record{}, false
}

// Has reports whether the set has value v.
func (s *Set) Has(v Value) bool {
	_, ok := s.Find(v)
	return ok
}

// Equal compares everything but handles.
func (s Set) Equal(o Set) bool {
	return s.Name == o.Name && s.Key == o.Key && s.TTL == o.TTL && s.Proxied == o.Proxied &&
		slices.Equal(s.Tags, o.Tags) && s.Extra.Equal(o.Extra) &&
		slices.EqualFunc(s.Records, o.Records, func(a, b Record) bool { return a.Value == b.Value && a.Comment == b.Comment })
}

// Data is the set's values and options, for people.
func (s Set) Data() string {
	parts := make([]string, len(s.Records))
	for i, r := range s.Records {
		if parts[i] = string(r.Value); s.Type == TXT {
			parts[i] = quote(parts[i])
		}
	}
	text := fmt.Sprintf("%s (ttl %d", strings.Join(parts, ", "), s.TTL)
	if s.Proxied {
		text += ", proxied"
	}
	if s.ID != "" {
		text += ", set " + s.ID
	}
	return text + ")"
}

func (s Set) String() string { return fmt.Sprintf("%s %s %s", s.Name, s.Type, s.Data()) }

// Lookup returns the set with that name and key, or nil.
func Lookup(sets []Set, name Name, key Key) *Set {
	for i := range sets {
		if sets[i].Key == key && sets[i].Name == name {
			return &sets[i]
		}
	}
	return nil
}

// Collect merges sets of equal name and key, for providers that list one
// value at a time. The first of each gives the options. It reuses its argument.
func Collect(parts []Set) []Set {
	type place struct {
		name Name
		key  Key
	}
	at := make(map[place]int, len(parts))
	sets := parts[:0]
	for _, part := range parts {
		if i, ok := at[place{part.Name, part.Key}]; ok {
			sets[i].Records = append(sets[i].Records, part.Records...)
			continue
		}
		at[place{part.Name, part.Key}] = len(sets)
		sets = append(sets, part)
	}
	for i := range sets {
		sets[i].Sort()
	}
	return sets
}
