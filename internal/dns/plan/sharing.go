package plan

import (
	"cmp"
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// sharing is how several objects compete for a name, and merge there.
type sharing interface {
	// rank puts the class's wants in order, best first.
	rank(c *classPlan)
	party(by mark.Claimant) string
	// holderScope is the same for set identifiers whose sets must have one holder.
	holderScope(setID string) string
	// losersYield says that a want which loses to another of its party also loses its values.
	losersYield() bool
	// objection says why a wish cannot join those that a set has, though DNS would allow it.
	objection(s *setPlan, w *Want, wish record.Wish) claim.Verdict
	// merge gives the options for a set. It may reorder the wishers.
	merge(s *setPlan) record.Options
	compareShares(a, b mark.Share) int
}

// byNamespace is signpost's own sharing.
type byNamespace struct{}

// rank puts first a want that is already served, then the one a mark names, then the oldest.
func (byNamespace) rank(c *classPlan) {
	ownsRecords := slices.ContainsFunc(c.sets, func(s *setPlan) bool { return s.owned })
	served := func(w *Want) bool {
		return len(w.Wishes) == 0 || slices.ContainsFunc(w.Wishes, func(x record.Wish) bool { return c.set(x.Key).old != nil }) || !ownsRecords
	}
	slices.SortStableFunc(c.wants, func(a, b *Want) int {
		return cmp.Or(prefer(served, a, b), prefer(c.named, a, b), compareAge(a, b), slices.CompareFunc(a.Wishes, b.Wishes, compareWishes))
	})
}

func (byNamespace) party(by mark.Claimant) string { return by.Namespace }

func (byNamespace) holderScope(string) string { return "" }

func (byNamespace) losersYield() bool { return false }

func (byNamespace) objection(*setPlan, *Want, record.Wish) claim.Verdict { return claim.Verdict{} }

func (byNamespace) merge(s *setPlan) record.Options {
	// Rank depends on what the zone holds; age gives the same options whatever came first.
	slices.SortStableFunc(s.wishers, func(a, b wisher) int {
		return cmp.Or(compareAge(a.want, b.want), cmp.Compare(a.wish.TTL.Value, b.wish.TTL.Value))
	})
	return s.options()
}

func (byNamespace) compareShares(a, b mark.Share) int {
	return cmp.Or(cmp.Compare(a.By.Kind, b.By.Kind), cmp.Compare(a.By.Namespace, b.By.Namespace), cmp.Compare(a.By.Object, b.By.Object))
}

// prefer orders what passes test before what does not.
func prefer[T any](test func(T) bool, a, b T) int {
	switch passes := test(a); {
	case passes == test(b):
		return 0
	case passes:
		return -1
	}
	return 1
}

// named reports whether a mark of the class names the want's object.
func (c *classPlan) named(w *Want) bool { return c.marked[w.By] }

func compareAge(a, b *Want) int {
	return cmp.Or(a.Created.Compare(b.Created), a.Object.Compare(b.Object))
}

func compareWishes(a, b record.Wish) int {
	return cmp.Or(a.Compare(b.Key), slices.Compare(a.Values, b.Values))
}
