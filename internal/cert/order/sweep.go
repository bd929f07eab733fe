package order

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/cert/dns01"
	"github.com/signpost-dev/signpost/internal/cert/http01"
	"github.com/signpost-dev/signpost/internal/cert/issuer"
	"github.com/signpost-dev/signpost/internal/cert/work"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// ReasonCleanupFailed means that a challenge could not be removed yet. It does not hold up the certificate.
const ReasonCleanupFailed = "CleanupFailed"

const (
	providerPatience = time.Minute
	// releaseAfter is how long a deleted ledger, and so its namespace, is kept for its pending clean-up.
	releaseAfter = 5 * time.Minute
)

// Solvers put challenges in place and remove them, for one term of leadership.
type Solvers struct {
	Engine  *engine.Engine
	HTTP    *http01.Router
	Issuers *issuer.Registry
	// Patience bounds the wait for a challenge to be seen.
	Patience time.Duration
	// Unprovable hears of each name that keeps an order from succeeding.
	Unprovable func(requester *Requester, name string, cause error)
	// Pause, if set, replaces the provider's own time for a record to reach all its servers.
	Pause  *time.Duration
	Limits Limits

	records  presentedRecords
	knownCAs knownCAs
	// accounts holds a chan struct{} for each DNS account that serves one order at a time.
	accounts sync.Map
}

// TXT is the record of a DNS-01 challenge of a Certificate in namespace.
func (c Challenge) TXT(namespace string) dns01.Record {
	return dns01.Record{Name: c.Record, Value: c.Value, Namespace: namespace, Domain: c.Domain}
}

// sweep is one attempt to remove what a ledger lists for clean-up.
type sweep struct {
	*Solvers
	ledger *Ledger
	reader work.Reader
	// othersRecords gives the names at which other namespaces' open orders have a challenge.
	othersRecords func() (map[record.Name]bool, error)
}

// Sweep removes the challenges that a ledger lists for clean-up, and takes what is gone off the list. The caller saves.
func (s *Solvers) Sweep(ctx context.Context, l *Ledger, reader work.Reader) error {
	ctx, cancel := context.WithTimeout(ctx, providerPatience)
	defer cancel()
	w := sweep{s, l, reader, sync.OnceValues(func() (map[record.Name]bool, error) { return l.othersRecords(ctx) })}
	errs := make([]error, len(l.PendingCleanup))
	_ = each(ctx, l.PendingCleanup, func(ctx context.Context, i int, c Challenge) error {
		if err := w.remove(ctx, c); err != nil {
			errs[i] = fmt.Errorf("cannot remove %s: %w", c.where(), err)
		}
		return nil
	})
	var left []Challenge
	for i, c := range l.PendingCleanup {
		if errs[i] != nil {
			left = append(left, c)
		}
	}
	err := cmp.Or(errs...)
	if l.PendingCleanup = left; err != nil && l.Deleted() != nil && l.cluster.Env.ServerNow().Sub(l.Deleted().Time) > releaseAfter {
		l.cluster.Log.Error("giving up on challenges of a deleted Certificate; remove them by hand", "challenges", left, "error", err)
		l.PendingCleanup, err = nil, nil
	}
	return err
}

func (l *Ledger) othersRecords(ctx context.Context) (map[record.Name]bool, error) {
	var list corev1.SecretList
	if err := l.cluster.List(ctx, &list, client.InNamespace(l.cluster.Env.Namespace), client.MatchingLabels{Label: "true"}); err != nil {
		return nil, err
	}
	names := map[record.Name]bool{}
	for _, secret := range list.Items {
		for _, c := range StateOf(&secret).Challenges {
			names[c.Record] = names[c.Record] || secret.Namespace != l.secret.Namespace
		}
	}
	return names, nil
}

func (w sweep) remove(ctx context.Context, c Challenge) error {
	namespace := w.ledger.secret.Namespace
	if !c.IsDNS() {
		return (&httpSolver{Solvers: w.Solvers, namespace: namespace}).cleanUp(ctx, c)
	}
	if w.records.release(c, w.ledger) {
		return nil
	}
	known := w.records.presenterOf(c, w.ledger)
	dns, err := w.solverOf(ctx, c, known)
	if err != nil && known.solver == nil && w.ledger.Deleted() != nil && w.Issuers.Resolver.Lacks(ctx, c.Record, c.Value) {
		// The issuer has gone with its namespace, and so has the record.
		return nil
	}
	if err == nil && known.solver == nil {
		err = w.mayRemove(ctx, dns, c)
	}
	if err == nil {
		err = (&dnsSolver{Solvers: w.Solvers, ledger: w.ledger, namespace: namespace, dns: dns}).cleanUp(ctx, c)
	}
	if err == nil {
		w.records.forget(c, w.ledger)
	} else if known.works && fault.Of(err, "").Kind == fault.Person {
		w.records.remember(c, w.ledger, presenter{solver: known.solver})
	}
	return err
}

// mayRemove guards a record that this process did not write, since a tenant can list any record in an order Secret.
// The value must be one of the issuer's own account, or else stand where the namespace could write it now.
func (w sweep) mayRemove(ctx context.Context, dns *dns01.Solver, c Challenge) error {
	inUse, err := w.othersRecords()
	if err != nil {
		return err
	}
	if inUse[c.Record] {
		return errors.New("an order of another namespace is using that name")
	}
	from := w.Issuers.Current(issuer.KeyOf(c.Issuer, w.ledger.secret.Namespace))
	if from != nil && from.ACME != nil && from.ACME.IsOwnTXTValue(c.DNSToken, c.Value) {
		return nil
	}
	if !dns.Proves(ctx, c.Record, c.Domain) {
		return fmt.Errorf("no CNAME leads there from %s", dns01.NameFor(c.Domain))
	}
	return dns.Allowed(ctx, w.Engine, c.TXT(w.ledger.secret.Namespace))
}

// solverOf prefers the solver as the issuer has it now, whose credentials may have been mended.
// If its spec has changed, the one that wrote the record comes first for as long as it works.
func (w sweep) solverOf(ctx context.Context, c Challenge, known presenter) (*dns01.Solver, error) {
	from, err := w.Issuers.Await(ctx, w.reader, issuer.KeyOf(c.Issuer, w.ledger.secret.Namespace))
	if err == nil {
		if i := slices.IndexFunc(from.Solvers, func(s issuer.Solver) bool { return s.DNS != nil && Digest(s.DNS01) == c.Solver }); i >= 0 {
			return from.Solvers[i].DNS, nil
		}
	}
	if err == nil && from.ACME != nil && !known.works {
		if i := issuer.Choose(issuer.SolversOf(from.Spec.ACME), c.Domain, nil, issuer.Offer{DNS: true}); i >= 0 && from.Solvers[i].DNS != nil {
			return from.Solvers[i].DNS, nil
		}
	}
	if known.solver != nil {
		return known.solver, nil
	}
	return nil, fault.NeedsPerson(ReasonCleanupFailed, "%v", cmp.Or(err, errors.New("the issuer no longer has a solver for it")))
}
