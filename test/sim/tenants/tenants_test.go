// Package tenants is a seeded simulation of namespaces that share one pool of names,
// on the real engine with a fake clock. Its oracle reads only the zone and the objects.
package tenants

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"maps"
	"math/rand/v2"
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

var seeds = flag.Int("seeds", 40, "how many seeds to run")

const apex record.Name = "example.com"

const (
	challenge = "_acme-challenge"
	turns     = 40
)

var (
	namespaces = []string{"red", "blue", "green"}
	hosts      = []string{"eu", "shop.eu", "www.eu", "api.shop.eu", "us"}
	types      = []record.Type{record.A, record.A, record.CNAME, record.TXT, record.MX, record.NS}
)

// valueOf is a value that tells which namespace asked for it.
func valueOf(namespace string, t record.Type) record.Value {
	switch t {
	case record.A:
		return record.Value(fmt.Sprint("192.0.2.", 1+slices.Index(namespaces, namespace)))
	case record.MX:
		return record.Value("10 " + namespace + ".example.net")
	}
	return record.Value(namespace + ".example.net")
}

// fact is a namespace's value in the zone.
type fact struct {
	name      record.Name
	typ       record.Type
	namespace string
}

type world struct {
	t       *testing.T
	random  *rand.Rand
	zone    *memory.Zone
	objects map[claim.Ref]*claim.Object
	engine  *engine.Engine
	stop    func()
	history []string

	mu sync.Mutex
	// failing is how many of the next writes fail after they were made in part or in whole.
	failing int
}

func (w *world) note(format string, args ...any) {
	w.history = append(w.history, fmt.Sprintf(format, args...))
}

func (w *world) fail(format string, args ...any) {
	w.t.Helper()
	w.t.Fatalf("%s, after:\n%s", fmt.Sprintf(format, args...), strings.Join(w.history, "\n"))
}

// call makes each write take a moment, so that objects change while it is under way.
func (w *world) call(_ context.Context, c memory.Call, do func(int) error) error {
	if len(c.Changes) == 0 {
		return do(0)
	}
	time.Sleep(20 * time.Millisecond)
	err := do(len(c.Changes))
	w.mu.Lock()
	defer w.mu.Unlock()
	if w.failing > 0 {
		w.failing--
		return errors.New("the reply was lost")
	}
	return err
}

func (w *world) start() {
	var cfg engine.Config
	cfg.Identity = mark.NewIdentity("home", "cluster")
	w.engine = engine.New(cfg)
	w.engine.SetProvider(engine.ProviderSpec{
		Name: "default", Provider: &memory.Provider{Held: []*memory.Zone{w.zone}, Around: w.call},
		Allow: []engine.AllowRule{{Namespaces: []string{"*"}, Names: []record.Name{apex.Child("*")}}},
	})
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	for _, run := range []func(context.Context){w.engine.Run, w.engine.Lead} {
		running.Go(func() { run(ctx) })
	}
	w.stop = func() {
		cancel()
		running.Wait()
	}
	for _, ref := range w.refs() {
		w.engine.Put(w.objects[ref], false)
	}
	w.engine.SetReadable(claim.DNSEndpoint, true)
	w.engine.Synced()
}

func (w *world) refs() []claim.Ref { return slices.SortedFunc(maps.Keys(w.objects), claim.Ref.Compare) }

func pick[T any](r *rand.Rand, from []T) T { return from[r.IntN(len(from))] }

// act makes one change to one of a namespace's objects, or to the process.
func (w *world) act(namespace string) {
	r := w.random
	ref := claim.Ref{Kind: claim.DNSEndpoint, Namespace: namespace, Name: fmt.Sprint("o", r.IntN(4))}
	switch n := r.IntN(20); {
	case n == 0:
		w.note("restart")
		w.stop()
		w.start()
	case n == 1:
		w.note("the next write's reply is lost")
		w.mu.Lock()
		w.failing++
		w.mu.Unlock()
	case n < 7:
		w.note("delete %s", ref)
		delete(w.objects, ref)
		w.engine.Delete(ref, true)
	default:
		name, t := record.Name(pick(r, []string{"", "", "", "*.", challenge + "."})+pick(r, hosts)+"."+string(apex)), pick(r, types)
		o := &claim.Object{Ref: ref, Created: time.Now(), Complete: true, Claims: []claim.Claim{
			{Name: name, Target: claim.Target{Kind: claim.Fixed, Data: []record.Datum{{Type: t, Value: valueOf(namespace, t)}}}},
		}}
		// An edit keeps the object's age, so an old object can come to want a name that a younger one holds.
		if old := w.objects[ref]; old != nil {
			o.Created = old.Created
		}
		w.note("%s wants %s %s", ref, name, t)
		w.objects[ref] = o
		w.engine.Put(o, true)
	}
	time.Sleep(pick(r, []time.Duration{0, 0, 10 * time.Millisecond, time.Second, 3 * time.Second}))
}

// settle approves every hold, so that a removal which should not be wanted shows in the zone.
func (w *world) settle() {
	for range 3 {
		time.Sleep(30 * time.Second)
		for _, h := range w.engine.Holds() {
			w.engine.Approve(h.IDs...)
		}
	}
	time.Sleep(30 * time.Second)
	synctest.Wait()
	w.note("-- settled: %v", w.facts())
}

func (w *world) facts() (all []fact) {
	for _, set := range w.zone.Sets() {
		for _, namespace := range namespaces {
			if set.Has(valueOf(namespace, set.Type)) {
				all = append(all, fact{set.Name, set.Type, namespace})
			}
		}
	}
	return all
}

// domain is the name that a certificate needs control of, for a host, a wildcard or a challenge name.
func domain(name record.Name) record.Name {
	if label, parent := name.Split(); label == "*" || label == challenge {
		return parent
	}
	return name
}

// checkAnswers fails if one namespace's record decides an answer, or an ACME challenge, for another's name.
func (w *world) checkAnswers(facts []fact) {
	for _, held := range facts {
		for _, other := range facts {
			label, parent := other.name.Split()
			switch {
			case other.namespace == held.namespace:
			case domain(other.name) == domain(held.name):
				w.fail("%v stands at the name of %v, or at its wildcard or challenge name", other, held)
			case other.typ == record.NS && held.name.Below(other.name):
				w.fail("%v delegates %v away", other, held)
			case label == challenge && held.name.Parent() == parent:
				w.fail("%v gives a wildcard certificate that covers %v", other, held)
			}
		}
	}
}

// checkCertificates fails if a namespace may order, or prove, a certificate that is valid for another's name.
func (w *world) checkCertificates(facts []fact) {
	for _, held := range facts {
		name := domain(held.name)
		covering := []record.Name{name, name.Child("*")}
		if name == held.name {
			covering = append(covering, name.Parent().Child("*"))
			if err := w.engine.MayCertify(w.t.Context(), held.namespace, name); err != nil {
				w.fail("the holder of %v gets no certificate: %v", held, err)
			}
		}
		for _, namespace := range namespaces {
			for _, wanted := range covering {
				c := engine.Challenge{Name: domain(wanted).Child(challenge), Domain: wanted, Namespace: namespace, NeedsRule: w.random.IntN(2) == 0}
				if namespace != held.namespace && (w.engine.MayCertify(w.t.Context(), namespace, wanted) == nil || w.engine.CanPresent(w.t.Context(), c) == nil) {
					w.fail("%s may get a certificate for %s, despite %v", namespace, wanted, held)
				}
			}
		}
	}
}

// checkFreeNames fails if a claim is refused though nobody else has anything at, above or below its domain.
func (w *world) checkFreeNames(facts []fact) {
	for _, ref := range w.refs() {
		name := w.objects[ref].Claims[0].Name
		contested := slices.ContainsFunc(w.refs(), func(other claim.Ref) bool {
			theirs := w.objects[other].Claims[0].Name
			if other.Namespace == ref.Namespace || !domain(theirs).In(domain(name)) && !domain(name).In(domain(theirs)) {
				return false
			}
			// Only a claim that got through may stand in the way.
			return slices.ContainsFunc(facts, func(f fact) bool { return f.name == theirs && f.namespace == other.Namespace })
		})
		if !contested && !slices.ContainsFunc(facts, func(f fact) bool { return f.name == name && f.namespace == ref.Namespace }) {
			w.fail("%s has nothing at %s, which is free: %+v", ref, name, w.engine.Explain(name).Claims)
		}
	}
}

func TestNoNamespaceTakesFromAnother(t *testing.T) {
	for seed := range *seeds {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			t.Parallel()
			synctest.Test(t, func(t *testing.T) { simulate(t, uint64(seed)) })
		})
	}
}

func simulate(t *testing.T, seed uint64) {
	w := &world{t: t, random: rand.New(rand.NewPCG(seed, 0)), objects: map[claim.Ref]*claim.Object{}}
	w.zone = memory.NewZone(apex, pick(w.random, []provider.Caps{memory.LikeBIND(), memory.LikeCloudflare(), memory.LikeSidecar()}))
	w.zone.Info.Types = record.Types()
	w.start()
	defer func() { w.stop() }()
	var before []fact
	for range turns {
		// Mostly one namespace acts. Now and then two race, while the third must lose nothing.
		actors := []string{pick(w.random, namespaces)}
		if w.random.IntN(4) == 0 {
			actors = append(actors, pick(w.random, namespaces))
		}
		for range 1 + w.random.IntN(5) {
			w.act(pick(w.random, actors))
		}
		w.settle()
		facts := w.facts()
		for _, f := range before {
			if !slices.Contains(actors, f.namespace) && !slices.Contains(facts, f) {
				w.fail("%v is gone", f)
			}
		}
		w.checkAnswers(facts)
		w.checkCertificates(facts)
		w.checkFreeNames(facts)
		before = facts
	}
}
