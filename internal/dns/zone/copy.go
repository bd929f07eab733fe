package zone

import (
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// freshFor is how long after a read a write may rely on it, where writes cannot be conditional.
const freshFor = 10 * time.Second

// setsByName is some or all of a zone. Its slices are never changed in place.
type setsByName map[record.Name][]record.Set

func indexSets(sets []record.Set) setsByName {
	s := make(setsByName, len(sets))
	for i := range sets {
		if at := s[sets[i].Name]; at != nil {
			s[sets[i].Name] = append(at, sets[i])
		} else {
			s[sets[i].Name] = sets[i : i+1 : i+1]
		}
	}
	return s
}

func (s setsByName) at(names []record.Name) (sets []record.Set) {
	for _, name := range names {
		sets = append(sets, s[name]...)
	}
	return sets
}

func (s setsByName) put(name record.Name, sets []record.Set) {
	if len(sets) == 0 {
		delete(s, name)
	} else {
		s[name] = sets
	}
}

func sameSets(a, b []record.Set) bool {
	return len(a) == len(b) && !slices.ContainsFunc(a, func(set record.Set) bool {
		other := record.Lookup(b, set.Name, set.Key)
		return other == nil || !other.Equal(set)
	})
}

// zoneCopy is the zone as it was last read, with our writes since.
type zoneCopy struct {
	owner      mark.Owner
	allFormats mark.Registry

	// mu guards the next group against other goroutines. The writer changes it, and so reads it without mu.
	mu   sync.RWMutex
	sets setsByName
	// formats are those of allFormats that occur in the zone.
	formats mark.Registry
	// loaded says that the zone has been read whole at least once.
	loaded bool
	// parents has the names with others below them. It is made when needed, and dropped at each change.
	parents atomic.Pointer[nameSet]

	// stale says that the copy is missing or may be wrong, so nothing is planned from it.
	stale bool
	// readNumber and readAt belong to the last full read. checkedAt also counts probes.
	readNumber        uint32
	readAt, checkedAt time.Time
	nextCheck         time.Time
	// unanswered has the names in writes that failed since the last full read, and may have been made anyway.
	unanswered nameSet
}

func newZoneCopy(formats mark.Registry, owner mark.Owner) *zoneCopy {
	return &zoneCopy{owner: owner, allFormats: formats, formats: formats, sets: setsByName{}, stale: true, unanswered: nameSet{}}
}

// difference is how a read differs from the copy at one name, or at its marks.
type difference struct {
	name record.Name
	// first says that there was no copy before.
	first bool
	// maybeOurs says that a write of ours without a reply may have made it.
	maybeOurs bool
	// marksBefore and marksAfter are our owner's.
	marksBefore, marksAfter []mark.Mark
	// added has the values that are new at the name.
	added []record.Datum
}

// replace takes in a full read.
func (c *zoneCopy) replace(sets []record.Set, readNumber uint32, now time.Time) []difference {
	after := indexSets(sets)
	var differing []record.Name
	for name, at := range after {
		if !sameSets(c.sets[name], at) {
			differing = append(differing, name)
		}
	}
	for name := range c.sets {
		if after[name] == nil {
			differing = append(differing, name)
		}
	}
	differences := c.differences(differing, after)
	c.stale, c.unanswered = false, nameSet{}
	c.readNumber, c.readAt, c.checkedAt = readNumber, now, now

	c.mu.Lock()
	defer c.mu.Unlock()
	c.parents.Store(nil)
	c.sets, c.formats, c.loaded = after, c.allFormats.For(sets), true
	return differences
}

// update takes in a read of some names.
func (c *zoneCopy) update(read setsByName) (differences []difference) {
	var differing []record.Name
	for name, sets := range read {
		if c.loaded && !sameSets(c.sets[name], sets) {
			differing = append(differing, name)
		}
	}
	differences = c.differences(differing, read)

	c.mu.Lock()
	defer c.mu.Unlock()
	c.parents.Store(nil)
	for name, sets := range read {
		c.sets.put(name, sets)
	}
	return differences
}

// differences lists, in order, the names whose plan may depend on the differing ones.
func (c *zoneCopy) differences(differing []record.Name, after setsByName) (all []difference) {
	var names []record.Name
	for _, place := range differing {
		if c.loaded {
			names = append(names, place)
		}
		for _, set := range slices.Concat(c.sets[place], after[place]) {
			names = append(names, c.allFormats.Subjects(set)...)
		}
	}
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if mark.Reserved(name) {
			continue
		}
		d := difference{name: name, first: !c.loaded, maybeOurs: c.unanswered.has(name)}
		if c.loaded {
			d.marksBefore, d.marksAfter = c.ownMarks(c.allFormats, name, c.sets), c.ownMarks(c.allFormats, name, after)
			d.added = valuesOnlyIn(after[name], c.sets[name])
		}
		all = append(all, d)
	}
	return all
}

// valuesOnlyIn lists the values of sets that others lack.
func valuesOnlyIn(sets, others []record.Set) (data []record.Datum) {
	for _, set := range sets {
		other := record.Lookup(others, set.Name, set.Key)
		for _, r := range set.Records {
			if !other.Has(r.Value) {
				data = append(data, record.Datum{Type: set.Type, Value: r.Value})
			}
		}
	}
	return data
}

// apply takes in changes that the provider has made.
func (c *zoneCopy) apply(changes []record.Change) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.parents.Store(nil)
	for _, change := range changes {
		name := change.Subject().Name
		c.sets.put(name, change.Apply(c.sets[name]))
	}
}

func (c *zoneCopy) ownMarks(formats mark.Registry, name record.Name, in setsByName) []mark.Mark {
	marks := formats.Read(name, in.at(formats.Places(name)))
	return slices.DeleteFunc(marks, func(m mark.Mark) bool { return !m.BelongsTo(c.owner) })
}

// ourMarks lists the marks of our owner at name.
func (c *zoneCopy) ourMarks(name record.Name) []mark.Mark { return c.ownMarks(c.formats, name, c.sets) }

// isFresh reports whether an item's name was read after it was queued, and lately.
func (c *zoneCopy) isFresh(it *item, now time.Time) bool {
	return it.readsBefore < c.readNumber && now.Sub(c.readAt) < freshFor || now.Sub(it.lookedUp) < freshFor
}
