package plan

import (
	"cmp"
	"net/netip"
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// bySource is external-dns's sharing: each kind is a party, and rivals are ranked by their targets.
type bySource struct{}

func (bySource) rank(c *classPlan) {
	c.respectSets()
	direct := func(w *Want) bool { return w.Wishes[0].Type != record.CNAME }
	slices.SortStableFunc(c.wants, func(a, b *Want) int {
		if len(a.Wishes) == 0 || len(b.Wishes) == 0 {
			return cmp.Compare(len(b.Wishes), len(a.Wishes))
		}
		x, y := a.Wishes[0].Values, b.Wishes[0].Values
		return cmp.Or(prefer(direct, a, b), prefer(c.named, a, b), cmp.Compare(len(x), len(y)), slices.CompareFunc(x, y, compareTargets), a.Object.Compare(b.Object))
	})
}

// Traefik's three kinds are one source, whose targets external-dns merges.
func (bySource) party(by mark.Claimant) string {
	if by.Kind == claim.IngressRouteTCP || by.Kind == claim.IngressRouteUDP {
		return string(claim.IngressRoute)
	}
	return string(by.Kind)
}

// Routing policies are how different sources share a name.
func (bySource) holderScope(setID string) string { return setID }

func (bySource) losersYield() bool { return true }

func (bySource) objection(s *setPlan, w *Want, wish record.Wish) claim.Verdict {
	if s.key != wish.Key || len(s.wishers) == 0 || w.By.Kind == claim.Service {
		return claim.Verdict{}
	}
	if first := s.wishers[0]; first.wish.TTL != wish.TTL && !slices.Equal(first.wish.Values, wish.Values) {
		return claim.Failure(claim.ReasonConflict, "%s wants this name with another TTL, and only equal TTLs merge; make them agree", first.want.Object)
	}
	return claim.Verdict{}
}

// merge prefers the options of the object that the mark will name: the first by name among those with the winner's TTL.
func (bySource) merge(s *setPlan) record.Options {
	if len(s.wishers) == 0 {
		return record.Options{}
	}
	winner := s.wishers[0]
	services := winner.want.By.Kind == claim.Service
	apart := func(o wisher) bool { return !services && o.wish.TTL != winner.wish.TTL }
	slices.SortStableFunc(s.wishers, func(a, b wisher) int {
		return cmp.Or(prefer(apart, b, a), a.want.Object.Compare(b.want.Object))
	})
	options := s.options()
	// A set that Services share has the first one's TTL, even if that names none.
	if services {
		options.TTL = s.wishers[0].wish.TTL
	}
	return options
}

func (bySource) compareShares(a, b mark.Share) int { return a.Object.Compare(b.Object) }

// respectSets serves a takeover from external-dns, which settles rivalry for
// each type alone: it may have given A to one object and AAAA to another. A
// want gives up the sets that a rival holds, as long as it has another left.
func (c *classPlan) respectSets() {
	for _, w := range c.wants {
		free := slices.DeleteFunc(slices.Clone(w.Wishes), func(wish record.Wish) bool { return c.heldByRival(w, wish) })
		if len(free) > 0 {
			w.Wishes = free
		}
	}
}

func (c *classPlan) heldByRival(w *Want, wish record.Wish) bool {
	s := c.set(wish.Key)
	m := s.firstMark(ours)
	if s.old == nil || m == nil {
		return false
	}
	rival := false
	for _, o := range c.wantsOf(m.By) {
		i := slices.IndexFunc(o.Wishes, func(x record.Wish) bool { return x.Key == wish.Key })
		if i < 0 {
			continue
		}
		if c.sharing.party(o.By) == c.sharing.party(w.By) && (w.By.Kind == claim.Service || o.Wishes[i].TTL == wish.TTL) {
			return false
		}
		rival = true
	}
	return rival
}

// compareTargets orders addresses by number, and before host names.
func compareTargets(a, b record.Value) int {
	x, errX := netip.ParseAddr(string(a))
	y, errY := netip.ParseAddr(string(b))
	switch {
	case errX == nil && errY == nil:
		return x.Compare(y)
	case errX == nil:
		return -1
	case errY == nil:
		return 1
	}
	return cmp.Compare(a, b)
}
