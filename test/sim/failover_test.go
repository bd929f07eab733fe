package sim

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/internal/publish/check"
	"github.com/signpost-dev/signpost/test/standin/memory"
)

const failoverSteps = 25

// Two sites have two targets each. They share one name, and each has one of its own with a fallback.
func TestFailoverUnderFailingTargetsAndPartitions(t *testing.T) {
	total := tally{}
	for seed := *first; seed < *first+*seeds && !t.Failed(); seed++ {
		synctest.Test(t, func(t *testing.T) {
			w := &world{script: rand.New(rand.NewPCG(seed, 3)), weather: rand.New(rand.NewPCG(seed, 4)), began: time.Now(), total: total}
			w.zones = []*memory.Zone{memory.NewZone(apex, []provider.Caps{memory.LikeBIND(), memory.LikeCloudflare(), memory.LikeSidecar()}[seed%3])}
			if runFailover(w); w.violation != "" {
				t.Errorf("%s\nviolated: %s\nrepeat with -first=%d -seeds=1 -count=100, since the order of goroutines varies", w.story(), w.violation, seed)
			}
		})
	}
	t.Logf("%d seeds: %v", *seeds, total)
	for _, event := range []string{"own address out", "peer's address out", "fallback"} {
		if *seeds >= 100 && !t.Failed() && total[event] == 0 {
			t.Errorf("no %s happened, so the simulation shows nothing about it", event)
		}
	}
}

// site is an install with checks.
type site struct {
	*world
	id int
	// unreachable has the targets that its probes fail to reach.
	unreachable map[record.Value]bool
	cutFromZone bool
	// halt is nil while the site is dead.
	halt func()
}

func (s *site) name() record.Name { return apex.Child(fmt.Sprint("site", s.id)) }

func (s *site) targets() []record.Value {
	return []record.Value{record.Value(fmt.Sprintf("10.%d.0.1", s.id)), record.Value(fmt.Sprintf("10.%d.0.2", s.id))}
}

func (s *site) start() {
	cfg := engine.Config{Checker: check.New(check.DefaultInterval, s.probe, slog.New(slog.DiscardHandler))}
	cfg.Identity, cfg.Resync = mark.NewIdentity(fmt.Sprint("owner", s.id), fmt.Sprint("uid", s.id)), resync
	e := engine.New(cfg)
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { e.Run(ctx) })
	running.Go(func() { e.Lead(ctx) })
	s.halt = func() {
		cancel()
		running.Wait()
		s.halt = nil
	}
	e.SetProvider(engine.ProviderSpec{Name: "default", Provider: &memory.Provider{Held: s.zones, Around: s.call}})
	target, tcp := claim.Target{Kind: claim.Fixed}, claim.Check{Protocol: claim.TCP, Port: 443}
	for _, v := range s.targets() {
		target.Data = append(target.Data, record.Datum{Type: record.A, Value: v})
	}
	tunnel := &claim.Target{Kind: claim.Fixed, Data: []record.Datum{{Type: record.CNAME, Value: "tunnel.example.net"}}}
	e.Put(&claim.Object{Ref: claim.Ref{Kind: claim.Service, Namespace: "web", Name: "web"}, Complete: true, Claims: []claim.Claim{
		{Name: sharedName, Target: target, Shared: true, Failover: &claim.Failover{Check: tcp}},
		{Name: s.name(), Target: target, Failover: &claim.Failover{Check: tcp, Fallback: tunnel}},
	}}, false)
	e.SetReadable(claim.Service, true)
	e.Synced()
	s.pause(time.Second) // so that the sites' timers never fire together
}

func (s *site) probe(ctx context.Context, p claim.Probe) error {
	var fails, hangs bool
	s.locked(func() { fails, hangs = s.unreachable[p.Target], s.weather.IntN(2) == 0 })
	if !fails {
		return nil
	}
	if hangs {
		<-ctx.Done()
	}
	return errors.New("down")
}

// call lets writes cross only where they are conditional, since elsewhere nothing can guard that race.
func (s *site) call(_ context.Context, call memory.Call, do func(int) error) (err error) {
	z := s.zones[0]
	var roll int
	if s.locked(func() { roll = s.weather.IntN(500) }); z.Info.Conditional {
		time.Sleep(time.Duration(roll) * time.Millisecond)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.cutFromZone {
		return errNetwork
	}
	before := z.Sets()
	if err = do(len(call.Changes)); call.Op != "write" {
		return err
	}
	s.logf("site%d writes %q: %v", s.id, call.Changes, err)
	if s.quiet {
		s.violate("site%d still writes, although nothing has changed for long", s.id)
	}
	for _, c := range record.Diff(before, z.Sets()) {
		s.judge(c, before)
	}
	if s.stormy && roll%10 == 0 {
		return errNetwork
	}
	return err
}

func (s *site) judge(c record.Change, before []record.Set) {
	name := c.Subject().Name
	if resolves(before, name) && !resolves(s.zones[0].At(name), name) {
		s.violate("site%d left %s empty", s.id, name)
	}
	if c.Old == nil && c.New.Type == record.CNAME {
		s.total["fallback"]++
	}
	for _, v := range c.Old.Values() {
		if c.Old.Type == record.A && !c.New.Has(v) {
			s.total[map[bool]string{true: "own address out", false: "peer's address out"}[slices.Contains(s.targets(), v)]]++
		}
	}
}

func runFailover(w *world) {
	sites := []*site{{world: w, id: 1, unreachable: map[record.Value]bool{}}, {world: w, id: 2, unreachable: map[record.Value]bool{}}}
	all := slices.Concat(sites[0].targets(), sites[1].targets())
	setReachable := func(from []*site, targets []record.Value, reachable bool) {
		w.locked(func() {
			for _, s := range from {
				w.logf("from site%d, %s reachable=%v", s.id, targets, reachable)
				for _, v := range targets {
					s.unreachable[v] = !reachable
				}
			}
		})
	}
	expect := func(after time.Duration, name record.Name, want []record.Value) {
		w.sleep(after)
		if got := w.zones[0].Get(name, record.A).Values(); !slices.Equal(got, want) {
			w.locked(func() { w.violate("%s is %s, want %s", name, got, want) })
		}
	}
	restore := func() {
		for _, s := range sites {
			if w.locked(func() { s.cutFromZone = false }); s.halt == nil {
				s.start()
			}
		}
	}
	restore()
	w.locked(func() { w.stormy = true })
	for range failoverSteps {
		s := pick(w.script, sites...)
		switch roll := w.script.IntN(10); {
		case roll < 7: // targets fail or return, for all or for one side of a partition
			setReachable(pick(w.script, sites, sites, []*site{s}), pick(w.script, all, sites[0].targets(), sites[1].targets(), all[:1], all[2:3]), w.script.IntN(2) == 0)
		case roll < 8:
			w.locked(func() { s.cutFromZone = !s.cutFromZone })
		case s.halt != nil:
			w.locked(func() { w.logf("site%d dies", s.id) })
			s.halt()
		default:
			w.locked(func() { w.logf("site%d starts", s.id) })
			s.start()
		}
		w.pause(pick(w.script, time.Second, 20*time.Second, time.Minute))
	}

	// With the failures and partitions as they are, writes must stop.
	w.locked(func() { w.stormy = false })
	restore()
	w.sleep(8 * time.Minute)
	w.locked(func() { w.quiet = true })
	w.sleep(2 * time.Minute)
	w.locked(func() { w.quiet = false })

	setReachable(sites, all, true)
	expect(8*time.Minute, sharedName, all)
	for _, s := range sites {
		expect(0, s.name(), s.targets())
	}
	sites[0].halt()
	setReachable(sites, sites[0].targets(), false)
	within := 3*check.DefaultInterval + time.Second
	if !w.zones[0].Info.Conditional {
		within += 2 * check.DefaultInterval // The later owner waits.
	}
	expect(within, sharedName, sites[1].targets())
	sites[1].halt()
}
