package sim

import (
	"context"
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/standin/memory"
)

// Every value says who wrote it, so that no check rests on the engine's own
// marks: 10.OWNER.OBJECT.N, 2001:db8:OWNER:OBJECT::N, or oOWNER-OBJECT-N.
const (
	objectsPerInstall = 7
	// publicObject stands for the public address, and poison is the N that the provider refuses.
	publicObject = 9
	poison       = 6
	// byPerson is the owner of foreign values, and byDrift that of a person's edits to an owned set.
	byPerson, byDrift = 8, 9
)

func datum(t record.Type, owner, object, n int) record.Datum {
	format := map[record.Type]string{record.A: "10.%d.%d.%d", record.AAAA: "2001:db8:%d:%d::%d", record.CNAME: "o%d-%d-%d.example.net", record.TXT: "o%d-%d-%d"}[t]
	return record.Datum{Type: t, Value: record.Value(fmt.Sprintf(format, owner, object, n))}
}

// author undoes datum. A mark has no author.
func author(v record.Value) (owner, object, n int) {
	text := strings.TrimPrefix(strings.TrimPrefix(strings.TrimPrefix(string(v), "10."), "2001:db8:"), "o")
	digits := strings.FieldsFunc(text, func(r rune) bool { return r == '.' || r == ':' || r == '-' })
	if len(digits) < 3 || len(digits[0]) != 1 {
		return 0, 0, 0
	}
	return int(digits[0][0] - '0'), int(digits[1][0] - '0'), int(digits[2][0] - '0')
}

// wish is one object as its author means it.
type wish struct {
	ref     claim.Ref
	created time.Time
	claims  []claim.Claim
	// broken objects do not parse, so the engine learns none of their claims.
	broken bool
}

func (o *wish) object() *claim.Object {
	obj := &claim.Object{Ref: o.ref, Created: o.created, Claims: slices.Clone(o.claims), Complete: !o.broken}
	if o.broken {
		obj.Claims, obj.Problems = nil, []claim.Problem{{Reason: "Invalid", Message: "does not parse"}}
	}
	return obj
}

// install is one cluster with its operator.
type install struct {
	*world
	id       int
	identity mark.Identity
	// objects is the truth, and told what the engine has been given of it.
	objects, told [objectsPerInstall + 1]*wish
	unreadable    map[claim.Kind]bool
	address       engine.Address
	// unwantedSince has, for each name that told claims lack, when it left them.
	unwantedSince map[record.Name]time.Time

	engine *engine.Engine
	halt   func()
	dead   bool
}

func newInstall(w *world, id int) *install {
	in := &install{
		world: w, id: id, identity: mark.NewIdentity(fmt.Sprint("owner", id), fmt.Sprint("uid", id)),
		unreadable: map[claim.Kind]bool{}, unwantedSince: map[record.Name]time.Time{},
	}
	in.address.V4 = engine.Family{Enabled: true, Why: "no answer"}
	return in
}

func (in *install) refOf(i int) claim.Ref {
	return claim.Ref{Kind: []claim.Kind{claim.Service, claim.Ingress}[i%2], Namespace: []string{"red", "blue"}[i/5], Name: fmt.Sprint("o", i)}
}

func (in *install) start() {
	var cfg engine.Config
	cfg.Identity, cfg.Resync = in.identity, resync
	e := engine.New(cfg)
	in.locked(func() {
		in.logf("owner%d starts", in.id)
		in.engine, in.dead, in.told = e, false, [objectsPerInstall + 1]*wish{}
	})
	ctx, cancel := context.WithCancel(context.Background())
	var running sync.WaitGroup
	running.Go(func() { e.Run(ctx) })
	running.Go(func() { e.Lead(ctx) })
	in.halt = func() {
		cancel()
		running.Wait()
	}
	e.SetProvider(engine.ProviderSpec{Name: "default", Provider: &memory.Provider{Held: []*memory.Zone{in.zone}, Around: in.call}})
	for _, kind := range []claim.Kind{claim.Service, claim.Ingress} {
		in.pause(100 * time.Millisecond)
		in.list(kind)
	}
	e.Synced()
	in.pause(100 * time.Millisecond)
	e.SetAddress(in.address)
}

func (in *install) stop() {
	in.locked(func() { in.dead = true })
	in.halt()
	in.locked(func() { in.engine = nil })
}

func (in *install) crashed() (dead bool) {
	in.locked(func() { dead = in.dead })
	return dead
}

// list tells the engine of a kind as a relist does.
func (in *install) list(kind claim.Kind) {
	for i := 1; i <= objectsPerInstall; i++ {
		if in.refOf(i).Kind == kind {
			in.tell(i, false)
		}
	}
	in.engine.SetReadable(kind, !in.unreadable[kind])
}

func (in *install) tell(i int, seen bool) {
	o := in.objects[i]
	if in.engine == nil || in.unreadable[in.refOf(i).Kind] || o == in.told[i] {
		return
	}
	in.locked(func() {
		before := slices.DeleteFunc(slices.Clone(names), func(n record.Name) bool { return !in.wants(n) })
		in.told[i] = o
		for _, name := range before {
			if !in.wants(name) {
				in.unwantedSince[name] = time.Now()
			}
		}
	})
	if o == nil {
		in.engine.Delete(in.refOf(i), seen)
	} else {
		in.engine.Put(o.object(), seen)
	}
}

func directs(c claim.Claim) bool { return len(c.Target.Data) == 0 || c.Target.Data[0].Type.Directs() }

func (o *wish) wants(name record.Name) bool {
	return o != nil && slices.ContainsFunc(o.claims, func(c claim.Claim) bool { return c.Name == name && directs(c) })
}

// wants reports whether the engine has been told of a wish for addresses at name.
func (in *install) wants(name record.Name) bool {
	return slices.ContainsFunc(in.told[:], func(o *wish) bool { return o.wants(name) && !o.broken })
}

func (in *install) set(i int, o *wish) {
	in.locked(func() {
		if in.objects[i] = o; o == nil {
			in.logf("owner%d deletes %s", in.id, in.refOf(i))
			return
		}
		var words []string
		for _, c := range o.claims {
			words = append(words, fmt.Sprintf("%s=%v/%d shared=%v", c.Name, c.Target.Data, c.Target.Kind, c.Shared))
		}
		in.logf("owner%d puts %s broken=%v %q", in.id, o.ref, o.broken, words)
	})
	in.tell(i, true)
}

func (in *install) changeObject() {
	r := in.script
	i := 1 + r.IntN(objectsPerInstall)
	old := in.objects[i]
	switch roll := r.IntN(10); {
	case old == nil || roll < 2:
		o := &wish{ref: in.refOf(i), created: time.Now()}
		for range 1 + r.IntN(2) {
			o.claims = append(o.claims, in.randomClaim(i, pick(r, names...)))
		}
		in.set(i, o)
	case roll < 5:
		in.set(i, nil)
	case roll < 6:
		in.set(i, nil)
		in.pause(time.Second)
		in.set(i, old)
	case roll < 7:
		in.set(i, &wish{old.ref, old.created, old.claims, !old.broken})
	default:
		claims := slices.Clone(old.claims)
		claims[0] = in.randomClaim(i, claims[0].Name)
		in.set(i, &wish{old.ref, old.created, claims, false})
	}
}

func (in *install) randomClaim(i int, name record.Name) claim.Claim {
	r := in.script
	c := claim.Claim{Name: name, Target: claim.Target{Kind: claim.Fixed}, Shared: name == "e.example.com"}
	add := func(t record.Type) { c.Target.Data = append(c.Target.Data, datum(t, in.id, i, 1+r.IntN(poison))) }
	switch roll := r.IntN(12); {
	case roll < 1: // unknown
	case roll < 3:
		c.Target.Kind = claim.PublicIP
	case roll < 5 && name != apex && !c.Shared:
		add(record.CNAME)
	case roll < 7:
		add(record.TXT)
		c.Shared = false
	default:
		add(record.A)
		add(pick(r, record.A, record.AAAA))
	}
	if r.IntN(3) == 0 {
		c.Options.TTL = record.Some(pick[uint32](r, 120, 300))
	}
	return c
}

func (in *install) toggleKind() {
	kind := pick(in.script, claim.Service, claim.Ingress)
	in.locked(func() {
		in.unreadable[kind] = !in.unreadable[kind]
		in.logf("owner%d: %s unreadable=%v", in.id, kind, in.unreadable[kind])
	})
	in.list(kind)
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

func (in *install) approve() {
	holds := in.engine.Holds()
	if len(holds) == 0 {
		return
	}
	in.locked(func() {
		in.total["hold"]++
		in.logf("owner%d approves %v", in.id, holds)
		for _, h := range holds {
			if h.Reason() == claim.ReasonDuplicateOwner {
				in.violate("owner%d sees a duplicate owner where there is none: %v", in.id, h.Names)
			}
		}
	})
	for _, h := range holds {
		in.engine.Approve(h.IDs...)
	}
}

// heal makes every claim known and acceptable.
func (in *install) heal() {
	in.locked(func() { clear(in.unreadable) })
	in.list(claim.Service)
	in.list(claim.Ingress)
	in.setAddress(netip.MustParseAddr(string(datum(record.A, in.id, publicObject, 4).Value)))
	for i, o := range in.objects {
		if o == nil {
			continue
		}
		claims := slices.Clone(o.claims)
		for k := range claims {
			for claims[k].Target.Kind == claim.Fixed && (len(claims[k].Target.Data) == 0 || slices.ContainsFunc(claims[k].Target.Data, poisoned)) {
				claims[k] = in.randomClaim(i, claims[k].Name)
			}
		}
		in.set(i, &wish{o.ref, o.created, claims, false})
	}
}

func poisoned(d record.Datum) bool {
	_, _, n := author(d.Value)
	return n == poison
}

func (in *install) removeAll() {
	for i := 1; i <= objectsPerInstall; i++ {
		in.set(i, nil)
	}
}
