package plan

import (
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

func (c *contest) adoptable(m mark.Mark) bool {
	if m.Inherited && slices.ContainsFunc(c.wants, func(w *Want) bool { return w.By == m.By }) {
		return true
	}
	return slices.Contains(c.Adopt, m.Owner) || m.Inherited && c.AdoptUnowned
}

// adopt takes what we may take of the sets that we wish for, or that are in their way.
func (c *contest) adopt() {
	for _, s := range c.slots {
		var wished []record.Value
		needed := false
		for _, w := range c.wants {
			for _, wish := range w.Wishes {
				if wish.Key == s.key || clash(wish.Key, s.key) {
					needed, wished = true, append(wished, wish.Values...)
				}
			}
		}
		if !needed || len(s.foreign) == 0 && !c.AdoptUnowned {
			continue
		}
		s.foreign = slices.DeleteFunc(s.foreign, func(i int) bool {
			taken := c.adoptable(c.marks[i])
			if taken {
				s.marks = append(s.marks, i)
			}
			return taken
		})
		for i := range s.values {
			v := &s.values[i]
			unmarked := !v.ours && !v.theirs
			_, v.theirs = c.covering(s.foreign, v.Value)
			m, covered := c.covering(s.marks, v.Value)
			// Unmarked text is somebody's SPF record unless it is the very text that we want.
			free := unmarked && c.AdoptUnowned && (c.class != class(record.TXT) || slices.Contains(wished, v.Value))
			if !v.ours && (covered && !v.theirs || free) {
				v.ours, v.adopted, v.by = true, true, m.By
			}
		}
	}
}

// spareAdopted leaves a set as it is if it was adopted only for wants that have since been refused.
func (c *contest) spareAdopted() {
	for _, s := range c.slots {
		adopted := slices.ContainsFunc(s.values, func(v value) bool { return v.adopted })
		if adopted && !slices.ContainsFunc(c.slots, func(o *slot) bool { return len(o.wishers) > 0 && (o == s || clash(o.key, s.key)) }) {
			s.frozen = true
		}
	}
}
