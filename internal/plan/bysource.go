package plan

import (
	"slices"

	"github.com/signpost-dev/signpost/internal/claim"
	"github.com/signpost-dev/signpost/internal/record"
)

// respectSets serves a takeover from external-dns, which settles rivalry for
// each type alone: it may have given A to one object and AAAA to another. A
// want gives up the sets that a rival holds, as long as it has another left.
func (c *contest) respectSets() {
	for _, w := range c.wants {
		free := slices.DeleteFunc(slices.Clone(w.Wishes), func(wish record.Wish) bool { return c.heldByRival(w, wish) })
		if len(free) > 0 {
			w.Wishes = free
		}
	}
}

func (c *contest) heldByRival(w *Want, wish record.Wish) bool {
	s := c.slot(wish.Key)
	if s.old == nil || len(s.marks) == 0 {
		return false
	}
	holder := c.marks[s.marks[0]].By
	rival := false
	for _, o := range c.wants {
		i := slices.IndexFunc(o.Wishes, func(x record.Wish) bool { return x.Key == wish.Key })
		// A mark that names no object stands for every object of its kind.
		if i < 0 || o.By != holder && (holder.Object != "" || o.By.Kind != holder.Kind) {
			continue
		}
		if o.By.Kind == w.By.Kind && (w.By.Kind == claim.Service || o.Wishes[i].TTL == wish.TTL) {
			return false
		}
		rival = true
	}
	return rival
}

// serviceTTL is the TTL of a set that Services share: the first one's, even if it names none.
func (s *slot) serviceTTL() record.Opt[uint32] {
	return slices.MinFunc(s.wishers, func(a, b wisher) int { return a.want.Object.Compare(b.want.Object) }).wish.TTL
}
