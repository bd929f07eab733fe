package order

import (
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/cert/pki"
)

// Let's Encrypt allows five certificates for one set of names, and five failed
// validations of one name by one account. Each allowance grows back by one at a time.
const (
	allowance          = 5
	certificateRefill  = 34 * time.Hour
	failureRefill      = 12 * time.Minute
	certificatesPrefix = "certificates/"
	failuresPrefix     = "failures/"
)

// Urgency says how much of the allowance of certificates a request may use.
type Urgency int

const (
	// Routine may not use the last certificate of the allowance.
	Routine Urgency = iota
	// Urgent is for a person's request or a renewal that is due.
	Urgent
	// Advised is for a renewal within the CA's window, which Let's Encrypt does not count.
	Advised
)

// Limits counts what has been spent of Let's Encrypt's limits, over all Certificates. For each
// limit it keeps the time at which the allowance is full again. The zero value is ready for use.
type Limits struct {
	mu     sync.Mutex
	fullAt map[limitKey]time.Time
}

// limitKey names one count. A count from an order Secret has that Secret's namespace and holds only
// there, since a tenant can write it. A count that this process made itself has no namespace.
type limitKey struct{ namespace, id string }

func certificatesID(server string, spec *pki.Request) string {
	return certificatesPrefix + Digest(server, slices.Sorted(slices.Values(spec.Hosts())))
}

func failuresID(account, host string) string {
	return failuresPrefix + Digest(account, strings.TrimPrefix(host, "*."))
}

func refillOf(id string) time.Duration {
	if strings.HasPrefix(id, failuresPrefix) {
		return failureRefill
	}
	return certificateRefill
}

// Recall adds the counts of a stored state. It also counts the certificate for spec that server last issued.
func (l *Limits) Recall(namespace string, s *State, server string, spec *pki.Request, issued time.Time) {
	now := time.Now()
	maps.DeleteFunc(s.Limits, func(_ string, at time.Time) bool { return !at.After(now) })
	l.mu.Lock()
	defer l.mu.Unlock()
	recall := func(id string, at time.Time) {
		key := limitKey{namespace, id}
		if at = fault.Earliest(at, now.Add(allowance*refillOf(id))); at.After(l.fullAt[key]) {
			l.set(key, at)
		}
	}
	for id, at := range s.Limits {
		recall(id, at)
	}
	if at := issued.Add(certificateRefill); server != "" && at.After(now) {
		if spec, err := spec.ForACME(); err == nil {
			recall(certificatesID(server, spec), at)
		}
	}
}

func (l *Limits) set(key limitKey, at time.Time) {
	if l.fullAt == nil {
		l.fullAt = map[limitKey]time.Time{}
	}
	if n := len(l.fullAt); n > 0 && n%1024 == 0 {
		now := time.Now()
		maps.DeleteFunc(l.fullAt, func(_ limitKey, at time.Time) bool { return !at.After(now) })
	}
	l.fullAt[key] = at
}

// LimitsLapse is when the first of the state's counts may be forgotten, or zero.
func (s *State) LimitsLapse() time.Time {
	return fault.Earliest(slices.Collect(maps.Values(s.Limits))...)
}

// Budget is one request's use of the Limits.
type Budget struct {
	Limits    *Limits
	State     *State
	Namespace string
	// Server and Account are URLs. Spec has been through ForACME.
	Server, Account string
	Spec            *pki.Request
	Urgency         Urgency
}

func (b Budget) fullAt(id string) time.Time {
	return slices.MaxFunc([]time.Time{b.Limits.fullAt[limitKey{"", id}], b.Limits.fullAt[limitKey{b.Namespace, id}], time.Now()}, time.Time.Compare)
}

// next is when one more may be spent, so that reserve are left.
func (b Budget) next(id string, reserve int) time.Time {
	return b.fullAt(id).Add(-time.Duration(allowance-1-reserve) * refillOf(id))
}

func (b Budget) spend(id string, n int) {
	at := b.fullAt(id).Add(time.Duration(n) * refillOf(id)).UTC()
	b.Limits.set(limitKey{"", id}, at)
	b.Limits.set(limitKey{b.Namespace, id}, at)
	// A single certificate is not stored here, since the stamp on its own Secret records it.
	if delete(b.State.Limits, id); time.Until(at) > certificateRefill || strings.HasPrefix(id, failuresPrefix) {
		if b.State.Limits == nil {
			b.State.Limits = map[string]time.Time{}
		}
		b.State.Limits[id] = at
	}
}

// MayOrder says until when a new order would pass a limit.
func (b Budget) MayOrder() error {
	b.Limits.mu.Lock()
	defer b.Limits.mu.Unlock()
	for _, host := range b.Spec.Hosts() {
		if next := b.next(failuresID(b.Account, host), 0); next.After(time.Now()) {
			return fault.WaitUntil(next, ReasonTooOften, "%s has failed validation as often as Let's Encrypt allows in an hour", host)
		}
	}
	return b.mayIssue()
}

func (b Budget) mayIssue() error {
	id, now := certificatesID(b.Server, b.Spec), time.Now()
	last, routine := b.next(id, 0), b.next(id, 1)
	switch {
	case b.Urgency == Urgent && last.After(now):
		return fault.WaitUntil(last, ReasonTooOften, "Let's Encrypt issues five certificates a week for one set of names, and none is left")
	case b.Urgency == Routine && routine.After(now):
		return fault.WaitUntil(routine, ReasonTooOften,
			"Let's Encrypt issues five certificates a week for one set of names; the last is kept for a renewal that is due, or for signpost renew")
	}
	return nil
}

// CountCertificate spends one on the open order, unless it has been counted, or says until when that must wait.
func (b Budget) CountCertificate() error {
	if b.State.Order.Counted || b.Urgency == Advised {
		return nil
	}
	b.Limits.mu.Lock()
	defer b.Limits.mu.Unlock()
	if err := b.mayIssue(); err != nil {
		return err
	}
	b.spend(certificatesID(b.Server, b.Spec), 1)
	b.State.Order.Counted = true
	return nil
}

// refund takes back the count of an order that gave no certificate of its own.
func (b Budget) refund() {
	if order := b.State.Order; order != nil && order.Counted {
		b.Limits.mu.Lock()
		defer b.Limits.mu.Unlock()
		b.spend(certificatesID(b.Server, b.Spec), -1)
		order.Counted = false
	}
}

// CountFailure notes that the CA could not validate a name.
func (b Budget) CountFailure(host string) {
	b.Limits.mu.Lock()
	defer b.Limits.mu.Unlock()
	b.spend(failuresID(b.Account, host), 1)
}
