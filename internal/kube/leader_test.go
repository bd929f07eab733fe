package kube

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var (
	errDown      = errors.New("connection refused")
	errForbidden = apierrors.NewForbidden(schema.GroupResource{}, "", errors.New("no rule allows it"))
	errNotFound  = apierrors.NewNotFound(schema.GroupResource{}, "")
	// errHang and errLostReply make a fake call wait for its deadline, or fail after taking effect.
	errHang      = errors.New("hang")
	errLostReply = errors.New("lost reply")
)

// election is one Lease, and the replicas that compete for it on a fake clock.
type election struct {
	t        *testing.T
	leaders  atomic.Int32
	duration time.Duration

	mu      sync.Mutex
	lease   *coordinationv1.Lease
	version int
}

type replica struct {
	*election
	elector *elector
	stop    func()
	leading atomic.Bool
	cutOff  atomic.Bool
	terms   atomic.Int32
	fault   error // guarded by mu
}

// join starts a replica whose work needs windDown to end. It fails the test whenever two terms overlap.
func (e *election) join(windDown time.Duration) *replica {
	r := &replica{election: e}
	r.elector, _ = newElector(r, "ns", "signpost", e.duration, slog.New(slog.DiscardHandler))
	ctx, stop := context.WithCancel(e.t.Context())
	r.stop = stop
	done := inBackground(func() {
		r.elector.run(ctx, func(term context.Context) {
			if e.leaders.Add(1) > 1 {
				e.t.Error("two replicas lead at once")
			}
			r.terms.Add(1)
			r.leading.Store(true)
			<-term.Done()
			r.leading.Store(false)
			time.Sleep(windDown)
			e.leaders.Add(-1)
		}, func(ctx context.Context) {
			r.cutOff.Store(true)
			<-ctx.Done()
			r.cutOff.Store(false)
		})
	})
	e.t.Cleanup(func() { <-done })
	synctest.Wait()
	return r
}

func (e *election) locked(f func()) {
	e.mu.Lock()
	defer e.mu.Unlock()
	f()
}

func (e *election) store(lease *coordinationv1.Lease) {
	e.version++
	e.lease = lease.DeepCopy()
	e.lease.ResourceVersion = strconv.Itoa(e.version)
}

func (r *replica) suffer(fault error) { r.locked(func() { r.fault = fault }) }

func (r *replica) call(ctx context.Context, do func() error) (lease *coordinationv1.Lease, err error) {
	r.locked(func() {
		if err = r.fault; err == nil {
			err = do()
			lease = r.lease.DeepCopy()
		} else if errors.Is(err, errLostReply) {
			_ = do()
		}
	})
	if errors.Is(err, errHang) {
		<-ctx.Done()
	}
	return lease, err
}

func (r *replica) Get(ctx context.Context, _ string, _ metav1.GetOptions) (*coordinationv1.Lease, error) {
	return r.call(ctx, func() error {
		if r.lease == nil {
			return errNotFound
		}
		return nil
	})
}

func (r *replica) Create(ctx context.Context, lease *coordinationv1.Lease, _ metav1.CreateOptions) (*coordinationv1.Lease, error) {
	return r.call(ctx, func() error {
		if r.lease != nil {
			return apierrors.NewAlreadyExists(schema.GroupResource{}, "")
		}
		r.store(lease)
		return nil
	})
}

func (r *replica) Update(ctx context.Context, lease *coordinationv1.Lease, _ metav1.UpdateOptions) (*coordinationv1.Lease, error) {
	return r.call(ctx, func() error {
		if r.lease == nil {
			return errNotFound
		}
		if r.lease.ResourceVersion != lease.ResourceVersion {
			return apierrors.NewConflict(schema.GroupResource{}, "", errors.New("changed"))
		}
		r.store(lease)
		return nil
	})
}

func pass(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

func (r *replica) expect(when string, leading bool) {
	r.t.Helper()
	if r.leading.Load() != leading {
		r.t.Errorf("%s: leading is %v", when, !leading)
	}
}

func inElection(t *testing.T, test func(*election)) {
	synctest.Test(t, func(t *testing.T) { test(&election{t: t}) })
}

func TestCleanStopHandsOverWithinASecondOfTheWorkEnding(t *testing.T) {
	// The long one outlasts the Lease, which must be renewed meanwhile.
	for _, windDown := range []time.Duration{0, 2 * leaseDuration} {
		inElection(t, func(e *election) {
			leader, standby := e.join(windDown), e.join(0)
			pass(time.Minute + time.Millisecond)
			standby.expect("beside a leader", false)
			leader.stop()
			pass(windDown + time.Second)
			standby.expect("after the stop", true)
		})
	}
}

func TestALongerLeaseOutlastsALongerOutage(t *testing.T) {
	inElection(t, func(e *election) {
		e.duration = time.Minute
		leader := e.join(0)
		e.duration = leaseDuration // A standby goes by the duration in the Lease, not by its own.
		standby := e.join(0)
		leader.suffer(errDown)
		pass(40 * time.Second)
		leader.expect("within its deadline", true)
		pass(15 * time.Second)
		leader.expect("after its deadline", false)
		standby.expect("before the Lease expires", false)
		pass(10 * time.Second)
		standby.expect("after that", true)
	})
}

func TestLeaderThatIsCutOffStopsBeforeTheStandbyStartsAndCanLeadAgain(t *testing.T) {
	for _, fault := range []error{errDown, errHang, errLostReply} {
		inElection(t, func(e *election) {
			leader, standby := e.join(0), e.join(0)
			leader.suffer(fault)
			pass(leaseDuration * 7 / 10)
			leader.expect("at the deadline", false)
			standby.expect("at the deadline", false)
			pass(leaseDuration)
			standby.expect("after the Lease expired", true)
			if !leader.cutOff.Load() || standby.cutOff.Load() {
				t.Error("the last leader, and only it, should go on following the address")
			}
			leader.suffer(nil)
			standby.stop()
			pass(leaseCallTimeout + campaignInterval)
			if leader.expect("once it is back", true); leader.cutOff.Load() {
				t.Error("it still counts as cut off")
			}
		})
	}
}

func TestShortOutageDoesNotEndATerm(t *testing.T) {
	for _, fault := range []error{errDown, errLostReply} {
		inElection(t, func(e *election) {
			leader := e.join(0)
			leader.suffer(fault)
			pass(5 * time.Second)
			leader.suffer(nil)
			pass(time.Minute)
			if !leader.leading.Load() || leader.terms.Load() != 1 {
				e.t.Errorf("after %v: leading is %v, in term %d", fault, leader.leading.Load(), leader.terms.Load())
			}
		})
	}
}

func TestLeaderStopsAtItsNextRenewalWhenTheLeaseIsTaken(t *testing.T) {
	inElection(t, func(e *election) {
		leader := e.join(0)
		e.locked(func() {
			e.lease.Spec.HolderIdentity = new("someone")
			e.store(e.lease)
		})
		pass(leaseDuration / 5)
		leader.expect("after one renewal", false)
	})
}

func TestForbiddenLeaseFailsReadinessUntilItIsAllowed(t *testing.T) {
	inElection(t, func(e *election) {
		e.join(0)
		standby := e.join(0)
		standby.suffer(errForbidden)
		pass(campaignInterval)
		if err := standby.elector.check(); err == nil || !strings.Contains(err.Error(), "get, create and update leases") {
			e.t.Errorf("check gave %v", err)
		}
		standby.suffer(nil)
		pass(campaignInterval)
		if err := standby.elector.check(); err != nil {
			e.t.Errorf("a standby is not ready: %v", err)
		}
	})
}

func TestTermsNeverOverlapUnderRandomFaults(t *testing.T) {
	faults := []error{nil, nil, errDown, errHang, errLostReply}
	for seed := range uint64(40) {
		inElection(t, func(e *election) {
			random := rand.New(rand.NewPCG(seed, 0))
			replicas := []*replica{e.join(time.Second), e.join(time.Second), e.join(time.Second)}
			for range 50 {
				if i := random.IntN(len(replicas)); random.IntN(6) == 0 {
					replicas[i].stop()
					replicas[i] = e.join(time.Second)
				} else {
					replicas[i].suffer(faults[random.IntN(len(faults))])
				}
				pass(time.Duration(random.IntN(12_000)) * time.Millisecond)
			}
			for _, r := range replicas {
				r.suffer(nil)
			}
			if pass(2 * leaseDuration); e.leaders.Load() != 1 {
				e.t.Errorf("seed %d: nobody leads after the faults have ended", seed)
			}
		})
	}
}

func TestDeletedLeaseIsRestoredByItsHolder(t *testing.T) {
	inElection(t, func(e *election) {
		leader, standby := e.join(0), e.join(0)
		e.locked(func() { e.lease = nil })
		pass(time.Minute)
		leader.expect("the holder", true)
		standby.expect("the standby", false)
	})
}

func TestLeaseNameTellsSettingsApart(t *testing.T) {
	names := map[string]bool{LeaseName("x", "a", ""): true, LeaseName("x", "", "a"): true, LeaseName("x", "b", ""): true, LeaseName("x", "", ""): true}
	if len(names) != 4 || !names["x"] {
		t.Errorf("got %v", names)
	}
}
