package plan

import (
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// newMark is a TXT mark that must be there afterwards.
type newMark struct {
	mark.Entry
	// about is the set that it marks.
	about *record.Set
}

// deriveChanges brings the TXT marks in line with the new sets, and lists the changes.
func (p *planner) deriveChanges() {
	erased, replaced := p.marksThatGo()
	final := p.withMarks(p.after, p.newMarks, erased)
	p.result.Changes = record.Diff(p.Sets, final)
	if !p.Zone.Atomic && len(p.result.Changes) > 0 {
		p.result.Stages = [][]record.Set{p.withMarks(p.Sets, p.interimMarks, replaced), p.withMarks(p.after, p.interimMarks, replaced), final}
	}
}

// marksThatGo lists the TXT marks to erase. replaced are those among them, in
// another tool's format, that give way to a new mark and so need not overlap with it.
func (p *planner) marksThatGo() (erased, replaced []mark.Entry) {
	if len(p.marks) == 0 {
		return nil, nil
	}
	stays := make(map[mark.Entry]bool, len(p.newMarks))
	for _, m := range p.newMarks {
		stays[m.Entry] = true
	}
	for _, m := range p.marks { // one entry may mark several sets
		if !m.dropped && record.Lookup(p.Sets, p.name, m.Key) != nil {
			stays[m.Entry] = true
		}
	}
	for _, m := range p.marks {
		if !m.dropped || m.Entry.Name == "" || stays[m.Entry] {
			continue
		}
		erased = append(erased, m.Entry)
		if m.Loose && !m.Partial && slices.ContainsFunc(p.newMarks, func(n newMark) bool { return n.Name == m.Entry.Name && n.about.Key == m.Key }) {
			replaced = append(replaced, m.Entry)
		}
	}
	return erased, replaced
}

// withMarks adds marks to sets and takes the erased ones out.
func (p *planner) withMarks(sets []record.Set, added []newMark, erased []mark.Entry) []record.Set {
	var markSets []record.Set
	setOf := func(e mark.Entry) *record.Set {
		key := record.Key{Type: record.TXT, ID: e.ID}
		if set := record.Lookup(markSets, e.Name, key); set != nil {
			return set
		}
		set := record.Set{Name: e.Name, Key: key, TTL: p.ttl(record.Opt[uint32]{})}
		if old := record.Lookup(sets, e.Name, key); old != nil {
			set = *old
			set.Records = slices.Clone(old.Records)
		}
		markSets = append(markSets, set)
		return &markSets[len(markSets)-1]
	}
	for _, m := range added {
		set := setOf(m.Entry)
		set.Records = append(set.Records, record.Record{Value: m.Value})
		if m.ID != "" { // a mark with a set identifier needs its set's routing policy too
			extra := m.about.Extra.OrZero()
			set.Extra = &record.Extra{Routing: extra.Routing, Properties: extra.Properties}
		}
	}
	isErased := make(map[mark.Entry]bool, len(erased))
	for _, e := range erased {
		isErased[e] = true
		setOf(e)
	}
	for _, set := range markSets {
		set.Sort()
		set.Records = slices.DeleteFunc(set.Records, func(r record.Record) bool { return isErased[mark.Entry{Name: set.Name, ID: set.ID, Value: r.Value}] })
		if len(set.Records) > 0 {
			sets = record.Change{New: &set}.Apply(sets)
		} else {
			sets = record.Change{Old: &set}.Apply(sets)
		}
	}
	return sets
}
