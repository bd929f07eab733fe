// Package recordapi makes a zone of a backend that changes one record in each request.
//
// It orders the requests so that a name keeps resolving, touches only the records that
// a change names, and lists the zone afterwards to see that the backend has them.
package recordapi

import (
	"context"
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// Entry is one record.
type Entry struct {
	Name record.Name
	record.Datum
	TTL uint32
	// ID is how the backend finds a listed entry again.
	ID string
	// ReadOnly, if set, says why the entry may be neither changed nor deleted.
	ReadOnly string
}

// Backend is one zone's records. Its errors are those of provider.Zone.
type Backend interface {
	// List returns every entry, or fails.
	List(ctx context.Context) ([]Entry, error)
	Add(ctx context.Context, e Entry) error
	// Replace turns a listed entry into another of the same name and type.
	Replace(ctx context.Context, old, e Entry) error
	Delete(ctx context.Context, old Entry) error
}

type zone struct {
	Backend
	info provider.Info
	// listed is the last listing.
	listed map[setKey][]Entry
}

type setKey struct {
	name   record.Name
	rrType record.Type
}

// NewZone makes the zone. Its Caps must be neither Atomic nor Conditional.
func NewZone(info provider.Info, backend Backend) provider.Zone {
	return &zone{Backend: backend, info: info}
}

func (z *zone) Info() provider.Info { return z.info }

func (z *zone) Read(ctx context.Context) ([]record.Set, error) {
	entries, err := z.List(ctx)
	if err != nil {
		return nil, err
	}
	z.listed = map[setKey][]Entry{}
	var sets []record.Set
	for _, e := range entries {
		if at := (setKey{e.Name, e.Type}); e.Type != "SOA" {
			z.listed[at] = append(z.listed[at], e)
			sets = append(sets, record.NewSet(e.Name, e.Type, e.TTL, e.Value))
		}
	}
	return record.Collect(sets), nil
}

// step is one request. old is nil for an addition, and new for a deletion.
type step struct{ old, new *Entry }

func (z *zone) Apply(ctx context.Context, changes []record.Change) error {
	steps, err := z.steps(changes)
	if err != nil {
		return err
	}
	for _, s := range steps {
		switch {
		case s.old == nil:
			err = z.Add(ctx, *s.new)
		case s.new == nil:
			err = z.Delete(ctx, *s.old)
		default:
			err = z.Replace(ctx, *s.old, *s.new)
		}
		if err != nil {
			return err
		}
	}
	if _, err := z.Read(ctx); err != nil {
		return err
	}
	return z.verify(changes, steps)
}

// steps deletes last, except where a CNAME comes or goes, since nothing can stand beside one.
func (z *zone) steps(changes []record.Change) ([]step, error) {
	swapsCNAME := map[record.Name]bool{}
	for _, c := range changes {
		if s := c.Subject(); s.Type == record.CNAME {
			swapsCNAME[s.Name] = true
		}
	}
	var steps, last []step
	for _, c := range changes {
		for _, s := range z.stepsOf(c) {
			switch {
			case s.old != nil && s.old.ReadOnly != "":
				return nil, provider.Refused("signpost leaves %s %s %s alone: %s", s.old.Name, s.old.Type, s.old.Value, s.old.ReadOnly)
			case s.new == nil && !swapsCNAME[s.old.Name]:
				last = append(last, s)
			default:
				steps = append(steps, s)
			}
		}
	}
	return append(steps, last...), nil
}

// stepsOf reuses the entry of a removed value for an added one, which saves a request.
func (z *zone) stepsOf(c record.Change) (steps []step) {
	set := c.Subject()
	entry := func(v record.Value) *Entry {
		return &Entry{Name: set.Name, Datum: record.Datum{Type: set.Type, Value: v}, TTL: set.TTL}
	}
	var spare []*Entry
	for _, old := range z.listed[setKey{set.Name, set.Type}] {
		switch {
		case !c.Old.Has(old.Value):
		case !c.New.Has(old.Value):
			spare = append(spare, &old)
		case !z.info.NoTTL && c.Old.TTL != c.New.TTL && old.TTL != c.New.TTL:
			steps = append(steps, step{&old, entry(old.Value)})
		}
	}
	for _, v := range c.New.Values() {
		switch {
		case c.Old.Has(v):
		case len(spare) > 0:
			steps, spare = append(steps, step{spare[0], entry(v)}), spare[1:]
		default:
			steps = append(steps, step{nil, entry(v)})
		}
	}
	for _, old := range spare {
		steps = append(steps, step{old, nil})
	}
	return steps
}

// verify looks for what was written and deleted in the new listing.
func (z *zone) verify(changes []record.Change, steps []step) error {
	for _, s := range steps {
		if e := s.new; e != nil && !slices.ContainsFunc(z.listed[setKey{e.Name, e.Type}], func(o Entry) bool {
			return o.Value == e.Value && (z.info.NoTTL || o.TTL == e.TTL)
		}) {
			return provider.NotStored("the service accepted %s %s %.80q with TTL %d, and does not list it so", e.Name, e.Type, e.Value, e.TTL)
		}
	}
	for _, c := range changes {
		set := c.Subject()
		for _, e := range z.listed[setKey{set.Name, set.Type}] {
			if c.Old.Has(e.Value) && !c.New.Has(e.Value) {
				return provider.NotStored("the service still lists %s %s %.80q after its deletion", e.Name, e.Type, e.Value)
			}
		}
	}
	return nil
}
