package plan

import (
	"slices"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// Want is one claim, resolved for one zone. Its types are of one class.
type Want struct {
	Object  claim.Ref
	Created time.Time
	By      mark.Claimant
	Labels  map[string]string
	Shared  bool
	Wishes  []record.Wish
	// Unknown lists types for which the claim may want values that we do not know.
	Unknown []record.Type
	// Unconfirmed lists types whose wish may be older than the record: it fills a missing set and changes none.
	Unconfirmed []record.Type
	// LastKnown is what the claim asked for before its target became unknown. These values stay.
	LastKnown []record.Datum
	// OnlyLastKnown says that the claim keeps no value but those.
	OnlyLastKnown bool
	// Former has values that the claim may have published, and is known not to want unless it wishes for them.
	Former []record.Value
	// Checks is nil unless the claim's targets are checked.
	Checks *Checks
	// Listed says that a listing found the claim, so it may be much older than this process.
	Listed bool
	// New says that this install has not yet written the claim, other than at its start.
	New bool
	// MayHaveOthers says that the object may have further claims for these sets that we have never read.
	MayHaveOthers bool
	// Verdict is the answer for a want that has no wishes.
	Verdict claim.Verdict

	// refusedTypes has the types that a refused want asked for.
	refusedTypes []record.Type
	// refusedWishes are the wishes that it had.
	refusedWishes []record.Wish
	// yielded says that the want lost to another and gives up its values too.
	yielded bool
	// usesFallback says that the wishes are those of the fallback.
	usesFallback bool
}

// Refuse turns the want into one that asks for nothing and keeps what it has.
func (w *Want) Refuse(v claim.Verdict) {
	if len(w.Wishes) > 0 {
		w.refusedTypes, w.refusedWishes = slices.Clone(w.Unknown), w.Wishes
	}
	for _, wish := range w.Wishes {
		w.refusedTypes = append(w.refusedTypes, wish.Type)
	}
	w.Unknown, w.Wishes, w.Verdict = w.class().types(), nil, v
}

// Type is one of the types that the want is about.
func (w *Want) Type() record.Type {
	if len(w.Wishes) > 0 {
		return w.Wishes[0].Type
	}
	return w.Unknown[0]
}

// Same reports whether both are one object's want for the same sets.
func (w *Want) Same(o Want) bool {
	return w.Object == o.Object && slices.EqualFunc(w.Wishes, o.Wishes, record.Wish.Equal)
}

func (w *Want) setID() string {
	if len(w.Wishes) == 0 {
		return ""
	}
	return w.Wishes[0].ID
}

func (w *Want) failed() bool { return len(w.Wishes) == 0 && w.Verdict.State == claim.Failed }

func (w *Want) class() class { return classOf(w.Type()) }

// asksFor reports whether the want has a wish for v in the set with that key.
func (w *Want) asksFor(key record.Key, v record.Value) bool {
	return hasValue(w.Wishes, key, v)
}

func hasValue(wishes []record.Wish, key record.Key, v record.Value) bool {
	return slices.ContainsFunc(wishes, func(wish record.Wish) bool {
		_, found := slices.BinarySearch(wish.Values, v)
		return found && wish.Key == key
	})
}

// protectNewerRecords keeps unconfirmed wishes from changing a set that exists.
func (p *planner) protectNewerRecords(w *Want) {
	if len(w.Unconfirmed) == 0 || len(w.Wishes) == 0 {
		return
	}
	var usable []record.Wish
	for _, wish := range w.Wishes {
		exists := slices.ContainsFunc(p.Sets, func(s record.Set) bool {
			return s.Name == p.name && (s.Key == wish.Key || clash(s.Key, wish.Key))
		})
		if exists && slices.Contains(w.Unconfirmed, wish.Type) {
			w.Unknown = append(slices.Clip(w.Unknown), wish.Type, record.CNAME)
			if !record.Lookup(p.Sets, p.name, wish.Key).Has(wish.Values[0]) {
				continue
			}
		}
		usable = append(usable, wish)
	}
	w.Wishes = usable
}
