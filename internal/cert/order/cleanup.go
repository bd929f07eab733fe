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
	providerTimeout = time.Minute
	// releaseAfter is how long a failing clean-up may hold up the deletion of an order Secret, and so of its namespace.
	releaseAfter = 5 * time.Minute
)

// Solvers put challenges in place and remove them, for one term of leadership.
type Solvers struct {
	Engine  *engine.Engine
	HTTP    *http01.Router
	Issuers *issuer.Registry
	// CheckTimeout bounds the wait for a challenge to be seen.
	CheckTimeout time.Duration
	// Unprovable is called for each name that keeps an order from succeeding.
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

// removal is one attempt to remove the challenges that are marked for removal.
type removal struct {
	*Solvers
	progress *Progress
	reader   work.Reader
	// othersRecords gives the names at which other namespaces' open orders have a challenge.
	othersRecords func() (map[record.Name]bool, error)
}

// CleanUp removes the challenges that are marked for removal, and saves the progress.
func (s *Solvers) CleanUp(ctx context.Context, progress *Progress, reader work.Reader) error {
	err := s.removePending(ctx, progress, reader)
	return cmp.Or(progress.Save(ctx), err)
}

// Close gives up whatever order is open and cleans up. Its error is always
// one to try again soon, so that a deleted namespace is released in time.
func (s *Solvers) Close(ctx context.Context, progress *Progress, reader work.Reader) error {
	progress.Finish()
	if err := s.CleanUp(ctx, progress, reader); err != nil {
		return errors.New(err.Error())
	}
	return nil
}

// removePending takes each challenge that it removes off the list. It does not save.
func (s *Solvers) removePending(ctx context.Context, progress *Progress, reader work.Reader) error {
	ctx, cancel := context.WithTimeout(ctx, providerTimeout)
	defer cancel()
	r := removal{s, progress, reader, sync.OnceValues(func() (map[record.Name]bool, error) { return progress.othersRecords(ctx) })}
	errs := make([]error, len(progress.PendingCleanup))
	_ = each(ctx, progress.PendingCleanup, func(ctx context.Context, i int, c Challenge) error {
		if err := r.remove(ctx, c); err != nil {
			errs[i] = fmt.Errorf("cannot remove %s: %w", c.where(), err)
		}
		return nil
	})
	var left []Challenge
	for i, c := range progress.PendingCleanup {
		if errs[i] != nil {
			left = append(left, c)
		}
	}
	err := cmp.Or(errs...)
	if progress.PendingCleanup = left; err != nil && progress.Deleted() != nil && progress.cluster.Env.ServerNow().Sub(progress.Deleted().Time) > releaseAfter {
		progress.cluster.Log.Error("giving up on challenges of a deleted Certificate; remove them by hand", "challenges", left, "error", err)
		progress.PendingCleanup, err = nil, nil
	}
	return err
}

func (p *Progress) othersRecords(ctx context.Context) (map[record.Name]bool, error) {
	var list corev1.SecretList
	if err := p.cluster.List(ctx, &list, client.InNamespace(p.cluster.Env.Namespace), client.MatchingLabels{Label: "true"}); err != nil {
		return nil, err
	}
	names := map[record.Name]bool{}
	for _, secret := range list.Items {
		for _, c := range StateOf(&secret).Challenges {
			names[c.Record] = names[c.Record] || secret.Namespace != p.secret.Namespace
		}
	}
	return names, nil
}

func (r removal) remove(ctx context.Context, c Challenge) error {
	namespace := r.progress.secret.Namespace
	if !c.IsDNS() {
		return (&httpSolver{Solvers: r.Solvers, namespace: namespace}).cleanUp(ctx, c)
	}
	if r.records.release(c, r.progress) {
		return nil
	}
	known := r.records.presenterOf(c, r.progress)
	dns, err := r.solverOf(ctx, c, known)
	if err != nil && known.solver == nil && r.progress.Deleted() != nil && r.Issuers.Resolver.Lacks(ctx, c.Record, c.Value) {
		// The issuer has gone with its namespace, and so has the record.
		return nil
	}
	if err == nil && known.solver == nil {
		err = r.mayRemove(ctx, dns, c)
	}
	if err == nil {
		err = (&dnsSolver{Solvers: r.Solvers, progress: r.progress, namespace: namespace, dns: dns}).cleanUp(ctx, c)
	}
	if err == nil {
		r.records.forget(c, r.progress)
	} else if known.works && fault.Of(err, "").Kind == fault.Person {
		r.records.remember(c, r.progress, presenter{solver: known.solver})
	}
	return err
}

// mayRemove guards a record that this process did not write, since a tenant can list any record in an order Secret.
// The value must be one of the issuer's own account, or else stand where the namespace could write it now.
func (r removal) mayRemove(ctx context.Context, dns *dns01.Solver, c Challenge) error {
	inUse, err := r.othersRecords()
	if err != nil {
		return err
	}
	if inUse[c.Record] {
		return errors.New("an order of another namespace is using that name")
	}
	from := r.Issuers.Current(issuer.KeyOf(c.Issuer, r.progress.secret.Namespace))
	if from != nil && from.ACME != nil && from.ACME.IsOwnTXTValue(c.DNSToken, c.Value) {
		return nil
	}
	if !dns.Proves(ctx, c.Record, c.Domain) {
		return fmt.Errorf("no CNAME leads there from %s", dns01.NameFor(c.Domain))
	}
	return dns.Allowed(ctx, r.Engine, c.TXT(r.progress.secret.Namespace))
}

// solverOf prefers the solver as the issuer has it now, whose credentials may have been corrected.
// If its spec has changed, the one that wrote the record comes first for as long as it works.
func (r removal) solverOf(ctx context.Context, c Challenge, known presenter) (*dns01.Solver, error) {
	from, err := r.Issuers.Await(ctx, r.reader, issuer.KeyOf(c.Issuer, r.progress.secret.Namespace))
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
