package zone

import (
	"cmp"
	"slices"
	"time"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/plan"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

const (
	// maxFailures is how often a batch may fail for no stated reason before it is split too.
	maxFailures = 3
	// maxTrials is the most wants at one name that are tried one by one, and not by namespace.
	maxTrials = 16
	// retryTogether is how much earlier than due a name is retried, so that many names do not cost a scan each.
	retryTogether = 100 * time.Millisecond
)

// refusals is the search for what the provider refuses. A refused batch is
// split, first by namespace and then in halves, until the refused name stands
// alone. That name's wants are then tried one by one. What is refused is left
// out of the plan until its next attempt, so that everything else goes on.
type refusals struct {
	// mixed has the groups of suspects from several namespaces. They go first.
	mixed [][]*item
	// byNamespace has the other groups. Their namespaces take turns.
	byNamespace map[string][][]*item
	turns       []string
	// hasTurn says that suspects go next, and not the queue.
	hasTurn bool

	refused   map[record.Name]*refusal
	nextRetry time.Time
	// lastAlone is the name whose request failed last, if it was alone in it.
	lastAlone record.Name
	// lost has the sets that a half-applied batch may have deleted without their replacement.
	lost map[record.Name][]record.Set
}

// refusal is what the provider would not take at one name.
type refusal struct {
	err       error
	namespace string
	// refusals counts the attempts that were refused, and faults those that failed for no stated reason.
	refusals, faults int
	// next is zero once the name has been queued for another attempt.
	next    time.Time
	wants   []plan.Want
	changes []record.Change
	// tried says that the wants have been tried one by one.
	tried bool
}

func newRefusals() *refusals {
	return &refusals{byNamespace: map[string][][]*item{}, refused: map[record.Name]*refusal{}, lost: map[record.Name][]record.Set{}}
}

func (r *refusals) hasSuspects() bool { return len(r.mixed)+len(r.turns) > 0 }

// suspectFirst adds a group of items to send together, before the others of its namespace.
func (r *refusals) suspectFirst(group []*item) {
	namespace := group[0].Namespace
	if slices.ContainsFunc(group, func(it *item) bool { return it.Namespace != namespace }) {
		r.mixed = slices.Insert(r.mixed, 0, group)
		return
	}
	r.suspectLast(group)
	groups := r.byNamespace[namespace]
	copy(groups[1:], groups)
	groups[0] = group
}

// suspectLast adds a group from one namespace, after the others of that namespace.
func (r *refusals) suspectLast(group []*item) {
	namespace := group[0].Namespace
	if len(r.byNamespace[namespace]) == 0 {
		r.turns = append(r.turns, namespace)
	}
	r.byNamespace[namespace] = append(r.byNamespace[namespace], group)
}

// split divides a failed batch in two, between namespaces if it has several.
func (r *refusals) split(items []*item) {
	slices.SortStableFunc(items, func(a, b *item) int { return cmp.Compare(a.Namespace, b.Namespace) })
	var boundaries []int
	for i := 1; i < len(items); i++ {
		if items[i].Namespace != items[i-1].Namespace {
			boundaries = append(boundaries, i)
		}
	}
	if len(boundaries) == 0 {
		half := len(items) / 2
		// The other half of the last split goes before these, so that failures in a row do not look like an outage.
		r.suspectLast(items[:half:half])
		r.suspectLast(items[half:])
		return
	}
	half := boundaries[len(boundaries)/2]
	r.suspectFirst(items[half:])
	r.suspectFirst(items[:half:half])
}

// takeGroup removes the group whose turn it is.
func (r *refusals) takeGroup() *suspectGroup {
	g := &suspectGroup{refusals: r}
	if len(r.mixed) > 0 {
		g.items, r.mixed = r.mixed[0], r.mixed[1:]
		return g
	}
	namespace := r.turns[0]
	groups := r.byNamespace[namespace]
	g.items, r.turns = groups[0], r.turns[1:]
	if len(groups) == 1 {
		delete(r.byNamespace, namespace)
	} else {
		r.byNamespace[namespace], r.turns = groups[1:], append(r.turns, namespace)
	}
	return g
}

// suspectGroup is a source of items for one round.
type suspectGroup struct {
	refusals *refusals
	items    []*item
}

func (g *suspectGroup) take(n int) (items []*item) {
	n = min(n, len(g.items))
	items, g.items = g.items[:n], g.items[n:]
	return items
}

// giveBack makes the items, with the rest of the group, the next that are taken.
func (g *suspectGroup) giveBack(items []*item) {
	if items = slices.Concat(items, g.items); len(items) > 0 {
		g.refusals.mixed = slices.Insert(g.refusals.mixed, 0, items)
	}
	g.items = nil
}

// notToldOf returns the suspects whose claims have not heard of reason, and notes that they now do.
func (r *refusals) notToldOf(reason claim.Reason) (names []record.Name) {
	groups := slices.Clone(r.mixed)
	for _, more := range r.byNamespace {
		groups = append(groups, more...)
	}
	for _, it := range slices.Concat(groups...) {
		if it.toldOf != reason {
			it.toldOf, names = reason, append(names, it.Name)
		}
	}
	return names
}

// countFailure notes that a request failed for no stated reason, and returns the most failures that one of its items has had.
func (r *refusals) countFailure(items []*item, stale bool) (most uint8) {
	for _, it := range items {
		it.failures = min(it.failures+1, maxFailures)
		if known := r.refused[it.Name]; known != nil && !provider.IsRefused(known.err) && !stale {
			it.failures = maxFailures // it has had its attempts already
		}
		most = max(most, it.failures)
	}
	return most
}

// failsAgainAlone reports whether a failed request had just the name that the one before had.
func (r *refusals) failsAgainAlone(items []*item) bool {
	before := r.lastAlone
	if r.lastAlone = ""; len(items) == 1 {
		r.lastAlone = items[0].Name
	}
	return before != "" && before == r.lastAlone
}

// refuse notes that a request for one name alone has failed. It returns the
// time of the next attempt, or zero if that was set before.
func (r *refusals) refuse(j *job, err error, now time.Time) (retry time.Time) {
	known := r.refused[j.Name]
	if known == nil {
		known = &refusal{namespace: j.Namespace}
		r.refused[j.Name] = known
	}
	retry = known.backOff(err, now)
	r.nextRetry = fault.Earliest(r.nextRetry, known.next)
	var sent []plan.Want
	for i, want := range j.Wants {
		if j.Verdicts[i].State == claim.Published {
			sent = append(sent, want)
		}
	}
	if j.onTrial != nil {
		known.wants = append(known.wants, sent...)
		return retry
	}
	r.suspectFirst([]*item{j.item})
	if trials := divideIntoTrials(sent); len(trials) > 1 && !known.tried {
		known.tried = true
		for _, wants := range trials {
			trial := *j.item
			trial.onTrial = wants
			r.suspectFirst([]*item{&trial})
		}
	} else {
		known.wants, known.changes = append(known.wants, sent...), j.Changes
	}
	return retry
}

// backOff sets the next attempt, and returns it unless an earlier one was set before.
// A passing fault is tried again soon, however often the name has been refused.
func (r *refusal) backOff(err error, now time.Time) (retry time.Time) {
	switch r.err = err; {
	case !provider.IsRefused(err):
		r.faults++
		retry = RetryAt(err, r.faults, now)
	case r.next.IsZero():
		r.refusals++
		retry = fault.Next(err, r.refusals, now)
	}
	if r.next = fault.Earliest(r.next, retry); !r.next.Equal(retry) {
		return time.Time{}
	}
	return retry
}

// divideIntoTrials groups the wants that are sent together.
func divideIntoTrials(wants []plan.Want) (trials [][]plan.Want) {
	for _, want := range wants {
		i := slices.IndexFunc(trials, func(trial []plan.Want) bool {
			return len(wants) > maxTrials && trial[0].Object.Namespace == want.Object.Namespace && plan.SameClass(trial[0].Type(), want.Type())
		})
		if i < 0 {
			i, trials = len(trials), append(trials, nil)
		}
		trials[i] = append(trials[i], want)
	}
	return trials
}

// wantSet finds wants in a time that does not grow with the number of objects.
type wantSet map[claim.Ref][]plan.Want

func newWantSet(wants []plan.Want) wantSet {
	s := wantSet{}
	for _, w := range wants {
		s[w.Object] = append(s[w.Object], w)
	}
	return s
}

func (s wantSet) has(w plan.Want) bool { return slices.ContainsFunc(s[w.Object], w.Same) }

// withhold keeps refused wants, or all but those on trial, out of a plan.
func (r *refusals) withhold(j *job) {
	known := r.refused[j.Name]
	if known == nil {
		return
	}
	current := newWantSet(j.Wants)
	if slices.ContainsFunc(known.wants, func(w plan.Want) bool { return !current.has(w) }) {
		known.wants, known.tried = nil, false // a refused want has changed, so the others get another chance too
	}
	refused, onTrial := newWantSet(known.wants), newWantSet(j.onTrial)
	for i := range j.Wants {
		want := &j.Wants[i]
		if len(want.Wishes) > 0 && (j.onTrial != nil && !onTrial.has(*want) || refused.has(*want)) {
			want.Refuse(Verdict(known.err))
			j.withheld = true
		}
	}
}

// stillRefused returns the provider's error if it has refused these very changes.
func (r *refusals) stillRefused(j *job) error {
	if known := r.refused[j.Name]; known != nil && len(j.Changes) > 0 && sameChanges(known.changes, j.Changes) {
		return known.err
	}
	return nil
}

// takeDue returns the refused names whose next attempt is due.
func (r *refusals) takeDue(now time.Time) (due []Changed) {
	if r.nextRetry.IsZero() || now.Before(r.nextRetry) {
		return nil
	}
	r.nextRetry = time.Time{}
	for name, known := range r.refused {
		if !known.next.IsZero() && known.next.Before(now.Add(retryTogether)) {
			*known = refusal{err: known.err, namespace: known.namespace, refusals: known.refusals, faults: known.faults}
			due = append(due, Changed{Name: name, Namespace: known.namespace})
		}
		r.nextRetry = fault.Earliest(r.nextRetry, known.next)
	}
	return due
}

func (r *refusals) forget(name record.Name) {
	delete(r.refused, name)
	delete(r.lost, name)
}

func sameChanges(a, b []record.Change) bool { return slices.EqualFunc(a, b, sameChange) }

func sameChange(a, b record.Change) bool {
	same := func(x, y *record.Set) bool { return (x == nil) == (y == nil) && (x == nil || x.Equal(*y)) }
	return same(a.Old, b.Old) && same(a.New, b.New)
}
