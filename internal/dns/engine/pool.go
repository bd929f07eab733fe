package engine

import (
	"cmp"
	"slices"
	"sync"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/plan"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/internal/dns/zone"
)

// An allow rule for "*" or with a selector opens a pool, where a name belongs
// whole to the first namespace that holds it. A plan sees one name and one class
// of types, so the engine decides this before it plans. It takes the holders
// from the zone's marks, which outlive the process, and from the claims that it
// has admitted and that are not written yet.

// pool is the holders in one zone of a provider with such a rule, for one writer.
type pool struct {
	// mu is taken after the engine's lock.
	mu sync.Mutex
	holderTable
	// loaded says that the table has every name that the zone has a mark for.
	loaded bool
	// waiting has the refused names by the domain of their obstacle, and waitsFor is the reverse.
	waiting  map[record.Name]map[record.Name]bool
	waitsFor map[record.Name][]record.Name
}

// newPool returns nil for a zone that has none.
func (e *Engine) newPool(z *providerZone) *pool {
	if !e.hasPool(z.provider) {
		return nil
	}
	return &pool{holderTable: newHolderTable(z.info.Name), waiting: map[record.Name]map[record.Name]bool{}, waitsFor: map[record.Name][]record.Name{}}
}

// hasPool is false where objects share names as under external-dns, which knows no tenants.
func (e *Engine) hasPool(p *providerState) bool {
	return !e.config.BySource && slices.ContainsFunc(p.Allow, func(r AllowRule) bool { return r.NamespaceLabels != nil || slices.Contains(r.Namespaces, "*") })
}

func olderFirst(a, b *claim.Object) int {
	return cmp.Or(a.Created.Compare(b.Created), a.Compare(b.Ref))
}

// contender is a claim that the rules do not refuse.
type contender struct {
	*entry
	permission
	request poolRequest
}

func (c *contender) is(h holder) bool {
	return h.namespace == c.request.namespace && h.named == (c.permission == byName)
}

// contenders lists those for a name, oldest first.
func (e *Engine) contenders(z *providerZone, name record.Name) (all []contender) {
	for _, en := range e.names[name] {
		if !goesTo(en, z.provider) && !e.namesUnknownProvider(en.Claim) {
			continue
		}
		data := e.resolveTarget(en, z.provider).data
		if a := e.admit(en, z.provider, data); a.refused.State != claim.Failed {
			r := poolRequest{name: name, namespace: en.object.by.Namespace, addresses: en.class() == record.A, delegates: delegates(data)}
			all = append(all, contender{en, a.permission, r})
		}
	}
	slices.SortStableFunc(all, func(a, b contender) int { return olderFirst(a.object.Object, b.object.Object) })
	return all
}

// standingHolders lists who holds a name before any new claim is judged: by a mark, or by a claim that was admitted earlier.
func (e *Engine) standingHolders(z *providerZone, name record.Name, at zone.Contents, contenders []contender) (holders []holder) {
	find := func(namespace string, named bool) *holder {
		i := slices.IndexFunc(holders, func(h holder) bool { return h.namespace == namespace && h.named == named })
		if i < 0 {
			i, holders = len(holders), append(holders, holder{name: name, namespace: namespace, named: named})
		}
		return &holders[i]
	}
	for _, m := range at.Marks {
		ours := m.BelongsTo(e.Identity().Owner)
		adoptable := (slices.Contains(e.config.Adopt, m.Owner) || slices.Contains(z.provider.Adopt, m.Owner)) && record.Lookup(at.Sets, name, m.Key) != nil
		if !ours && !adoptable || m.By.Object == "" || z.wildcardCopies[name].isOf(m.By) {
			continue
		}
		named := slices.ContainsFunc(contenders, func(c contender) bool {
			return c.request.namespace == m.By.Namespace && e.permission(z.provider, c.object.Namespace, name, m.Type) == byName
		})
		h := find(m.By.Namespace, named)
		h.marked = true
		h.addresses = h.addresses || m.Type.Directs()
		h.delegates = h.delegates || m.Type.Delegates()
		h.claimed = h.claimed || ours && e.known.about(m.By, name, time.Now()) == plan.Unknown
	}
	for _, c := range contenders {
		before := z.pool.at[name]
		i := slices.IndexFunc(before, func(h holder) bool { return c.is(h) && h.claimed })
		if i >= 0 || slices.ContainsFunc(holders, c.is) {
			h := find(c.request.namespace, c.permission == byName)
			h.claimed, h.object = true, cmp.Or(h.object, c.object.Object)
			h.delegates = h.delegates || i >= 0 && before[i].delegates && c.request.delegates
		}
	}
	return holders
}

// judgeInPool brings a name's holders up to date, and returns the claims that the pool keeps back.
// The zone's writer calls it, with the engine's read lock.
func (e *Engine) judgeInPool(z *providerZone, name record.Name) (keptBack map[*entry]admission) {
	p := z.pool
	if p == nil {
		return nil
	}
	at := z.writer.At(name)
	if !at.Read {
		return nil // nothing is planned before the zone has been read
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if !p.loaded {
		for _, marked := range z.writer.MarkedNames() {
			p.set(marked, e.standingHolders(z, marked, z.writer.At(marked), e.contenders(z, marked)))
		}
		p.loaded = true
	}
	before, contenders := p.at[name], e.contenders(z, name)
	p.set(name, e.standingHolders(z, name, at, contenders))
	wasWaiting := len(p.waitsFor[name]) > 0
	p.stopWaiting(name)
	var admitted []contender
	for _, c := range contenders {
		var a admission
		switch isHolder := p.pooledHolder(name, c.request.namespace) != nil; {
		case c.permission == byName:
		case c.permission == labelsUnknown, c.permission == byOldLabels && !isHolder:
			a.undecided = e.awaitLabels(c.object.Namespace)
		default:
			if o := cmp.Or(p.judge(c.request), e.zoneBelow(z, c.request)); o != nil {
				a.refused = claim.Failure(claim.ReasonConflict, "%s; choose another name, or ask the administrator for an allow rule that names namespace %q", o.cause, c.object.Namespace)
				p.wait(name, o.domain)
			}
		}
		if a.refused.State != claim.Failed {
			admitted = append(admitted, c)
		}
		if a != (admission{}) {
			if keptBack == nil {
				keptBack = map[*entry]admission{}
			}
			keptBack[c.entry] = a
		} else if c.resultAt(z) != nil {
			p.add(c)
		}
	}
	p.dropRefused(name, contenders, admitted)
	if len(before) > 0 && !slices.Equal(before, p.at[name]) {
		names := p.takeWaiting(name)
		if wasWaiting { // a claim that was admitted only after the name's write has not been planned
			names = append(names, zone.Changed{Name: name})
		}
		if len(names) > 0 {
			z.writer.Replan(names...)
		}
	}
	return keptBack
}

// zoneBelow refuses a delegation at or above another zone of the provider, whose holders this zone does not know.
func (e *Engine) zoneBelow(z *providerZone, r poolRequest) *obstacle {
	if !r.delegates || r.name == z.info.Name {
		return nil
	}
	for _, other := range z.provider.zones {
		if other.info.Name.In(r.name) {
			return &obstacle{r.name, "a delegation here would take away the zone " + string(other.info.Name)}
		}
	}
	return nil
}

// add makes an admitted claim a holder.
func (p *pool) add(c contender) {
	r := c.request
	holders := slices.Clone(p.at[r.name])
	i := slices.IndexFunc(holders, c.is)
	if i < 0 {
		i, holders = len(holders), append(holders, holder{name: r.name, namespace: r.namespace, named: c.permission == byName, object: c.object.Object, claimed: true})
	}
	holders[i].delegates = holders[i].delegates || r.delegates
	p.set(r.name, holders)
}

// dropRefused ends the right of the holders whose claims were all refused. Their records still count until they are removed.
func (p *pool) dropRefused(name record.Name, contenders, admitted []contender) {
	if len(admitted) == len(contenders) {
		return
	}
	holders := slices.Clone(p.at[name])
	for i, h := range holders {
		isOfHolder := func(c contender) bool { return c.is(h) }
		if slices.ContainsFunc(contenders, isOfHolder) && !slices.ContainsFunc(admitted, isOfHolder) {
			holders[i].claimed = false
		}
	}
	p.set(name, slices.DeleteFunc(holders, func(h holder) bool { return !h.claimed && !h.marked }))
}

func (p *pool) wait(name, domain record.Name) {
	if p.waiting[domain] == nil {
		p.waiting[domain] = map[record.Name]bool{}
	}
	p.waiting[domain][name], p.waitsFor[name] = true, append(p.waitsFor[name], domain)
}

func (p *pool) stopWaiting(name record.Name) {
	for _, domain := range p.waitsFor[name] {
		if delete(p.waiting[domain], name); len(p.waiting[domain]) == 0 {
			delete(p.waiting, domain)
		}
	}
	delete(p.waitsFor, name)
}

// takeWaiting returns the refused names that a change of holders at changed may concern.
func (p *pool) takeWaiting(changed record.Name) (names []zone.Changed) {
	for domain := changed; domain != ""; domain = domain.Parent() {
		for name := range p.waiting[domain] {
			names = append(names, zone.Changed{Name: name})
			p.stopWaiting(name)
		}
	}
	return names
}

// followWrites has the pool take in the marks that a name's plan has written or removed.
func (c *zoneClaims) followWrites(name record.Name, answer func(zone.Answer)) func(zone.Answer) {
	return func(a zone.Answer) {
		if answer != nil {
			answer(a)
		}
		c.engine.mu.RLock()
		defer c.engine.mu.RUnlock()
		if c.zone.writer == c.writer {
			c.engine.judgeInPool(c.zone, name)
		}
	}
}

// judgeCertificate returns nil if a certificate for domain takes nothing from another namespace.
func (p *pool) judgeCertificate(namespace string, domain record.Name) *obstacle {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.judge(poolRequest{name: domain, namespace: mark.HashNamespace(namespace), certificate: true})
}

// judgeChallengeAt returns nil unless only other namespaces hold, from the pool, the name that a challenge was led to.
func (p *pool) judgeChallengeAt(namespace string, name record.Name) *obstacle {
	p.mu.Lock()
	defer p.mu.Unlock()
	var o *obstacle
	for _, h := range p.relatedHolders(name) {
		if h.namespace == mark.HashNamespace(namespace) && h.claimed {
			return nil
		} else if !h.named {
			o = heldBy(h, name)
		}
	}
	return o
}
