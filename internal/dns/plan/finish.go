package plan

import (
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// finish brings the TXT marks in line with the new sets, and derives the changes.
func (p *planner) finish() {
	var erased, replaced []mark.Entry
	for _, i := range p.dropped {
		m := p.marks[i]
		if m.Entry.Name == "" || p.stays(m.Entry) {
			continue
		}
		erased = append(erased, m.Entry)
		// Where one mark for a whole set gives way to another, the two need not overlap.
		if !m.Partial && slices.ContainsFunc(p.written, func(w written) bool { return w.Name == m.Entry.Name && w.about.Key == m.Key && m.Loose }) {
			replaced = append(replaced, m.Entry)
		}
	}
	final := p.rewrite(p.after, erased)
	p.result.Changes = record.Diff(p.Sets, final)
	if !p.Zone.Atomic && len(p.result.Changes) > 0 {
		p.result.Stages = [][]record.Set{p.rewrite(p.Sets, replaced), p.rewrite(p.after, replaced), final}
	}
}

// stays reports whether an entry is written again, or also holds a mark that is not dropped.
func (p *planner) stays(e mark.Entry) bool {
	for i, m := range p.marks {
		if m.Entry == e && !slices.Contains(p.dropped, i) && record.Lookup(p.Sets, p.name, m.Key) != nil {
			return true
		}
	}
	return slices.ContainsFunc(p.written, func(w written) bool { return w.Entry == e })
}

// rewrite adds the written entries to sets and takes the erased ones out.
func (p *planner) rewrite(sets []record.Set, erased []mark.Entry) []record.Set {
	for _, w := range p.written {
		key := record.Key{Type: record.TXT, ID: w.ID}
		old := record.Lookup(sets, w.Name, key)
		set := record.Set{Name: w.Name, Key: key, TTL: p.ttl(record.Opt[uint32]{})}
		if old != nil {
			set = *old
		}
		if w.ID != "" { // a mark with a set identifier needs its set's routing policy too
			extra := w.about.Extra.OrZero()
			set.Extra = &record.Extra{Routing: extra.Routing, Properties: extra.Properties}
		} else if old.Has(w.Value) {
			continue
		}
		set.Records = append(slices.Clone(set.Records), record.Record{Value: w.Value})
		set.Sort()
		sets = record.Change{New: &set}.Apply(sets)
	}
	for _, e := range erased {
		old := record.Lookup(sets, e.Name, record.Key{Type: record.TXT, ID: e.ID})
		if !old.Has(e.Value) {
			continue
		}
		sets = record.WithoutValue(old, e.Value).Apply(sets)
	}
	return sets
}
