package kube

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/signpost-dev/signpost/internal/base/wait"
)

const (
	// leaseDuration is the default, and the least.
	leaseDuration = 10 * time.Second
	// campaignInterval bounds the hand-over after a clean stop.
	campaignInterval = time.Second
	leaseCallTimeout = 3 * time.Second
)

var (
	errLeaseTaken = errors.New("another replica holds the Lease")
	errNotRenewed = errors.New("the Lease could not be renewed in time")
)

// LeaseName is base, followed by a digest of the settings that set a process
// apart from others that may lead at the same time, if any of them is given.
func LeaseName(base string, settings ...string) string {
	if !slices.ContainsFunc(settings, func(s string) bool { return s != "" }) {
		return base
	}
	sum := sha256.Sum256([]byte(strings.Join(settings, "\x00")))
	return fmt.Sprintf("%s-%x", base, sum[:5])
}

type leaseClient interface {
	Get(context.Context, string, metav1.GetOptions) (*coordinationv1.Lease, error)
	Create(context.Context, *coordinationv1.Lease, metav1.CreateOptions) (*coordinationv1.Lease, error)
	Update(context.Context, *coordinationv1.Lease, metav1.UpdateOptions) (*coordinationv1.Lease, error)
}

// elector campaigns for a Lease. Unlike client-go's, it ends a term as soon as
// it sees another holder, and releases only when the term's work has stopped.
//
// No two terms overlap, whatever the replicas' clocks say: a leader stops
// renewDeadline after it began its last good renewal, and a standby takes over
// only after it has itself seen the Lease unchanged for its whole duration.
type elector struct {
	leases          leaseClient
	namespace, name string
	identity        string
	duration        time.Duration
	log             *slog.Logger

	seen    *coordinationv1.Lease // the latest version, or nil
	seenAt  time.Time             // when that version was first seen
	refusal atomic.Pointer[error] // why the Lease cannot be had until a person acts
}

func newElector(leases leaseClient, namespace, name string, duration time.Duration, log *slog.Logger) (*elector, error) {
	if problems := validation.IsDNS1123Subdomain(name); len(problems) > 0 {
		return nil, fmt.Errorf("--leader-elect-lease %q: %s", name, problems[0])
	}
	host, _ := os.Hostname() // only for people to read; the random part makes it unique
	return &elector{
		leases: leases, namespace: namespace, name: name, duration: max(duration.Truncate(time.Second), leaseDuration),
		identity: host + "_" + strings.ToLower(rand.Text()[:10]),
		log:      log.With("lease", namespace+"/"+name),
	}, nil
}

func (el *elector) renewDeadline() time.Duration { return el.duration * 7 / 10 }
func (el *elector) renewInterval() time.Duration { return el.duration / 5 }

func (el *elector) check() error { return ptr.Deref(el.refusal.Load(), nil) }

// run calls lead for each term until ctx ends. It calls cutOff after a term that ended because the API server was silent.
func (el *elector) run(ctx context.Context, lead, cutOff func(context.Context)) {
	for {
		since, ok := el.campaign(ctx)
		if !ok {
			break
		}
		el.log.Info("leading", "identity", el.identity)
		if lost := el.hold(ctx, since, lead); errors.Is(lost, errNotRenewed) {
			el.whileUnreachable(ctx, cutOff)
		}
	}
	el.release(context.WithoutCancel(ctx))
}

// campaign returns when the Lease is ours, with the time from which it counts.
func (el *elector) campaign(ctx context.Context) (time.Time, bool) {
	lastLogged := ""
	for ctx.Err() == nil {
		began := time.Now()
		err := el.claim(ctx)
		var refusal error
		switch {
		case err == nil:
			el.refusal.Store(nil)
			return began, true
		case apierrors.IsForbidden(err) || apierrors.IsNotFound(err):
			refusal = fmt.Errorf("--leader-elect needs the right to get, create and update leases in namespace %q, which must exist; nothing is written until then: %w", el.namespace, err)
			if lastLogged != "refused" {
				lastLogged = "refused"
				el.log.Error("cannot use the Lease", "error", refusal)
			}
		case errors.Is(err, errLeaseTaken):
			if holder := el.holder(); lastLogged != holder {
				lastLogged = holder
				el.log.Info("standing by", "leader", holder)
			}
		case apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err) || ctx.Err() != nil:
		case lastLogged != "failed":
			lastLogged = "failed"
			el.log.Warn("cannot reach the Lease; still trying", "error", err)
		}
		el.refusal.Store(&refusal)
		wait.Sleep(ctx, campaignInterval)
	}
	return time.Time{}, false
}

// hold runs one term, and returns why the Lease was lost, if it was. After ctx ends it goes on renewing until lead has returned.
func (el *elector) hold(ctx context.Context, since time.Time, lead func(context.Context)) (lost error) {
	held, lose := context.WithCancelCause(context.WithoutCancel(ctx))
	defer lose(nil)
	term, end := context.WithCancel(held)
	defer end()
	defer context.AfterFunc(ctx, end)()
	expiry := time.AfterFunc(time.Until(since.Add(el.renewDeadline())), func() { lose(errNotRenewed) })
	defer expiry.Stop()

	done := inBackground(func() { lead(term) })
	for {
		select {
		case <-done:
			if held.Err() == nil {
				return nil
			}
		case <-held.Done():
		case <-time.After(el.renewInterval()):
			began := time.Now()
			if err := el.renew(held); err == nil {
				expiry.Reset(time.Until(began.Add(el.renewDeadline())))
			} else if errors.Is(err, errLeaseTaken) {
				lose(err)
			} else {
				el.log.Debug("cannot renew the Lease", "error", err)
			}
			continue
		}
		el.log.Warn("no longer leading; writes have stopped", "cause", context.Cause(held))
		<-done
		return context.Cause(held)
	}
}

// whileUnreachable runs work for as long as the API server gives no answer about the Lease.
func (el *elector) whileUnreachable(ctx context.Context, work func(context.Context)) {
	unreachable := func() bool {
		err := el.read(ctx)
		return ctx.Err() == nil && err != nil && !apierrors.IsNotFound(err) && !apierrors.IsForbidden(err) && !apierrors.IsUnauthorized(err)
	}
	if !unreachable() {
		return
	}
	el.log.Warn("the API server cannot be reached; until it can, this replica only moves published records to a new public address")
	cutOff, end := context.WithCancel(ctx)
	done := inBackground(func() { work(cutOff) })
	for again := true; again; {
		again = wait.Sleep(ctx, campaignInterval) && unreachable()
	}
	end()
	<-done
}

func (el *elector) renew(ctx context.Context) error {
	err := el.write(ctx, el.identity)
	if apierrors.IsConflict(err) || apierrors.IsNotFound(err) {
		return el.claim(ctx)
	}
	return err
}

// claim takes the Lease if it is free, expired or ours already.
func (el *elector) claim(ctx context.Context) error {
	err := el.read(ctx)
	missing := apierrors.IsNotFound(err)
	if err != nil && !missing {
		return err
	}
	// A holder whose Lease was deleted still leads, so that one too must expire.
	if holder := el.holder(); holder != "" && holder != el.identity {
		if time.Since(el.seenAt) < time.Duration(ptr.Deref(el.seen.Spec.LeaseDurationSeconds, 0))*time.Second {
			return errLeaseTaken
		}
	}
	if missing {
		el.seen = nil
	}
	return el.write(ctx, el.identity)
}

func (el *elector) release(ctx context.Context) {
	// Read first: a write that the stop cut short may have gone through.
	if el.read(ctx) != nil || el.holder() != el.identity {
		return
	}
	if err := el.write(ctx, ""); err != nil {
		el.log.Warn("cannot release the Lease; a standby takes over when it expires", "error", err)
	}
}

func (el *elector) holder() string {
	if el.seen == nil {
		return ""
	}
	return ptr.Deref(el.seen.Spec.HolderIdentity, "")
}

func (el *elector) read(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, leaseCallTimeout)
	defer cancel()
	lease, err := el.leases.Get(ctx, el.name, metav1.GetOptions{})
	if err == nil && (el.seen == nil || lease.ResourceVersion != el.seen.ResourceVersion) {
		el.seen, el.seenAt = lease, time.Now()
	}
	return err
}

// write replaces the version last seen, so of two rivals only one succeeds.
func (el *elector) write(ctx context.Context, holder string) (err error) {
	ctx, cancel := context.WithTimeout(ctx, leaseCallTimeout)
	defer cancel()
	lease := &coordinationv1.Lease{ObjectMeta: metav1.ObjectMeta{Name: el.name, Namespace: el.namespace}}
	if el.seen != nil {
		lease = el.seen.DeepCopy()
	}
	now := metav1.NowMicro()
	if holder != "" && holder != el.holder() {
		lease.Spec.AcquireTime = &now
		lease.Spec.LeaseTransitions = new(ptr.Deref(lease.Spec.LeaseTransitions, -1) + 1)
	}
	lease.Spec.HolderIdentity, lease.Spec.RenewTime = &holder, &now
	lease.Spec.LeaseDurationSeconds = new(int32(el.duration / time.Second))
	if el.seen == nil {
		lease, err = el.leases.Create(ctx, lease, metav1.CreateOptions{})
	} else {
		lease, err = el.leases.Update(ctx, lease, metav1.UpdateOptions{})
	}
	if err == nil {
		el.seen, el.seenAt = lease, time.Now()
	}
	return err
}
