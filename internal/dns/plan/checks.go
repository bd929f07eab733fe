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
	// FallbackUnknown says that there is a fallback, and that its values are not known now.
	FallbackUnknown bool
	// PublicAddress says that the targets are our own public addresses, which a probe from inside may be unable to reach.
	PublicAddress bool
}

// Checked is how a name with checks stands after a plan.
type Checked struct {
	// Published has the name's addresses or CNAME, whoever owns them.
	Published []record.Value
	// Peers has those addresses that other owners have agreed to have checked.
	Peers []record.Value
	// HasOtherTypes says that the name has records beside which a CNAME cannot stand.
	HasOtherTypes bool
}

func isChecked(w *Want) bool { return w.Checks != nil }

// useFallbacks gives wants their fallback in place of targets that do not answer.
func (c *classPlan) useFallbacks() {
	if !slices.ContainsFunc(c.wants, isChecked) {
		return
	}
	asking := slices.DeleteFunc(slices.Clone(c.wants), func(w *Want) bool { return len(w.Wishes) == 0 })
	health := healthOf(asking)
	if anyOf(health, func(_ record.Value, h claim.Health) bool { return h <= claim.Passing }) {
		return
	}
	undecided := anyOf(health, func(_ record.Value, h claim.Health) bool { return h == claim.Undecided })
	peer := c.bestPeer(asking)
	allFail := !undecided && peer >= claim.HeldOut && c.oneTypeFailsWhole(asking, health)
	// What we publish is then a fallback or an earlier target, and a restart forgets which.
	publishesOthers := slices.ContainsFunc(c.sets, func(s *setPlan) bool { return s.owned }) && peer >= claim.HeldOut &&
		!slices.ContainsFunc(asking, func(w *Want) bool { return c.isPublished(w.Wishes) })
	mayBeCNAME := c.cnameMayReplaceAll(asking, health)
	for _, w := range asking { // Each has checks, or its targets would count as passing.
		switch fallback := w.Checks.Fallback; {
		case publishesOthers && w.Checks.FallbackUnknown:
			w.Refuse(waitingForCheck)
		case len(fallback) == 0, fallback[0].Type == record.CNAME && !mayBeCNAME:
		case allFail, c.isPublished(fallback) && peer != claim.Passing:
			c.useFallback(w)
		case !publishesOthers || w.Checks.PublicAddress:
		case undecided:
			w.Refuse(waitingForCheck)
		default:
			c.useFallback(w)
		}
	}
}

var waitingForCheck = claim.Verdict{State: claim.Waiting, Reason: claim.ReasonWaitingForTarget, Message: "waiting for a target to pass its check; what is published stays"}

// oneTypeFailsWhole reports whether the targets of some type have failed, with none published that has only never passed.
func (c *classPlan) oneTypeFailsWhole(wants []*Want, health map[record.Value]claim.Health) bool {
	failed, remains := map[record.Key]bool{}, map[record.Key]bool{}
	for _, w := range wants {
		for _, wish := range w.Wishes {
			for _, v := range wish.Values {
				failed[wish.Key] = failed[wish.Key] || health[v] >= claim.HeldOut
				remains[wish.Key] = remains[wish.Key] || health[v] == claim.NeverPassed && c.set(wish.Key).old.Has(v)
			}
		}
	}
	return slices.ContainsFunc(c.sets, func(s *setPlan) bool { return failed[s.key] && !remains[s.key] })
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

// bestPeer is the health of the best address that another owner has here. One that passes comes before one that is unchecked.
func (c *classPlan) bestPeer(wants []*Want) claim.Health {
	best := claim.StillFailing
	for _, s := range c.sets {
		for _, v := range s.values {
			if !v.theirs || v.ours {
				continue
			}
			h := s.healthOfPeer(v.Value, wants)
			if best = min(best, h); h == claim.Passing {
				return h
			}
		}
	}
	return best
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
	w.Wishes, w.usesFallback = wishes, true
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
	ownRemains, anyRemains, needsNoUnproven := anyOf(a.own, remains), a.any(remains), a.needsNoUnprovenAddress()
	// Where two owners' writes can cross, each might rely on the address that the other takes out. So one of them waits.
	leaves := func(h claim.Health, mayCross bool) bool {
		return anyRemains && h >= claim.HeldOut && (h != claim.Failing || !mayCross || c.writesFirst(s))
	}
	s.leftOut = map[record.Value]bool{}
	for v, h := range a.own {
		if s.old.Has(v) {
			s.leftOut[v] = leaves(h, !ownRemains)
		} else {
			s.leftOut[v] = h > claim.Passing && (h != claim.NeverPassed || needsNoUnproven)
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

// needsNoUnprovenAddress reports whether an address that has never passed is probably down, since the check works for another.
// For our own public address, which may lack hairpin NAT, only another of ours that may be well shows that.
func (a addressChoice) needsNoUnprovenAddress() bool {
	mayBeWell := func(_ record.Value, h claim.Health) bool { return h == claim.Passing || h == claim.Undecided }
	hasFailed := func(_ record.Value, h claim.Health) bool { return h >= claim.HeldOut }
	public := slices.ContainsFunc(a.wishers, func(o wisher) bool { return isChecked(o.want) && o.want.Checks.PublicAddress })
	return anyOf(a.own, mayBeWell) || !public && (anyOf(a.own, hasFailed) || anyOf(a.peers, mayBeWell))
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
	c.result.Checked = &Checked{HasOtherTypes: slices.ContainsFunc(c.Sets, func(s record.Set) bool { return s.Name == c.name && classOf(s.Type) != c.class })}
	for _, s := range c.sets {
		for _, v := range record.Lookup(c.after, c.name, s.key).Values() {
			c.result.Checked.Published = append(c.result.Checked.Published, v)
			if len(s.wishers) > 0 && !s.isWished(v) && s.agreesToChecks(v) {
				c.result.Checked.Peers = append(c.result.Checked.Peers, v)
			}
		}
	}
}
