package engine_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/standin/memory"
)

// onFakeClock runs a test in which sleeping takes no time.
func onFakeClock(t *testing.T, test func(*testing.T)) {
	t.Parallel()
	synctest.Test(t, test)
}

func sleep(d time.Duration) {
	time.Sleep(d)
	synctest.Wait()
}

// harness is a running engine that remembers what it reported and which calls it made.
type harness struct {
	*engine.Engine
	t    *testing.T
	stop func()

	mu      sync.Mutex
	reports map[string]claim.Report
	notices []engine.Notice
	calls   []memory.Call
	// fault, if set, may fail a call.
	fault func(memory.Call) error
}

func config(owner, cluster string) (cfg engine.Config) {
	cfg.Identity = mark.NewIdentity(owner, cluster)
	return cfg
}

// standby starts an engine that neither leads nor knows its claims.
func standby(t *testing.T, cfg engine.Config) *harness {
	r := &harness{Engine: engine.New(cfg), t: t, reports: map[string]claim.Report{}}
	r.OnReport(func(report claim.Report) { r.locked(func() { r.reports[report.Object.Name] = report }) })
	r.OnNotice(func(n engine.Notice) { r.locked(func() { r.notices = append(r.notices, n) }) })
	r.SetReadable(claim.Service, true)
	r.stop = background(t, r.Run)
	return r
}

func background(t *testing.T, run func(context.Context)) (stop func()) {
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { run(ctx) })
	stop = func() {
		cancel()
		running.Wait()
	}
	t.Cleanup(stop)
	return stop
}

// start runs a leader over a zone, as the provider "default", with the objects that are there at start.
func start(t *testing.T, cfg engine.Config, z *memory.Zone, objects ...*claim.Object) *harness {
	r := standby(t, cfg)
	stopRun, stopLead := r.stop, background(t, r.Lead)
	r.stop = func() {
		stopLead()
		stopRun()
	}
	if z != nil {
		r.use(engine.ProviderSpec{Name: "default"}, z)
	}
	for _, o := range objects {
		r.Put(o, false)
	}
	r.Synced()
	synctest.Wait()
	return r
}

func (r *harness) locked(do func()) {
	r.mu.Lock()
	defer r.mu.Unlock()
	do()
}

func (r *harness) provider(zones ...*memory.Zone) provider.Provider {
	return &memory.Provider{Held: zones, Around: func(_ context.Context, call memory.Call, do func(int) error) (err error) {
		var fault func(memory.Call) error
		r.locked(func() { r.calls, fault = append(r.calls, call), r.fault })
		if fault != nil {
			if err := fault(call); err != nil {
				return err
			}
		}
		return do(len(call.Changes))
	}}
}

func (r *harness) use(spec engine.ProviderSpec, zones ...*memory.Zone) {
	spec.Provider = r.provider(zones...)
	r.SetProvider(spec)
	synctest.Wait()
}

func (r *harness) setFault(fault func(memory.Call) error) { r.locked(func() { r.fault = fault }) }

func (r *harness) put(objects ...*claim.Object) {
	for _, o := range objects {
		r.Put(o, true)
	}
	synctest.Wait()
}

func (r *harness) remove(objects ...*claim.Object) {
	for _, o := range objects {
		r.Delete(o.Ref, true)
	}
	synctest.Wait()
}

// count returns how many calls of a kind were made since it was last asked about any.
func (r *harness) count(op string) (n int) {
	r.locked(func() {
		for _, c := range r.calls {
			if c.Op == op {
				n++
			}
		}
		r.calls = nil
	})
	return n
}

// expect checks the last report on an object's first claim.
func (r *harness) expect(object string, reason claim.Reason, words ...string) {
	r.t.Helper()
	r.mu.Lock()
	defer r.mu.Unlock()
	outcomes := r.reports[object].Outcomes
	if len(outcomes) == 0 || outcomes[0].Reason != reason || slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(outcomes[0].Message, w) }) {
		r.t.Errorf("%s was told %+v, want %s %q", object, outcomes, reason, words)
	}
}

func (r *harness) held() (n int) {
	for _, h := range r.Holds() {
		n += len(h.Names)
	}
	return n
}

func (r *harness) approve() {
	for _, h := range r.Holds() {
		r.Approve(h.IDs...)
	}
}

func bind() *memory.Zone { return memory.NewZone("example.com", memory.LikeBIND()) }

// service is "namespace/name" with one claim. A target is an address, a host, "TYPE value" or "public-ip".
func service(id string, name record.Name, targets ...string) *claim.Object {
	namespace, object, _ := strings.Cut(id, "/")
	c := claim.Claim{Name: name, Target: claim.Target{Kind: claim.Fixed}}
	for _, target := range targets {
		d, _ := record.ParseTarget(target)
		if t, value, typed := strings.Cut(target, " "); typed {
			d = record.Datum{Type: record.Type(t), Value: record.Value(value)}
		}
		if c.Target.Data = append(c.Target.Data, d); target == "public-ip" {
			c.Target = claim.Target{Kind: claim.PublicIP}
		}
	}
	return &claim.Object{Ref: claim.Ref{Kind: claim.Service, Namespace: namespace, Name: object}, Created: time.Now(), Claims: []claim.Claim{c}, Complete: true}
}

// services are n objects, each with a name of its own.
func services(namespace string, n int, target string) (all []*claim.Object) {
	for i := range n {
		all = append(all, service(fmt.Sprintf("%s/%s%d", namespace, namespace, i), record.Name(fmt.Sprintf("%s%d.example.com", namespace, i)), target))
	}
	return all
}

func expectValues(t *testing.T, z *memory.Zone, name record.Name, typ record.Type, want ...record.Value) {
	t.Helper()
	if got := z.Get(name, typ).Values(); !slices.Equal(got, want) {
		t.Errorf("%s %s is %q, want %q", name, typ, got, want)
	}
}

func expectNames(t *testing.T, z *memory.Zone, want int) {
	t.Helper()
	if got := len(slices.DeleteFunc(z.Sets(), func(s record.Set) bool { return s.Type != record.A })); got != want {
		t.Errorf("the zone has %d names, want %d", got, want)
	}
}

func expectEqual[T comparable](t *testing.T, what string, got, want T) {
	t.Helper()
	if got != want {
		t.Errorf("%s: got %v, want %v", what, got, want)
	}
}
