package zone

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// freshFor is how long a read stands in for a condition on a write.
const freshFor = 10 * time.Second

// store is the copy of the zone. Its slices are never changed in place.
type store map[record.Name][]record.Set

func newStore(sets []record.Set) store {
	s := make(store, len(sets))
	for i := range sets {
		if at := s[sets[i].Name]; at != nil {
			s[sets[i].Name] = append(at, sets[i])
		} else {
			s[sets[i].Name] = sets[i : i+1 : i+1]
		}
	}
	return s
}

func (s store) at(names []record.Name) (sets []record.Set) {
	for _, name := range names {
		sets = append(sets, s[name]...)
	}
	return sets
}

func (s store) put(name record.Name, sets []record.Set) {
	if s[name] = sets; len(sets) == 0 {
		delete(s, name)
	}
}

func sameSets(a, b []record.Set) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(set record.Set) bool {
		other := record.Lookup(b, set.Name, set.Key)
		return other == nil || !other.Equal(set)
	})
}

// reading is what is known of the copy's age.
type reading struct {
	// stale says that the copy is missing or may be wrong, so nothing is planned from it.
	stale bool
	// loaded says that the zone has been read whole at least once.
	loaded bool
	// epoch and readAt belong to the last full read; checkedAt also counts probes.
	epoch             uint32
	readAt, checkedAt time.Time
	nextCheck         time.Time
	// unsureUntil is how long a write of ours without a reply may still show up.
	unsureUntil time.Time
}

// check reads the zone, unless it can tell that nothing has changed.
func (w *Writer) check(ctx context.Context) {
	if !w.stale && !w.Gate.spare() {
		w.nextCheck = time.Now().Add(time.Second)
		return
	}
	var err error
	if prober, ok := w.Zone.(provider.Prober); ok && !w.stale {
		err = w.call(ctx, "probe", callTimeout, func(ctx context.Context) (err error) {
			w.stale, err = prober.Changed(ctx)
			return err
		})
	} else {
		w.stale = true
	}
	if err == nil && w.stale {
		err = w.read(ctx)
	}
	if err != nil {
		w.stale = true
		w.fail(ctx, "read", err)
		return
	}
	w.checkedAt = time.Now()
	w.nextCheck = w.checkedAt.Add(w.Resync)
	if !w.writing {
		w.recovered()
	}
}

// read replaces the copy, and queues the names that differ.
func (w *Writer) read(ctx context.Context) error {
	var sets []record.Set
	var epoch uint32
	err := w.call(ctx, "read", readTimeout, func(ctx context.Context) (err error) {
		epoch = w.queue.beginRead()
		sets, err = w.Zone.Read(ctx)
		return err
	})
	if err != nil {
		return err
	}
	before, after, now := w.store, newStore(sets), time.Now()
	var differing []record.Name
	for name, at := range after {
		if !sameSets(before[name], at) {
			differing = append(differing, name)
		}
	}
	for name := range before {
		if after[name] == nil {
			differing = append(differing, name)
		}
	}
	w.queue.pushOwn(w.affected(differing, before, after), true)
	w.stale, w.epoch, w.readAt, w.checkedAt, w.nextCheck = false, epoch, now, now, now.Add(w.Resync)
	maps.DeleteFunc(w.drifts, func(_ record.Name, d drift) bool { return now.Sub(d.at) > w.driftMemory() })

	w.mu.Lock()
	defer w.mu.Unlock()
	w.store, w.rules.Marks, w.loaded = after, w.formats.For(sets), true
	return nil
}

// look makes the copy current at some names, by the cheaper way.
func (w *Writer) look(ctx context.Context, names []record.Name) error {
	// A lookup costs a request, and a full read about one for each hundred names.
	const few, many, namesPerRequest = 4, 40, 100
	looker, ok := w.Zone.(provider.Looker)
	if !ok || len(names) > min(many, max(few, len(w.store)/namesPerRequest)) {
		return w.read(ctx)
	}
	seen := store{}
	for _, name := range names {
		err := w.call(ctx, "lookup", callTimeout, func(ctx context.Context) (err error) {
			seen[name], err = looker.Lookup(ctx, name)
			return err
		})
		if err != nil {
			return err
		}
	}
	differing := slices.DeleteFunc(slices.Clone(names), func(name record.Name) bool { return sameSets(w.store[name], seen[name]) })
	if w.loaded {
		w.queue.pushOwn(w.affected(differing, w.store, seen), false)
	}

	w.mu.Lock()
	defer w.mu.Unlock()
	if w.store == nil {
		w.store = store{}
	}
	for name, sets := range seen {
		w.store.put(name, sets)
	}
	return nil
}

// affected lists the names whose plan may depend on the differing ones.
func (w *Writer) affected(differing []record.Name, before, after store) (items []*item) {
	if w.Claims == nil {
		return nil
	}
	first := !w.loaded
	slices.Sort(differing)
	for _, place := range differing {
		var names []record.Name
		if !first {
			names = append(names, place)
		}
		for _, sets := range [][]record.Set{before[place], after[place]} {
			for _, set := range sets {
				names = append(names, w.formats.Subjects(set)...)
			}
		}
		slices.Sort(names)
		for _, name := range slices.Compact(names) {
			if name.In(w.rules.Zone.Name) && !mark.Reserved(name) {
				items = append(items, &item{
					Dirty: Dirty{Name: name, Cause: found}, drifted: !first,
					intruded: !first && w.intruded(name, before, after),
				})
			}
		}
	}
	return items
}

// fresh reports whether an item may be written on the strength of the copy.
func (w *Writer) fresh(it *item) bool {
	return w.rules.Zone.Conditional || w.DryRun ||
		it.epoch < w.epoch && time.Since(w.readAt) < freshFor || time.Since(it.looked) < freshFor
}
