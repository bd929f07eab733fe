package sim

import (
	"context"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/standin/memory"
)

var errNetwork = errors.New("connection reset")

// call stands between an install and the zone.
func (in *install) call(ctx context.Context, z *memory.Zone, call memory.Call, do func(n int) error) (err error) {
	w := write{zone: z, asked: call.Changes}
	var latency time.Duration
	in.locked(func() {
		w.wanted = in.wantedNames()
		if z.Info.Conditional {
			latency = time.Duration(in.weather.Int64N(int64(200 * time.Millisecond)))
		}
	})
	if latency > 0 {
		select {
		case <-time.After(latency):
		case <-ctx.Done():
		}
	}

	in.mu.Lock()
	defer in.mu.Unlock()
	if in.dead || ctx.Err() != nil {
		return errNetwork
	}
	n, event, failure := in.weatherFor(call)
	if call.Op != "write" {
		if failure != nil {
			in.logf("owner%d %s: %s", in.id, call.Op, event)
			return failure
		}
		return do(0)
	}
	w.before = setsTouchedBy(z, call.Changes)
	if err = do(n); errors.Is(err, provider.ErrStale) {
		in.total["stale"]++
	}
	in.total["write"]++
	in.total[event]++
	in.logf("owner%d writes %d of %q: %s %v", in.id, n, call.Changes, event, err)
	w.made = record.Diff(w.before, setsTouchedBy(z, call.Changes))
	in.checkWrite(w)
	if failure != nil {
		return failure
	}
	return err
}

func setsTouchedBy(z *memory.Zone, changes []record.Change) (sets []record.Set) {
	seen := map[record.Name]bool{}
	for _, c := range changes {
		if name := c.Subject().Name; !seen[name] {
			seen[name], sets = true, append(sets, z.At(name)...)
		}
	}
	return sets
}

// weatherFor decides how many of a call's changes are made, and what the caller hears.
func (in *install) weatherFor(call memory.Call) (n int, event string, err error) {
	all, atomic := len(call.Changes), in.zones[0].Info.Atomic
	refused := slices.IndexFunc(call.Changes, func(c record.Change) bool {
		return slices.ContainsFunc(c.New.Values(), func(v record.Value) bool { return poisoned(record.Datum{Value: v}) })
	})
	if refused >= 0 {
		if all = refused; atomic {
			all = 0
		}
	}
	some := all
	if !atomic {
		some = in.weather.IntN(all + 1)
	}
	roll := in.weather.IntN(100)
	if call.Op != "write" {
		roll *= 3
	}
	switch {
	case !in.stormy || roll >= 24:
	case roll < 5:
		return 0, "dropped request", errNetwork
	case roll < 10:
		return all, "lost reply", errNetwork
	case roll < 14 && !atomic:
		return some, "half batch", errNetwork
	case roll < 18:
		return 0, "throttle", fault.WaitUntil(time.Now().Add(time.Duration(in.weather.Int64N(int64(8*time.Second)))), provider.ReasonRateLimited, "slow down")
	case roll < 20:
		return 0, "denied", fault.NeedsPerson(provider.ReasonAccessDenied, "bad key")
	default:
		in.dead = true
		return pick(in.weather, 0, some), "crash", errNetwork
	}
	if refused >= 0 {
		return all, "refusal", provider.Refused("that value is not allowed")
	}
	return all, "success", nil
}

// editByHand is a person at the provider's console.
func (w *world) editByHand() {
	r, z := w.script, w.zones[0]
	name, t := pick(r, names...), pick(r, record.A, record.A, record.CNAME, record.TXT, record.MX)
	old, sets := z.Get(name, t), z.At(name)
	marked := slices.ContainsFunc(marksAt(z, name), func(m mark.Mark) bool { return m.Type.Directs() })
	set := record.NewSet(name, t, 3600)
	if old != nil {
		set = *old
		set.Records = slices.Clone(old.Records)
	}
	add := func(owner int) record.Datum {
		d := datum(t, owner, 1, 1+r.IntN(2))
		set.Records = append(set.Records, record.Record{Value: d.Value})
		set.Sort()
		return d
	}
	switch {
	case old != nil && r.IntN(2) == 0:
		for _, v := range old.Values() {
			delete(w.foreign[name], record.Datum{Type: t, Value: v})
		}
		set.Records = nil
		for _, in := range w.installs {
			maps.DeleteFunc(in.oracle.meant, func(v publishedValue, _ bool) bool { return v.zone == z && v.name == name && v.datum.Type == t })
		}
	case t == record.CNAME && (len(sets) > 0 || name == apex) || z.Get(name, record.CNAME) != nil:
		return
	case marked && t.Directs():
		add(byDrift)
	default:
		if w.foreign[name] == nil {
			w.foreign[name] = map[record.Datum]bool{}
		}
		w.foreign[name][add(byPerson)] = true
	}
	w.total["foreign edit"]++
	w.logf("a person sets %s", set)
	z.Put(set)
}

func markFormats(z *memory.Zone) mark.Registry {
	return mark.NewRegistry(z.Info, mark.Native, mark.ExternalDNS{}).For(nil)
}

func marksAt(z *memory.Zone, name record.Name) []mark.Mark {
	formats := markFormats(z)
	var sets []record.Set
	for _, place := range formats.Places(name) {
		sets = append(sets, z.At(place)...)
	}
	return formats.Read(name, sets)
}
