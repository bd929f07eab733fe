package plan

import (
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// A check never causes a Removal: it leaves an address out only while another
// of its type stays in, or while the fallback takes its place.

// Checks is what the probes of one want say.
type Checks struct {
	// Health has the want's targets, and the Peers that an earlier plan listed.
	Health map[record.Value]claim.Health
	// Fallback has the sets that take over while no target passes.
	Fallback []record.Wish
	// PublicAddress says that the targets are our own public addresses, which a probe from inside may be unable to reach.
	PublicAddress bool
}

// Checked is how a name with checks stands after a plan.
type Checked struct {
	// Published has the name's addresses or CNAME, whoever owns them.
	Published []record.Datum
	// Peers has those addresses that other owners have agreed to have checked.
	Peers []record.Value
}

func isChecked(w *Want) bool { return w.Checks != nil }

// useFallbacks gives wants their fallback in place of targets that do not answer.
func (c *classPlan) useFallbacks() {
	if !slices.ContainsFunc(c.wants, isChecked) {
		return
	}
	asking := slices.DeleteFunc(slices.Clone(c.wants), func(w *Want) bool { return len(w.Wishes) == 0 })
	health := healthOf(asking)
	var answers, undecided, failed bool
	for _, h := range health {
		answers, undecided, failed = answers || h <= claim.Passing, undecided || h == claim.Undecided, failed || h >= claim.HeldOut
	}
	if answers {
		return
	}
	allFail := failed && !undecided && !c.peerRemains(asking)
	mayBeCNAME := c.cnameMayReplaceAll(asking, health)
	for _, w := range asking { // Each has checks, or its targets would count as answering.
		fallback := w.Checks.Fallback
		if len(fallback) > 0 && (allFail || c.isPublished(fallback)) && (mayBeCNAME || fallback[0].Type != record.CNAME) {
			c.useFallback(w)
		}
	}
}

// healthOf has the health of each wished value. Where wants disagree, the best counts.
func healthOf(wants []*Want) map[record.Value]claim.Health {
	health := map[record.Value]claim.Health{}
	for _, w := range wants {
		for _, wish := range w.Wishes {
			noteHealth(health, w, wish)
		}
	}
	return health
}

func noteHealth(health map[record.Value]claim.Health, w *Want, wish record.Wish) {
	for _, v := range wish.Values {
		h := claim.Unchecked
		if isChecked(w) {
			h = w.Checks.Health[v]
		}
		if other, known := health[v]; !known || h < other {
			health[v] = h
		}
	}
}

func (c *classPlan) isPublished(wishes []record.Wish) bool {
	return slices.ContainsFunc(wishes, func(wish record.Wish) bool {
		return slices.ContainsFunc(c.set(wish.Key).values, func(v value) bool { return v.ours && slices.Contains(wish.Values, v.Value) })
	})
}

// peerRemains reports whether another owner has an address here that is not known to fail.
func (c *classPlan) peerRemains(wants []*Want) bool {
	for _, s := range c.sets {
		if slices.ContainsFunc(s.values, func(v value) bool { return v.theirs && !v.ours && s.healthOfPeer(v.Value, wants) < claim.HeldOut }) {
			return true
		}
	}
	return false
}

// cnameMayReplaceAll reports whether every want falls back to a CNAME, and whether that would displace only checked addresses.
func (c *classPlan) cnameMayReplaceAll(wants []*Want, checked map[record.Value]claim.Health) bool {
	for _, s := range c.sets {
		for _, v := range s.values {
			if _, ok := checked[v.Value]; !ok && s.key.Type != record.CNAME {
				return false
			}
		}
	}
	return !slices.ContainsFunc(wants, func(w *Want) bool { return len(w.Checks.Fallback) == 0 || w.Checks.Fallback[0].Type != record.CNAME })
}

// useFallback replaces the wishes that the fallback has values for, or cannot stand beside.
func (c *classPlan) useFallback(w *Want) {
	var wishes []record.Wish
	for _, fallback := range w.Checks.Fallback {
		// A type that only the fallback has would be a removal when the targets return.
		if slices.ContainsFunc(w.Wishes, func(wish record.Wish) bool { return replaces(fallback, wish) }) {
			wishes = append(wishes, fallback)
		}
	}
	for _, wish := range w.Wishes {
		if !slices.ContainsFunc(wishes, func(fallback record.Wish) bool { return replaces(fallback, wish) }) {
			wishes = append(wishes, wish)
			continue
		}
		w.Former = slices.Concat(w.Former, wish.Values)
	}
	w.Wishes = wishes
	c.refuseUnsupported(w)
	c.refuseIfBlocked(w)
}

func replaces(fallback, wish record.Wish) bool {
	return fallback.Key == wish.Key || clash(fallback.Key, wish.Key)
}

// healthOfPeer is the health of another owner's address, as the probes of wants see it.
func (s *setPlan) healthOfPeer(v record.Value, wants []*Want) claim.Health {
	if !s.agreesToChecks(v) {
		return claim.Unchecked
	}
	best, probed := claim.Undecided, false
	for _, w := range wants {
		if !isChecked(w) {
			continue
		}
		if h, ok := w.Checks.Health[v]; ok && (!probed || h < best) {
			best, probed = h, true
		}
	}
	return best
}

// agreesToChecks reports whether every other owner of v has agreed that it is taken out when it fails.
func (s *setPlan) agreesToChecks(v record.Value) bool {
	marks := s.covering(theirs, v)
	return firstOfSide(marks, theirs) != nil && !slices.ContainsFunc(marks, func(m *foundMark) bool { return m.side == theirs && (!m.Checked || !m.Shared) })
}

// addressChoice is the health of the addresses in one set: those that we wish for, and those of other owners.
type addressChoice struct {
	*setPlan
	own, peers map[record.Value]claim.Health
}

// leaveOutFailing decides which addresses of a set are not published.
func (c *classPlan) leaveOutFailing(s *setPlan) {
	if !slices.ContainsFunc(s.wishers, func(o wisher) bool { return isChecked(o.want) }) || s.hasOneValue() {
		return
	}
	a := newAddressChoice(s)
	if !a.any(func(_ record.Value, h claim.Health) bool { return h <= claim.Undecided }) {
		for v, h := range a.own { // One that answers is better than none, however often it has failed.
			if h == claim.HeldOut {
				a.own[v] = claim.Passing
			}
		}
	}
	remains := func(v record.Value, h claim.Health) bool {
		return h <= claim.Passing || h == claim.NeverPassed && s.old.Has(v)
	}
	ownRemains, anyRemains, checkWorks := anyOf(a.own, remains), a.any(remains), a.checkIsKnownToWork()
	// Where two owners' writes can cross, each might rely on the address that the other takes out. So one of them waits.
	leaves := func(h claim.Health, mayCross bool) bool {
		return anyRemains && h >= claim.HeldOut && (h != claim.Failing || !mayCross || c.writesFirst(s))
	}
	s.leftOut = map[record.Value]bool{}
	for v, h := range a.own {
		if s.old.Has(v) {
			s.leftOut[v] = leaves(h, !ownRemains)
		} else {
			s.leftOut[v] = h > claim.Passing && (h != claim.NeverPassed || checkWorks)
		}
	}
	for v, h := range a.peers {
		s.leftOut[v] = h != claim.HeldOut && leaves(h, true) && c.Policy.Deletes()
	}
	// A set is never empty. The addresses that may be well come first.
	for _, worst := range []claim.Health{claim.NeverPassed, claim.StillFailing} {
		if a.any(func(v record.Value, _ claim.Health) bool { return !s.leftOut[v] }) {
			break
		}
		for v, h := range a.own {
			s.leftOut[v] = h > worst
		}
	}
}

func newAddressChoice(s *setPlan) addressChoice {
	a := addressChoice{s, map[record.Value]claim.Health{}, map[record.Value]claim.Health{}}
	var wants []*Want
	for _, o := range s.wishers {
		wants = append(wants, o.want)
		noteHealth(a.own, o.want, o.wish)
	}
	for _, v := range s.values {
		if v.theirs && !s.isWished(v.Value) {
			a.peers[v.Value] = s.healthOfPeer(v.Value, wants)
		}
	}
	return a
}

func (a addressChoice) any(test func(record.Value, claim.Health) bool) bool {
	return anyOf(a.own, test) || anyOf(a.peers, test)
}

func anyOf(health map[record.Value]claim.Health, test func(record.Value, claim.Health) bool) bool {
	for v, h := range health {
		if test(v, h) {
			return true
		}
	}
	return false
}

// checkIsKnownToWork reports whether some address may have passed, so that one which never has is probably down.
// That another cluster's address passes says nothing about whether we can reach our own public one.
func (a addressChoice) checkIsKnownToWork() bool {
	mayHavePassed := func(_ record.Value, h claim.Health) bool { return h != claim.Unchecked && h != claim.NeverPassed }
	public := slices.ContainsFunc(a.wishers, func(o wisher) bool { return isChecked(o.want) && o.want.Checks.PublicAddress })
	return anyOf(a.own, mayHavePassed) || !public && anyOf(a.peers, mayHavePassed)
}

// writesFirst reports whether we need not wait for another owner of the set to act on a failure.
func (c *classPlan) writesFirst(s *setPlan) bool {
	return c.Zone.Conditional || !slices.ContainsFunc(s.marks, func(m *foundMark) bool { return m.side == theirs && m.Checked && m.Owner < c.Owner })
}

// reportChecked fills in Result.Checked, once the sets are built.
func (c *classPlan) reportChecked() {
	if !slices.ContainsFunc(c.wants, isChecked) {
		return
	}
	c.result.Checked = &Checked{}
	for _, s := range c.sets {
		for _, v := range record.Lookup(c.after, c.name, s.key).Values() {
			c.result.Checked.Published = append(c.result.Checked.Published, record.Datum{Type: s.key.Type, Value: v})
			if len(s.wishers) > 0 && !s.isWished(v) && s.agreesToChecks(v) {
				c.result.Checked.Peers = append(c.result.Checked.Peers, v)
			}
		}
	}
}
