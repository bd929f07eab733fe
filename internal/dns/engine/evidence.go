package engine

import (
	"maps"
	"slices"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/plan"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// seenFor is how long it is remembered that a change was seen. A zone that is
// down for longer finds the removal unseen, which is the more careful verdict.
const seenFor = time.Hour

// anyName stands for the names of an object that were never read.
const anyName record.Name = ""

// knowledge is what is known about objects beyond their claims: which cannot be read, and which were seen to change.
type knowledge struct {
	// watched is the hash of the one namespace that is watched, or empty.
	watched string
	// readable says, for each kind that has been tried, whether all its objects are known now. everRead says whether they ever were.
	readable, everRead map[claim.Kind]bool
	incomplete         map[mark.Claimant]incompleteObject
	// neverComplete counts such objects by the hash of their namespace, and under "" in all.
	neverComplete map[string]int
	// unreadSources counts those among them that lack claims because another kind cannot be read.
	unreadSources int

	seen      map[seenChange]time.Time
	lastSweep time.Time
}

type incompleteObject struct{ neverComplete, unreadSource bool }

type seenChange struct {
	by   mark.Claimant
	name record.Name
}

func newKnowledge(namespace string) knowledge {
	k := knowledge{
		readable: map[claim.Kind]bool{}, everRead: map[claim.Kind]bool{}, incomplete: map[mark.Claimant]incompleteObject{},
		neverComplete: map[string]int{}, seen: map[seenChange]time.Time{},
	}
	if namespace != "" {
		k.watched = mark.HashNamespace(namespace)
	}
	return k
}

func (k *knowledge) setReadable(kind claim.Kind, ok bool) (changed bool) {
	was, tried := k.readable[kind]
	k.readable[kind], k.everRead[kind] = ok, ok || k.everRead[kind]
	return !tried || was != ok
}

// setObject notes whether an object is complete, and reports whether a plan or a served zone may depend on the news.
func (k *knowledge) setObject(o *object) (changed bool) {
	was, wasIncomplete := k.incomplete[o.by]
	now := incompleteObject{neverComplete: o.neverComplete}
	now.unreadSource = o.neverComplete && slices.ContainsFunc(o.Problems, func(p claim.Problem) bool { return p.Reason == claim.ReasonSourceUnreadable })
	if isIncomplete := !o.Complete; isIncomplete == wasIncomplete && was == now {
		return false
	}
	k.count(o.by, was, -1)
	k.count(o.by, now, +1)
	if k.incomplete[o.by] = now; o.Complete {
		delete(k.incomplete, o.by)
	}
	return wasIncomplete || now.unreadSource
}

func (k *knowledge) count(by mark.Claimant, o incompleteObject, delta int) {
	if o.neverComplete {
		k.neverComplete[by.Namespace] += delta
		k.neverComplete[""] += delta
	}
	if o.unreadSource {
		k.unreadSources += delta
	}
}

// noteChange notes that an object's claim for name has changed or gone.
func (k *knowledge) noteChange(by mark.Claimant, name record.Name, seen bool) {
	if !seen {
		delete(k.seen, seenChange{by, name})
		delete(k.seen, seenChange{by, anyName})
		return
	}
	now := time.Now()
	if now.Sub(k.lastSweep) > seenFor {
		maps.DeleteFunc(k.seen, func(_ seenChange, at time.Time) bool { return now.Sub(at) > seenFor })
		k.lastSweep = now
	}
	k.seen[seenChange{by, name}] = now
}

// about says why a claimant does not ask for what it has published at name.
func (k *knowledge) about(by mark.Claimant, name record.Name, now time.Time) plan.Cause {
	_, incomplete := k.incomplete[by]
	if by.Object == "" { // another tool's mark, which stands for any object of the kind
		for other := range k.incomplete {
			incomplete = incomplete || other.Kind == by.Kind
		}
	}
	switch {
	case incomplete, !k.readable[by.Kind], k.watched != "" && by.Namespace != k.watched && by.Kind != claim.Node:
		return plan.Unknown
	case now.Sub(k.seen[seenChange{by, name}]) <= seenFor, now.Sub(k.seen[seenChange{by, anyName}]) <= seenFor:
		return plan.Deleted
	}
	return plan.Unseen
}

// anyKindUnread reports whether a kind cannot be read now. With never, only one that has never been read counts.
func (k *knowledge) anyKindUnread(never bool) bool {
	for kind, ok := range k.readable {
		if !ok && (!never || !k.everRead[kind]) {
			return true
		}
	}
	return false
}

// evidenceChanged has the names planned again that were left undecided.
func (e *Engine) evidenceChanged() {
	for z := range e.zones() {
		if z.writer != nil {
			z.writer.Recheck()
			e.tellServer(z)
		}
	}
}

// tellServer tells a zone that this process serves whether names may be missing from it.
// While the API server is down, a kind that has been read is taken to be as it was:
// to fail every query for a name that does not exist would break clients' search paths.
func (e *Engine) tellServer(z *providerZone) {
	if server, ok := z.client.(provider.Server); ok {
		server.SetIncomplete(e.known.anyKindUnread(!e.config.FromFiles) || e.known.unreadSources > 0)
	}
}

// evidence answers a plan's questions about one name in one zone. It remembers
// its answers, since they must not change between the plans of one job.
type evidence struct {
	engine *Engine
	zone   *providerZone
	name   record.Name
	// refused has the claimants that an allow rule refuses here.
	refused map[mark.Claimant]bool
	causes  map[mark.Claimant]plan.Cause
	unread  map[string]bool
}

func (v *evidence) refuse(by mark.Claimant) {
	if v.refused == nil {
		v.refused = map[mark.Claimant]bool{}
	}
	v.refused[by], v.refused[mark.Claimant{Kind: by.Kind}] = true, true
}

func (v *evidence) About(by mark.Claimant) plan.Cause {
	if cause, ok := v.causes[by]; ok {
		return cause
	}
	e, now := v.engine, time.Now()
	e.mu.RLock()
	defer e.mu.RUnlock()
	cause := e.known.about(by, v.name, now)
	switch {
	case v.zone.wildcardCopies[v.name].isOf(by):
		cause = plan.Temporary
	case v.refused[by] && cause != plan.Unknown:
		cause = plan.NotAllowed
	}
	if v.causes == nil {
		v.causes = map[mark.Claimant]plan.Cause{}
	}
	v.causes[by] = cause
	return cause
}

func (v *evidence) MayHaveUnread(namespace string) bool {
	if unread, ok := v.unread[namespace]; ok {
		return unread
	}
	e := v.engine
	e.mu.RLock()
	defer e.mu.RUnlock()
	if v.unread == nil {
		v.unread = map[string]bool{}
	}
	v.unread[namespace] = e.known.neverComplete[namespace] > 0 || e.known.anyKindUnread(false)
	return v.unread[namespace]
}
