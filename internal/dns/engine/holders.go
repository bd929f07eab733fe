package engine

import (
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// holder is a namespace that has records at a name, or a claim there that was admitted.
// What a namespace has by a rule that names it and what it has from a pool are two holders.
type holder struct {
	name record.Name
	// namespace is hashed, as in a mark.
	namespace string
	named     bool
	// object is the oldest of its claimants; nil if it is known only from a mark.
	object *claim.Object
	// marked says that the zone has its records. claimed is false once they only wait to be removed.
	marked, claimed bool
	// addresses says that the records direct traffic, and delegates that it has or may write NS or DS records.
	addresses, delegates bool
}

// domainOf is the name that a wildcard or a challenge name belongs to.
func domainOf(name record.Name) record.Name {
	if domain, ok := challengedDomain(name); ok {
		return domain
	}
	return withoutWildcard(name)
}

func isChallengeName(name record.Name) bool {
	_, ok := challengedDomain(name)
	return ok
}

// tally counts holders by name and namespace.
type tally map[record.Name]map[string]int

func (t tally) add(name record.Name, namespace string, n int) {
	if t[name] == nil {
		t[name] = map[string]int{}
	}
	if t[name][namespace] += n; t[name][namespace] == 0 {
		delete(t[name], namespace)
	}
	if len(t[name]) == 0 {
		delete(t, name)
	}
}

func (t tally) hasOther(name record.Name, namespace string) bool {
	_, own := t[name][namespace]
	return len(t[name]) > 1 || len(t[name]) == 1 && !own
}

// holderTable has the holders of one zone's names. No lookup costs more than a name has labels.
type holderTable struct {
	zone record.Name
	at   map[record.Name][]holder
	// below counts the holders at any depth under a name, pooledBelow those of them that are
	// claimed through a pool, and children those that a wildcard certificate there would cover.
	below, pooledBelow, children tally
}

func newHolderTable(zone record.Name) holderTable {
	return holderTable{zone: zone, at: map[record.Name][]holder{}, below: tally{}, pooledBelow: tally{}, children: tally{}}
}

func (t *holderTable) set(name record.Name, holders []holder) {
	if !slices.Equal(t.at[name], holders) {
		t.count(t.at[name], -1)
		t.count(holders, +1)
	}
	if t.at[name] = holders; len(holders) == 0 {
		delete(t.at, name)
	}
}

func (t *holderTable) count(holders []holder, n int) {
	for _, h := range holders {
		if domainOf(h.name) == h.name {
			t.children.add(h.name.Parent(), h.namespace, n)
		}
		for above := h.name.Parent(); above != "" && above.In(t.zone); above = above.Parent() {
			if t.below.add(above, h.namespace, n); h.claimed && !h.named {
				t.pooledBelow.add(above, h.namespace, n)
			}
		}
	}
}

// relatedHolders lists the holders of a name and of the names that go with it: a domain, its wildcard and its challenge name.
// Whoever has one of them can answer the ACME challenge for the domain.
func (t *holderTable) relatedHolders(name record.Name) []holder {
	domain := domainOf(name)
	names := []record.Name{domain, domain.Child("*"), domain.Child(challengeLabel)}
	if !slices.Contains(names, name) {
		names = append(names, name)
	}
	var all []holder
	for _, n := range names {
		all = append(all, t.at[n]...)
	}
	return all
}

// rank is lower for the holder with more right to a name.
func (h *holder) rank() int {
	switch {
	case isChallengeName(h.name) || h.delegates:
		return 2
	case !h.addresses:
		return 1
	}
	return 0
}

// displaces decides between two namespaces that hold related names, as they
// may have since before the rules: addresses come first, and then the older object.
func (h *holder) displaces(o *holder) bool {
	switch {
	case !h.claimed || !h.marked:
		return false
	case !o.marked:
		return !h.named
	case h.name != o.name && !isChallengeName(h.name) && !isChallengeName(o.name):
		return false // a domain and its wildcard go on side by side
	case h.rank() != o.rank() || h.named:
		return h.rank() < o.rank()
	case h.object == nil || o.object == nil:
		return false
	}
	return olderFirst(h.object, o.object) < 0
}

// poolRequest is what a namespace wants from a pool: records at a name, or a certificate for it.
type poolRequest struct {
	name record.Name
	// namespace is hashed.
	namespace            string
	addresses, delegates bool
	certificate          bool
}

// obstacle is why a pool refuses a request.
type obstacle struct {
	// domain is where a change of holders, at or below it, may end the refusal.
	domain record.Name
	cause  string
}

func heldBy(h holder, name record.Name) *obstacle {
	who := "another namespace"
	if h.object != nil {
		who = h.object.String()
	}
	cause := who + " holds this name"
	switch {
	case h.name == name:
	case h.delegates && name.Below(h.name):
		cause = who + " has delegated " + string(h.name) + ", which this name lies under"
	case domainOf(h.name) == domainOf(name):
		cause = who + " holds " + string(h.name) + ", which this name goes with"
	default:
		cause = who + " holds " + string(h.name) + ", and so can get a wildcard certificate that covers this name"
	}
	return &obstacle{domainOf(h.name), cause}
}

// pooledHolder is what a namespace has from a pool at exactly one name, or nil.
func (t *holderTable) pooledHolder(name record.Name, namespace string) *holder {
	for i, h := range t.at[name] {
		if h.namespace == namespace && h.claimed && !h.named {
			return &t.at[name][i]
		}
	}
	return nil
}

// judge returns nil if a request takes nothing from another namespace.
func (t *holderTable) judge(r poolRequest) *obstacle {
	here := t.pooledHolder(r.name, r.namespace)
	if o := t.judgeRelatedNames(r, here); o != nil {
		return o
	}
	if o := t.judgeNamesBelow(r, here); o != nil || here != nil {
		return o
	}
	return t.judgeNamesAbove(r)
}

func (t *holderTable) judgeRelatedNames(r poolRequest, here *holder) *obstacle {
	related, own := t.relatedHolders(r.name), here
	takesOver := false
	for i, h := range related {
		if h.namespace == r.namespace && h.claimed && !h.named && (own == nil || h.marked && (!own.marked || h.rank() < own.rank())) {
			own = &related[i]
		}
		// Addresses that nobody claims any more pass to the next claimant at once, so that the name goes on resolving.
		takesOver = takesOver || r.addresses && h.name == r.name && h.addresses && !h.claimed
	}
	newDelegation := r.delegates && (here == nil || !here.delegates)
	for _, rival := range related {
		switch {
		case rival.namespace == r.namespace:
		case !rival.claimed && (own != nil || takesOver):
		case own == nil, rival.displaces(own), newDelegation && rival.name == r.name:
			return heldBy(rival, r.name)
		case here == nil && (!rival.named || rival.name != own.name):
			return heldBy(rival, r.name)
		}
	}
	return nil
}

func (t *holderTable) judgeNamesBelow(r poolRequest, here *holder) *obstacle {
	domain := domainOf(r.name)
	newChallengeName := here == nil && isChallengeName(r.name)
	switch {
	case r.delegates && (t.pooledBelow.hasOther(r.name, r.namespace) || (here == nil || !here.delegates) && t.below.hasOther(r.name, r.namespace)):
		return &obstacle{domain, "another namespace holds a name below this one, which a delegation would take away"}
	case newChallengeName && domain == t.zone:
		return &obstacle{domain, "this name would give a wildcard certificate for the whole zone"}
	case (newChallengeName || r.certificate && r.name.IsWildcard()) && t.children.hasOther(domain, r.namespace):
		return &obstacle{domain, "another namespace holds a name that a certificate for *." + string(domain) + " covers"}
	}
	return nil
}

func (t *holderTable) judgeNamesAbove(r poolRequest) *obstacle {
	for above := r.name.Parent(); above.Below(t.zone); above = above.Parent() {
		for _, h := range t.at[above] {
			if h.delegates && h.namespace != r.namespace {
				return heldBy(h, r.name)
			}
		}
	}
	if parent := r.name.Parent(); domainOf(r.name) == r.name && parent != t.zone {
		for _, h := range t.at[parent.Child(challengeLabel)] {
			if h.namespace != r.namespace && !h.named {
				return heldBy(h, r.name)
			}
		}
	}
	return nil
}
