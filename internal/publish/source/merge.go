package source

import (
	"cmp"
	"reflect"
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/claim"
)

// mergeClaims joins the claims that several parents gave for one name.
func (b *builder) mergeClaims() {
	slices.SortStableFunc(b.claims, func(a, b claim.Claim) int { return cmp.Compare(a.Name, b.Name) })
	merged := b.claims[:0]
	for _, c := range b.claims {
		if len(merged) == 0 || !mergeInto(&merged[len(merged)-1], c) {
			merged = append(merged, c)
		}
	}
	b.claims = merged
	if b.parentUnreadable || b.view.Err() != nil {
		for i := range b.claims {
			b.claims[i].Target.Partial = !b.claims[i].Target.Kind.Public()
		}
	}
}

// mergeInto adds next's values to first, if the two claims differ in nothing else.
func mergeInto(first *claim.Claim, next claim.Claim) bool {
	t, gateways := next.Target, withOwnTarget(next)
	next.Target, next.Gateways = first.Target, first.Gateways
	if t.Kind != first.Target.Kind && (t.Kind.Public() || first.Target.Kind.Public()) || !reflect.DeepEqual(*first, next) {
		return false
	}
	first.Gateways = append(withOwnTarget(*first), gateways...)
	first.Target.Kind = max(first.Target.Kind, t.Kind)
	first.Target.Partial = first.Target.Partial || t.Partial
	first.Target.Data = addressesOrOneHost(sortedData(slices.Concat(first.Target.Data, t.Data)))
	return true
}

// withOwnTarget copies a claim's Gateways, so that each keeps its own target when the claim is merged with another.
func withOwnTarget(c claim.Claim) []claim.Gateway {
	gateways := slices.Clone(c.Gateways)
	if len(gateways) == 1 {
		gateways[0].Target = new(c.Target)
	}
	return gateways
}
