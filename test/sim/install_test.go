package sim

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/plan"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/internal/publish/source"
	"github.com/signpost-dev/signpost/test/standin/holdstore"
	"github.com/signpost-dev/signpost/test/standin/memory"
)

// holdDeletionsOver is low, so that a few objects reach it.
const holdDeletionsOver = 4

// install is one operator, with its objects and the people who run it.
type install struct {
	*world
	id       int
	identity mark.Identity
	maker    objectMaker
	store    objectStore
	// holds is nil for an install that reads files.
	holds *holdstore.Store
	// objects is what their authors mean.
	objects [allObjects + 1]*object

	// These are the administrator's settings.
	address        engine.Address
	mistypedFilter bool
	refusesBlue    bool
	usesChildZone  bool

	oracle oracle
	engine *engine.Engine
	halt   func()
	dead   bool
}

func newInstall(w *world, id int, dir string, large bool) *install {
	in := &install{world: w, id: id, maker: objectMaker{w.script, id, large}, oracle: newOracle()}
	in.identity, in.store = mark.NewIdentity(fmt.Sprint("owner", id), ""), &folder{path: dir}
	if dir == "" {
		in.identity = mark.NewIdentity(fmt.Sprint("owner", id), fmt.Sprint("uid", id))
		in.store, in.holds = &cluster{failing: map[claim.Kind]bool{}}, &holdstore.Store{}
	}
	in.address.V4 = engine.Family{Enabled: true, Why: "no answer"}
	return in
}

func (in *install) start(approving bool) {
	cfg := engine.Config{FromFiles: in.holds == nil, ApproveAtStart: approving, HoldDeletionsOver: record.Some(holdDeletionsOver)}
	if cfg.Identity, cfg.Resync = in.identity, resync; in.holds != nil {
		cfg.Holds = in.holds
	}
	e := engine.New(cfg)
	in.locked(func() {
		in.logf("owner%d starts, approving=%v mistypedFilter=%v", in.id, approving, in.mistypedFilter)
		in.engine, in.dead, in.oracle.told = e, false, [allObjects + 1]*object{}
	})
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { e.Run(ctx) })
	running.Go(func() { e.Lead(ctx) })
	in.halt = func() {
		cancel()
		running.Wait()
	}
	in.setProviders()
	in.pause(100 * time.Millisecond)
	in.store.connect(e, source.Options{Kinds: kinds[1:], LabelFilter: labels.Set{"dns": map[bool]string{false: "public", true: "pubilc"}[in.mistypedFilter]}.AsSelector()})
	in.noteDelivery()
	in.pause(100 * time.Millisecond)
	// The address is the stored one, until the next change confirms one.
	stored := in.address
	if stored.V4.Unconfirmed = stored.V4.Addr.IsValid() && in.script.IntN(2) == 0; in.quiet || approving {
		stored = in.address
	}
	e.SetAddress(stored)
}

func (in *install) stop() {
	in.locked(func() { in.dead = true })
	in.halt()
	in.store.disconnect()
	in.locked(func() { in.engine = nil })
}

func (in *install) restart(meanwhile func()) {
	in.stop()
	meanwhile()
	in.start(false)
}

func (in *install) crashed() (dead bool) {
	in.locked(func() { dead = in.dead })
	return dead
}

// setProviders is also an edit of the providers, which replaces their writers.
func (in *install) setProviders() {
	var rules []engine.AllowRule
	if in.refusesBlue {
		rules = []engine.AllowRule{{Namespaces: []string{"red", "bulk"}, Names: []record.Name{"*"}}}
	}
	in.locked(func() {
		in.logf("owner%d: providers with refusesBlue=%v usesChildZone=%v", in.id, in.refusesBlue, in.usesChildZone)
	})
	for i, z := range in.zones {
		name := fmt.Sprint("provider", i)
		if i > 0 && !in.usesChildZone {
			in.engine.RemoveProvider(name)
			continue
		}
		around := func(ctx context.Context, call memory.Call, do func(int) error) error {
			return in.call(ctx, z, call, do)
		}
		in.engine.SetProvider(engine.ProviderSpec{Name: name, Allow: rules, Provider: &memory.Provider{Held: []*memory.Zone{z}, Around: around}})
	}
}

func (in *install) editProviders() {
	switch in.script.IntN(3) {
	case 0:
		in.reconfigure(func() { in.refusesBlue = !in.refusesBlue })
	case 1:
		in.reconfigure(func() { in.usesChildZone = !in.usesChildZone })
	}
	in.setProviders()
	in.noteDelivery()
}

// put changes an object without waiting for the engine to learn of it.
func (in *install) put(i int, o *object) {
	in.locked(func() {
		in.logf("owner%d sets o%d to %s", in.id, i, o)
		in.objects[i] = o
		in.noteIntent(i)
	})
	in.store.put(i, o)
}

func (in *install) set(i int, o *object) {
	in.put(i, o)
	in.flush()
}

func (in *install) flush() {
	in.store.flush()
	in.noteDelivery()
}

func (in *install) changeObject() {
	r := in.script
	i := 1 + r.IntN(randomObjects)
	old := in.objects[i]
	switch roll := r.IntN(20); {
	case old == nil || roll < 3:
		in.set(i, in.maker.object(i))
	case roll < 7:
		in.set(i, nil)
	case roll < 9:
		in.set(i, nil)
		in.pause(time.Second)
		in.set(i, old)
	case roll < 13:
		in.set(i, in.maker.mistype(old))
	case roll < 15:
		in.set(i, mended(old))
	case roll < 16 && len(old.entries) > 1:
		in.set(i, old.with(func(o *object) { o.entries = o.entries[1:] }))
	default:
		in.set(i, in.maker.retarget(old, i, r.IntN(len(old.entries))))
	}
}

func (in *install) toggleFault(i int) {
	in.reconfigure(func() {
		in.logf("owner%d: o%d becomes unreadable=%v", in.id, i, !in.store.unreadable(i))
	})
	in.store.toggleFault(i)
	in.noteDelivery()
}

func (in *install) mendFaults() {
	for i := 1; i <= allObjects; i++ {
		if in.store.unreadable(i) {
			in.toggleFault(i)
		}
	}
}

func (in *install) changeAddress() {
	if in.script.IntN(4) == 0 {
		in.setAddress(netip.Addr{})
	} else {
		in.setAddress(netip.MustParseAddr(string(datum(record.A, in.id, publicObject, 1+in.script.IntN(3)).Value)))
	}
}

func (in *install) setAddress(addr netip.Addr) {
	in.address.V4.Addr = addr
	in.locked(func() { in.logf("owner%d: address %s", in.id, addr) })
	in.engine.SetAddress(in.address)
}

// restoreBulk brings back the first n bulk objects.
func (in *install) restoreBulk(n int) {
	for i := randomObjects + 1; i <= randomObjects+n; i++ {
		if in.objects[i] == nil {
			in.put(i, in.maker.object(i))
		}
	}
	in.flush()
}

// makeBulkMistake takes away many claims at once. It does so in calm weather, where the oracle can count what must be held.
func (in *install) makeBulkMistake() {
	in.mendFaults()
	if in.mistypedFilter {
		in.restart(func() { in.reconfigure(func() { in.mistypedFilter = false }) })
	}
	in.restoreBulk(bulkObjects)
	in.calm()
	n := 1 + in.script.IntN(bulkObjects)
	remove := func(pause time.Duration) {
		for i := allObjects; i > allObjects-n; i-- {
			in.put(i, nil)
			in.sleep(pause)
		}
	}
	switch in.script.IntN(3) {
	case 0:
		n = max(n, bulkObjects-2)
		in.expectHold(n, true)
		remove(time.Duration(in.script.Int64N(int64(1900 * time.Millisecond))))
		in.flush()
	case 1:
		in.expectHold(n, false)
		in.restart(func() { remove(0) })
	default:
		in.expectHold(bulkObjects, false)
		in.restart(func() { in.reconfigure(func() { in.mistypedFilter = true }) })
	}
	in.sleep(longestBurst)
	in.locked(func() { in.stormy = true })
}

// approve does what a person would: `signpost approve`, or without a cluster, a start with --approve-deletions.
func (in *install) approve() {
	holds := in.engine.Holds()
	if len(holds) == 0 {
		return
	}
	in.locked(func() {
		in.total["hold"]++
		in.logf("owner%d approves %v", in.id, holds)
		if slices.ContainsFunc(holds, func(h engine.Hold) bool { return h.Cause == plan.OtherInstall }) {
			in.violate("owner%d sees a duplicate owner where there is none", in.id)
		}
	})
	if in.holds != nil {
		in.locked(func() {
			for _, h := range in.holds.Approve() {
				in.noteApproval(h.Names...)
			}
		})
		return
	}
	// The flag approves whatever the start finds, so the person first makes sure that it finds the right things.
	in.mendFaults()
	in.calm()
	in.locked(func() { in.noteApproval(in.allNames()...) })
	in.stop()
	in.start(true)
	in.sleep(longestBurst)
}

// heal makes every claim known and acceptable.
func (in *install) heal() {
	in.mendFaults()
	in.restart(func() {
		in.reconfigure(func() { in.mistypedFilter, in.refusesBlue, in.usesChildZone = false, false, true })
	})
	in.setAddress(netip.MustParseAddr(string(datum(record.A, in.id, publicObject, 4).Value)))
	in.maker.large = false
	for i, o := range in.objects {
		if o == nil {
			continue
		}
		for k := range o.entries {
			for e := o.entries[k]; !e.public && len(e.data) == 0 || len(e.data) > 2 || slices.ContainsFunc(e.data, poisoned); e = o.entries[k] {
				o = in.maker.retarget(o, i, k)
			}
		}
		in.put(i, mended(o))
	}
	in.flush()
}

func (in *install) removeAll() {
	for i := 1; i <= allObjects; i++ {
		in.put(i, nil)
	}
	in.flush()
}
