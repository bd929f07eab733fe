package engine

import (
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/plan"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/internal/dns/zone"
)

// zoneClaims is the engine's claims as one writer sees them.
type zoneClaims struct {
	engine *Engine
	zone   *providerZone
	writer *zone.Writer
}

// demandPart is an entry's part in a demand: some of its wants, or else a refusal.
type demandPart struct {
	entry   *entry
	wants   int
	refusal claim.Verdict
}

func (c *zoneClaims) Demand(name record.Name, owns func(record.Type) bool) (d zone.Demand) {
	e, z := c.engine, c.zone
	if e.config.Domains != nil && !e.config.Domains(name) || !slices.ContainsFunc(z.scopes, name.In) {
		return zone.Demand{Ignore: true}
	}
	e.mu.RLock()
	defer e.mu.RUnlock()
	entries := e.names[name]
	followsAddress := func(en *entry) bool { return e.targetAt(en, z.provider).Kind.Public() }
	// A writer that has been stopped must not plan: the routes no longer speak of its zone.
	if z.writer != c.writer || z.followsAddress && !slices.ContainsFunc(entries, followsAddress) {
		return zone.Demand{Ignore: true}
	}
	evidence := &evidence{engine: e, zone: z, name: name}
	if wildcard := z.wildcardCopies[name]; wildcard.isNeeded() && len(entries) == 0 {
		return e.demandOfWildcardCopy(z, name, wildcard, evidence)
	}
	keptBack := e.judgeInPool(z, name)
	parts := make([]demandPart, 0, len(entries))
	for _, en := range entries {
		routed, elsewhere := en.resultAt(z) != nil, !goesTo(en, z.provider)
		if elsewhere && !e.namesUnknownProvider(en.Claim) {
			continue
		}
		wants, refusal := e.resolve(en, z, name, evidence)
		if a := keptBack[en]; a.refused.State == claim.Failed {
			evidence.refuse(en.object.by)
			wants, refusal = nil, a.refused
		} else if a.undecided.State == claim.Failed {
			for i := range wants {
				wants[i].Refuse(a.undecided)
			}
		}
		if elsewhere { // it may be this provider, misspelt, so what is published stays as it is
			for i := range wants {
				wants[i].Refuse(claim.Verdict{State: claim.Failed, Reason: claim.ReasonNoZone})
			}
		}
		if !routed {
			// A longer zone has the name now. What was published here may still be in use, so it is kept current.
			wants = slices.DeleteFunc(wants, func(w plan.Want) bool { return !owns(w.Type()) })
		}
		d.AwaitsAddress = d.AwaitsAddress || en.public && e.address.pending()
		parts = append(parts, demandPart{en, len(wants), refusal})
		if d.Wants == nil {
			d.Wants = wants // This saves a copy: a want is large, and most names have one claim.
		} else {
			d.Wants = append(d.Wants, wants...)
		}
	}
	d.Evidence = evidence
	if len(parts) > 0 && !z.followsAddress {
		d.Answer = func(a zone.Answer) { c.answer(parts, a) }
	}
	if z.pool != nil {
		d.Answer = c.followWrites(name, d.Answer)
	}
	return d
}

// answer gives each entry the worst verdict of its wants.
func (c *zoneClaims) answer(parts []demandPart, a zone.Answer) {
	e := c.engine
	e.update(func() {
		for _, part := range parts {
			verdict := part.refusal
			for i, v := range a.Verdicts[:part.wants] {
				if i == 0 || v.State > verdict.State {
					verdict = v
				}
			}
			a.Verdicts = a.Verdicts[part.wants:]
			if why := c.zone.info.Inactive; why != "" && verdict.State == claim.Published {
				verdict = claim.Failure(claim.ReasonZoneInactive, "the records are written, but nothing answers with them in zone %s: %s", c.zone.info.Name, why)
			}
			r := part.entry.resultAt(c.zone)
			if r != nil && r.writer == c.writer && part.entry.Failover != nil && verdict.State == claim.Published {
				e.noteChecked(part.entry, r, a.Checked)
				verdict = e.failoverVerdict(part.entry, r)
			}
			if r == nil || r.writer != c.writer || r.judged && r.Verdict == verdict && !a.Wrote {
				continue
			}
			published := verdict.State == claim.Published
			// What was there at start belongs to the first sync, even if it had to wait for the address.
			r.wrote = a.Wrote && published && (r.judged || !part.entry.atStart)
			r.everWritten = r.everWritten || published && a.Wrote
			r.Verdict, r.judged = verdict, verdict.Reason != claim.ReasonPending
			for _, d := range a.Overwritten {
				if published && plan.SameClass(d.Type, part.entry.class()) {
					r.overwritten = append(r.overwritten, d)
				}
			}
			e.report(part.entry.object)
		}
	})
}
