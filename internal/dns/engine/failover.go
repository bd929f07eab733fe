package engine

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/plan"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// checkedResult is how a claim with a check stands in one zone.
type checkedResult struct {
	// published has the claim's targets, or its fallback, as far as they are in the zone.
	published []record.Datum
	// peers has other owners' addresses, and says of each whether it has passed since it appeared.
	// One that its owner has put back is not taken out again before that, so the two cannot fight.
	peers map[record.Value]bool
	// hasOtherTypes is as in plan.Checked.
	hasOtherTypes bool
}

func (c *checkedResult) notePeer(p *probe) {
	if c == nil || p == nil || p.Health != claim.Passing {
		return
	}
	if _, isPeer := c.peers[p.Target]; isPeer {
		c.peers[p.Target] = true
	}
}

// fallbackData is an entry's fallback; empty if it has none, or none that is known.
func (e *Engine) fallbackData(en *entry) []record.Datum {
	switch {
	case en.Failover == nil || en.Failover.Fallback == nil:
		return nil
	case en.Failover.Fallback.Kind.Public():
		if r := e.address.resolve(en.Failover.Fallback.Kind, en.Suffix); len(r.unconfirmed) == 0 {
			return r.data
		}
		return nil
	}
	return en.Failover.Fallback.Data
}

// fallbackFromCarrierNAT is the resolution of a public target that connections from the internet do not reach.
func (e *Engine) fallbackFromCarrierNAT(en *entry, p *providerState, public resolution) resolution {
	// A family that only the fallback has would be a removal when carrier NAT ends.
	hasIPv6 := slices.Contains(public.unknown, record.AAAA) && e.address.hasIPv6() || len(public.data) > 0
	fallback := slices.DeleteFunc(slices.Clone(e.fallbackData(en)), func(d record.Datum) bool { return d.Type == record.AAAA && !hasIPv6 })
	unusable := func(r result) bool {
		return r.zone.provider == p && e.whyUnusable(en, r.zone, []record.Datum{{Type: record.A}}, fallback) != ""
	}
	if len(fallback) == 0 || en.Failover.Fallback.Kind.Public() || slices.ContainsFunc(en.results, unusable) {
		return public
	}
	r := resolution{data: fallback, origin: "the fallback target", isFallback: true}
	if !slices.ContainsFunc(fallback, func(d record.Datum) bool { return d.Type != record.A }) { // IPv6 goes on as before
		r.data, r.unconfirmed = append(r.data, public.data...), public.unconfirmed
		r.unknown = slices.DeleteFunc(public.unknown, func(t record.Type) bool { return t != record.AAAA || !hasIPv6 })
	}
	return r
}

// inheritPeers lets an entry that replaces others go on with what they knew of other owners' addresses.
func (e *Engine) inheritPeers(en *entry, replaced []result) {
	for _, old := range replaced {
		if r := en.resultAt(old.zone); r != nil && old.checked != nil && en.hasCheck() {
			r.checked = &checkedResult{peers: maps.Clone(old.checked.peers)}
			e.updateProbes(en)
		}
	}
}

// addChecks tells a want for addresses what its probes say.
func (e *Engine) addChecks(w *plan.Want, en *entry, z *providerZone, name record.Name, target resolution) {
	if !en.hasCheck() || e.config.Checker == nil || target.isFallback || !plan.SameClass(w.Type(), record.A) {
		return
	}
	w.Checks = &plan.Checks{Health: map[record.Value]claim.Health{}, PublicAddress: e.targetAt(en, z.provider).Kind.Public()}
	if r := en.resultAt(z); r != nil && r.checked != nil {
		for v, hasPassed := range r.checked.peers {
			if w.Checks.Health[v] = e.probeResult(en, v).Health; !hasPassed {
				w.Checks.Health[v] = min(w.Checks.Health[v], claim.NeverPassed)
			}
		}
	}
	for _, d := range target.data {
		if isProbed(d) {
			w.Checks.Health[d.Value] = e.probeResult(en, d.Value).Health
		}
	}
	fallback := e.fallbackData(en)
	for _, d := range fallback {
		w.Former = append(slices.Clip(w.Former), d.Value)
	}
	if r := en.resultAt(z); e.whyUnusable(en, z, target.data, fallback) == "" && (r == nil || !r.behindCarrierNAT) {
		w.Checks.Fallback, w.Checks.FallbackUnknown = wishes(name, en.Claim, fallback), en.Failover.Fallback != nil && len(fallback) == 0
	}
}

// whyUnusable says why a fallback could never take over from the targets.
func (e *Engine) whyUnusable(en *entry, z *providerZone, targets, fallback []record.Datum) string {
	hasType := func(data []record.Datum, t record.Type) bool {
		return slices.ContainsFunc(data, func(d record.Datum) bool { return d.Type == t })
	}
	isHost := hasType(fallback, record.CNAME)
	switch {
	case len(fallback) == 0:
	case e.admit(en, z.provider, fallback).refused.State == claim.Failed:
		return "no allow rule lets the namespace have such records here"
	case isHost && en.Shared:
		return "a host name cannot stand beside other clusters' addresses"
	case isHost != hasType(targets, record.CNAME) && !e.config.Policy.Deletes():
		return fmt.Sprintf("--policy=%s cannot replace addresses with a CNAME, or a CNAME with addresses", e.config.Policy)
	case isHost && en.Name == z.info.Name && !z.info.ApexCNAME:
		return "the apex of a zone cannot be a CNAME"
	case isHost, hasType(targets, record.CNAME):
	case !slices.ContainsFunc(fallback, func(d record.Datum) bool { return hasType(targets, d.Type) }):
		return "it has no address of the targets' family"
	}
	return ""
}

// noteChecked keeps what a plan found at the name of an entry, and has the peers probed.
func (e *Engine) noteChecked(en *entry, r *result, found *plan.Checked) {
	before, target := r.checked, e.resolveTarget(en, r.zone.provider)
	r.behindCarrierNAT = target.isFallback
	if r.checked = nil; found != nil && en.hasCheck() && e.config.Checker != nil {
		own := slices.Concat(target.data, e.fallbackData(en))
		r.checked = &checkedResult{peers: map[record.Value]bool{}, hasOtherTypes: found.HasOtherTypes}
		r.checked.published = slices.DeleteFunc(own, func(d record.Datum) bool { return !slices.Contains(found.Published, d.Value) })
		for _, v := range found.Peers {
			r.checked.peers[v] = before != nil && before.peers[v]
		}
	}
	e.updateProbes(en)
	if r.checked == nil {
		return
	}
	for v := range r.checked.peers {
		r.checked.notePeer(en.probes[v])
	}
	if len(r.checked.peers) > 0 && (before == nil || !maps.Equal(before.peers, r.checked.peers)) {
		e.queueName(en) // The probes may be running already, and then report nothing new.
	}
}

// failoverVerdict is the verdict for a claim with a check or a fallback, once its plan has been carried out.
func (e *Engine) failoverVerdict(en *entry, r *result) claim.Verdict {
	target, fallback := e.resolveTarget(en, r.zone.provider), e.fallbackData(en)
	verdict := func(reason claim.Reason, message string) claim.Verdict {
		if r.checked != nil && len(r.checked.published) == 0 {
			return claim.Verdict{State: claim.Waiting, Reason: reason, Message: message}
		}
		return claim.Verdict{State: claim.Published, Reason: reason, Message: message}
	}
	if target.isFallback {
		return verdict(claim.ReasonFallbackInUse, "the public address is behind carrier NAT, so the name points at "+string(fallback[0].Value))
	}
	findings := e.describeTargets(en, r, target.data)
	onFallback := r.checked != nil && slices.ContainsFunc(r.checked.published, func(d record.Datum) bool { return !slices.Contains(target.data, d) })
	if onFallback {
		causes := slices.Concat(findings[claim.ReasonNoHealthyTarget], findings[claim.ReasonCheckFailed], findings[claim.ReasonCheckNeverPassed])
		return verdict(claim.ReasonFallbackInUse, someOf(slices.Insert(causes, 0, "the name points at "+string(fallback[0].Value)+" until a target passes")))
	}
	why := e.whyUnusable(en, r.zone, target.data, fallback)
	if r.checked != nil && r.checked.hasOtherTypes && len(fallback) > 0 && fallback[0].Type == record.CNAME && en.Name != r.zone.info.Name {
		why = "a CNAME cannot stand beside the name's other records"
	}
	if why != "" {
		findings[claim.ReasonFallbackUnusable] = []string{"signpost.dev/fallback-target cannot take over: " + why}
	}
	for _, reason := range []claim.Reason{
		claim.ReasonNoHealthyTarget, claim.ReasonChecksSuspended, claim.ReasonCheckFailed, claim.ReasonCheckNeverPassed, claim.ReasonNotChecked, claim.ReasonFallbackUnusable,
	} {
		if len(findings[reason]) > 0 {
			return verdict(reason, someOf(findings[reason]))
		}
	}
	if r.checked != nil && len(r.checked.published) == 0 {
		return waitingFor("a target to pass " + en.Failover.Check.String())
	}
	return claim.Verdict{State: claim.Published, Reason: claim.ReasonPublished}
}

// describeTargets has a sentence for each target that does not simply pass, by the reason that it is for.
func (e *Engine) describeTargets(en *entry, r *result, targets []record.Datum) map[claim.Reason][]string {
	findings := map[claim.Reason][]string{}
	for _, d := range targets {
		if !en.hasCheck() || !isProbed(d) {
			continue
		}
		p, check := e.probeResult(en, d.Value), en.Failover.Check
		add := func(reason claim.Reason, format string, args ...any) {
			findings[reason] = append(findings[reason], string(d.Value)+" "+fmt.Sprintf(format, args...))
		}
		cause, published := "", r.checked == nil || slices.Contains(r.checked.published, d)
		if p.Cause != "" {
			cause = " (" + p.Cause + ")"
		}
		switch {
		case p.Health == claim.Unchecked:
			add(claim.ReasonNotChecked, "is published unchecked: %s", p.Cause)
		case p.Suspended:
			add(claim.ReasonChecksSuspended, "fails %s, as nearly all targets do, and stays", check)
		case p.Health == claim.NeverPassed && published:
			add(claim.ReasonCheckNeverPassed, "has never passed %s%s, and stays", check, cause)
		case p.Health == claim.NeverPassed:
			add(claim.ReasonCheckNeverPassed, "has never passed %s%s, and is not added", check, cause)
		case p.Health == claim.HeldOut && !published:
			add(claim.ReasonCheckFailed, "passes %s again, and is left out a while longer because it has failed repeatedly", check)
		case p.Health >= claim.Failing && !published:
			add(claim.ReasonCheckFailed, "fails %s%s, and is left out", check, cause)
		case p.Health >= claim.Failing:
			add(claim.ReasonNoHealthyTarget, "fails %s%s, and stays because no other %s record is known to answer", check, cause, d.Type)
		}
	}
	return findings
}

func someOf(sentences []string) string {
	const most = 5
	if len(sentences) > most {
		sentences = append(sentences[:most:most], fmt.Sprintf("and %d more", len(sentences)-most))
	}
	return strings.Join(sentences, "; ")
}
