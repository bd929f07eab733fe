package engine

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/internal/dns/zone"
)

// A record at _acme-challenge.app makes app exist, and a name that exists is no
// longer answered by the wildcard beside it, nor is anything below it. So for as
// long as the challenge stands, app and *.app get copies of our wildcard's
// records. They are marked as the wildcard's, so a crash leaves only unclaimed names.

// coverWithin bounds how long a challenge waits for its copies.
const coverWithin = 10 * time.Second

type wildcardCopy struct {
	wildcard record.Name
	// claimants are the wildcard's, whom the copy's marks name.
	claimants map[mark.Claimant]bool
	// challenges are the values of the challenges that need it. The last of them ended at lastNeeded.
	challenges map[record.Value]bool
	lastNeeded time.Time
	// judged says that it has been planned, and published that the zone has it.
	judged, published bool
}

func (c *wildcardCopy) isNeeded() bool { return c != nil && len(c.challenges) > 0 }

func (c *wildcardCopy) isOf(by mark.Claimant) bool { return c != nil && c.claimants[by] }

// coverWildcard keeps the names resolving that c would hide, and reports whether some stay hidden.
func (e *Engine) coverWildcard(ctx context.Context, c Challenge) (hides bool, err error) {
	bounded, cancel := context.WithTimeout(ctx, coverWithin)
	defer cancel()
	// Only a zone in which we have claims can have a wildcard of ours, and is worth waiting for.
	_ = e.await(bounded, func() bool {
		return e.started() && !slices.ContainsFunc(e.publicZones(c.Name), func(z *providerZone) bool {
			return z.inFirstSync() && z.writer.Status().Err == nil && e.claimsWildcardOver(c.Name)
		}) || len(e.publicZones(c.Name)) == 0
	})
	var needed []*wildcardCopy
	e.update(func() {
		for _, z := range e.publicZones(c.Name) {
			if z.writer == nil || z.followsAddress {
				continue
			}
			wildcard, hidden := e.hiddenBy(z, c.Name)
			if !e.config.Policy.Deletes() || !z.writer.At(wildcard).Owned {
				hides = hides || len(hidden) > 0
				continue
			}
			for _, name := range hidden {
				needed = append(needed, e.copyWildcard(z, name, wildcard, c.Value), e.copyWildcard(z, name.Child("*"), wildcard, c.Value))
			}
		}
	})
	err = e.await(bounded, func() bool {
		if slices.ContainsFunc(needed, func(c *wildcardCopy) bool { return !c.judged }) {
			return false
		}
		hides = hides || slices.ContainsFunc(needed, func(c *wildcardCopy) bool { return !c.published })
		return true
	})
	return hides || errors.Is(err, context.DeadlineExceeded), ctx.Err()
}

func (e *Engine) claimsWildcardOver(name record.Name) bool {
	for name = name.Parent(); name != ""; name = name.Parent() {
		if len(e.names[name.Parent().Child("*")]) > 0 {
			return true
		}
	}
	return false
}

// hiddenBy lists the names that a record at name would bring into being, if a wildcard answers for them now.
func (e *Engine) hiddenBy(z *providerZone, name record.Name) (wildcard record.Name, hidden []record.Name) {
	exists := func(n record.Name) bool {
		at := z.writer.At(n)
		return !z.wildcardCopies[n].isNeeded() && len(at.Sets) > 0 && !e.isLeftOverCopy(z, n, at)
	}
	for n := name.Parent(); n.Below(z.info.Name) && !exists(n) && !exists(n.Child("*")); n = n.Parent() {
		if hidden, wildcard = append(hidden, n), n.Parent().Child("*"); exists(wildcard) {
			return wildcard, hidden
		}
	}
	return "", nil
}

// isLeftOverCopy reports whether name holds the copy of a wildcard that is about to be removed.
func (e *Engine) isLeftOverCopy(z *providerZone, name record.Name, at zone.Contents) bool {
	if len(e.names[name]) > 0 || !at.Owned || e.heldAt(z, name) != "" {
		return false
	}
	by := at.Marks[0].By
	if _, incomplete := e.known.incomplete[by]; incomplete {
		return z.wildcardCopies[name].isOf(by)
	}
	for n := name.Parent(); n != ""; n = n.Parent() {
		if slices.ContainsFunc(e.names[n.Child("*")], func(en *entry) bool { return en.object.by == by }) {
			return true
		}
	}
	return false
}

func (e *Engine) copyWildcard(z *providerZone, name, wildcard record.Name, challenge record.Value) *wildcardCopy {
	c := z.wildcardCopies[name]
	if !c.isNeeded() {
		// A name that someone claims is on its way anyway.
		c = &wildcardCopy{wildcard: wildcard, claimants: map[mark.Claimant]bool{}, challenges: map[record.Value]bool{}, judged: len(e.names[name]) > 0, published: true}
		if z.wildcardCopies == nil {
			z.wildcardCopies = map[record.Name]*wildcardCopy{}
		}
		z.wildcardCopies[name] = c
		for _, en := range e.names[wildcard] {
			c.claimants[en.object.by] = len(e.names[name]) == 0
		}
		e.toReplan[z.writer] = append(e.toReplan[z.writer], zone.Changed{Name: name})
	}
	c.challenges[challenge] = true
	return c
}

// uncoverWildcard has the copies removed that only this challenge needed.
func (e *Engine) uncoverWildcard(challenge Challenge) {
	e.update(func() {
		now := time.Now()
		for _, z := range e.publicZones(challenge.Name) {
			maps.DeleteFunc(z.wildcardCopies, func(_ record.Name, c *wildcardCopy) bool { return !c.isNeeded() && now.Sub(c.lastNeeded) > seenFor })
			for name, c := range z.wildcardCopies {
				if c.challenges[challenge.Value] && z.writer != nil {
					delete(c.challenges, challenge.Value)
					c.lastNeeded = now
					e.toReplan[z.writer] = append(e.toReplan[z.writer], zone.Changed{Name: name})
				}
			}
		}
	})
}

// followWildcard keeps a zone's copies in step with an entry that has come, gone or changed.
func (e *Engine) followWildcard(z *providerZone, en *entry) {
	if c := z.wildcardCopies[en.Name]; c != nil {
		clear(c.claimants) // the name has a claim of its own, so its records are not temporary
	}
	if !en.Name.IsWildcard() {
		return
	}
	for name, c := range z.wildcardCopies {
		if c.wildcard == en.Name && c.isNeeded() && len(e.names[name]) == 0 {
			c.claimants[en.object.by] = true
			e.toReplan[z.writer] = append(e.toReplan[z.writer], zone.Changed{Name: name})
		}
	}
}

// demandOfWildcardCopy is whatever the wildcard's claims want.
func (e *Engine) demandOfWildcardCopy(z *providerZone, name record.Name, c *wildcardCopy, evidence *evidence) zone.Demand {
	d := zone.Demand{Evidence: evidence}
	for _, en := range e.names[c.wildcard] {
		if r := en.resultAt(z); r != nil && r.State != claim.Failed {
			wants, _ := e.resolve(en, z, name, evidence)
			d.Wants = append(d.Wants, wants...)
		}
	}
	d.Answer = func(a zone.Answer) {
		e.update(func() {
			c.judged, c.published = true, slices.ContainsFunc(a.Verdicts, func(v claim.Verdict) bool { return v.State == claim.Published })
		})
	}
	return d
}
