package guard

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/plan"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// install is a guard with a clock, whose granted removals are carried out at once.
type install struct {
	*Guard
	now     time.Time
	states  map[Zone]ZoneState
	removed int
}

func newInstall(limits Limits) *install {
	limits.DeletionsOver = DefaultDeletionsOver
	return &install{Guard: New(limits), now: time.Unix(1e9, 0), states: map[Zone]ZoneState{}}
}

func zone(i int) Zone {
	return Zone{Provider: "default", Name: record.Name(fmt.Sprintf("z%d.example", i))}
}

func place(z Zone, i int) Place { return Place{z, z.Name.Child(fmt.Sprint("n", i))} }

func (in *install) ask(z Zone, from, to int, cause plan.Cause) {
	for i := from; i < to; i++ {
		in.Request(place(z, i), []plan.Removal{{Key: record.Key{Type: record.A}, Cause: cause}}, false, in.now)
	}
}

func (in *install) wait(d time.Duration) {
	for end := in.now.Add(d); in.now.Before(end); {
		in.now = in.now.Add(50 * time.Millisecond)
		grants, _ := in.Decide(in.now, in.states)
		for _, at := range grants {
			in.Done(at, true)
			state := in.states[at.Zone]
			state.Owned--
			in.states[at.Zone], in.removed = state, in.removed+1
		}
	}
}

func (in *install) expect(t *testing.T, removed, held int) {
	t.Helper()
	got := 0
	for _, h := range in.Pending() {
		got += len(h.Names)
	}
	if in.removed != removed || got != held {
		t.Errorf("%d are removed and %d held, want %d and %d", in.removed, got, removed, held)
	}
}

func ids(holds []Hold) (ids []string) {
	for _, h := range holds {
		ids = append(ids, h.ID)
	}
	return ids
}

func TestLimits(t *testing.T) {
	for _, c := range []struct {
		cause                     plan.Cause
		zones, owned, new, remove int
		held                      bool
	}{
		{plan.Deleted, 1, 60, 0, 50, false}, {plan.Deleted, 1, 60, 0, 51, true}, {plan.Deleted, 1, 102, 0, 51, false}, {plan.Deleted, 1, 102, 0, 52, true},
		{plan.Deleted, 1, 3, 0, 3, false}, {plan.Deleted, 25, 2, 0, 2, false}, {plan.Deleted, 26, 2, 0, 2, true},
		{plan.Unseen, 1, 1, 0, 1, false}, {plan.Unseen, 1, 2, 0, 2, true}, {plan.Unseen, 1, 3, 0, 2, false},
		{plan.Unseen, 1, 12, 0, 3, false}, {plan.Unseen, 1, 11, 0, 3, true}, {plan.Unseen, 1, 111, 100, 3, true},
		{plan.Unseen, 1, 1000, 0, 50, false}, {plan.Unseen, 1, 5000, 0, 51, true},
		{plan.Unseen, 2, 1, 0, 1, true}, {plan.Unseen, 3, 3, 0, 1, true}, {plan.Unseen, 3, 4, 0, 1, false}, {plan.Unseen, 51, 100, 0, 1, true},
		{plan.NotAllowed, 1, 1000, 0, 1, true}, {plan.OtherInstall, 1, 1000, 0, 1, true}, {plan.Unknown, 1, 1000, 0, 1, true},
		{plan.Temporary, 1, 100, 0, 100, false},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			in := newInstall(Limits{})
			for i := range c.zones {
				in.states[zone(i)] = ZoneState{Owned: c.owned, New: c.new}
				in.ask(zone(i), 0, c.remove, c.cause)
			}
			if in.wait(time.Minute); c.held {
				in.expect(t, 0, c.zones*c.remove)
			} else {
				in.expect(t, c.zones*c.remove, 0)
			}
		})
	}
}

func TestOneNameAtSeveralProvidersCountsOnce(t *testing.T) {
	in := newInstall(Limits{})
	for _, provider := range []string{"public", "lan", "vpn"} {
		z := Zone{Provider: provider, Name: "example.com"}
		in.states[z] = ZoneState{Owned: 1}
		in.ask(z, 0, 1, plan.Unseen)
	}
	in.wait(BurstGap)
	in.expect(t, 3, 0)
}

func TestEveryUnseenRemovalIsHeldForFiles(t *testing.T) {
	in := newInstall(Limits{HoldAllUnseen: true})
	in.states[zone(0)] = ZoneState{Owned: 1000}
	in.ask(zone(0), 0, 1, plan.Unseen)
	in.ask(zone(0), 1, 3, plan.Deleted)
	in.wait(BurstGap)
	in.expect(t, 2, 1)
}

func TestABurstIsJudgedWholeWhenItEndsOrHasLastedAMinute(t *testing.T) {
	for _, c := range []struct {
		every                       time.Duration
		count, owned, removed, held int
	}{
		{100 * time.Millisecond, 200, 200, 0, 200},
		{100 * time.Millisecond, 620, 620, 0, 620},
		{100 * time.Millisecond, 200, 1000, 200, 0},
		{1500 * time.Millisecond, 100, 100, 100, 0},
	} {
		t.Run(fmt.Sprint(c), func(t *testing.T) {
			in, began := newInstall(Limits{}), time.Unix(1e9, 0)
			in.states[zone(0)] = ZoneState{Owned: c.owned}
			for i := range c.count {
				in.ask(zone(0), i, i+1, plan.Deleted)
				if in.wait(c.every); in.removed > 0 && in.now.Sub(began) < LongestBurst {
					t.Fatalf("a removal went after %s, in the middle of the burst", in.now.Sub(began))
				}
			}
			in.wait(BurstGap)
			in.expect(t, c.removed, c.held)
		})
	}
}

func TestDeletionsThatWentInTheLastMinuteStillCount(t *testing.T) {
	in := newInstall(Limits{})
	in.states[zone(0)] = ZoneState{Owned: 100}
	in.ask(zone(0), 0, 40, plan.Deleted)
	in.wait(10 * time.Second)
	in.ask(zone(0), 40, 80, plan.Deleted)
	in.wait(2 * time.Minute)
	in.expect(t, 40, 40)
	in.ask(zone(0), 80, 90, plan.Deleted)
	in.wait(BurstGap)
	in.expect(t, 50, 40)
}

func TestUnseenRemovalsWaitForZonesThatAreStillBeingRead(t *testing.T) {
	in := newInstall(Limits{})
	in.states[zone(0)], in.states[zone(1)] = ZoneState{Owned: 1}, ZoneState{Planning: true, Starting: true}
	in.ask(zone(0), 0, 1, plan.Unseen)
	in.wait(30 * time.Second)
	in.states[zone(1)] = ZoneState{Owned: 1}
	in.ask(zone(1), 0, 1, plan.Unseen)
	in.wait(BurstGap)
	in.expect(t, 0, 2)
}

func TestAnApprovalCoversWhatItShowedAndNothingLater(t *testing.T) {
	in := newInstall(Limits{})
	in.states[zone(0)] = ZoneState{Owned: 10}
	in.ask(zone(0), 0, 3, plan.NotAllowed)
	in.wait(BurstGap)
	shown := ids(in.Holds())
	in.Withdraw(place(zone(0), 0)) // it is claimed again, and then refused again
	in.ask(zone(0), 0, 5, plan.NotAllowed)
	in.wait(BurstGap)
	in.Approve(shown, in.now)
	in.wait(time.Second)
	in.expect(t, 2, 3)
}

func TestAGrantCoversOnlyTheRemovalsThatWereJudged(t *testing.T) {
	in, at := newInstall(Limits{}), place(zone(0), 0)
	in.states[zone(0)] = ZoneState{Owned: 10}
	removals := []plan.Removal{{Key: record.Key{Type: record.AAAA}, Cause: plan.Deleted}}
	in.Request(at, removals, false, in.now)
	in.Decide(in.now.Add(BurstGap), in.states)
	if !in.Request(at, removals, false, in.now) {
		t.Error("the removal was not granted")
	}
	if in.Request(at, append(removals, plan.Removal{Key: record.Key{Type: record.A}, Cause: plan.Deleted}), false, in.now) {
		t.Error("the grant covers another type")
	}
}

func TestAHoldOutlivesWritersRestartsAndTheProvidersName(t *testing.T) {
	first := newInstall(Limits{})
	first.states[zone(0)] = ZoneState{Owned: 100}
	first.ask(zone(0), 0, 100, plan.Deleted)
	first.wait(BurstGap)
	for i := range 98 {
		first.Withdraw(place(zone(0), i))
	}
	stored := first.Holds()
	renamed, unlisted := zone(0), []Hold{{ID: stored[0].ID, Zone: zone(0), Cause: plan.Deleted, Types: stored[0].Types, Unlisted: 2}}
	renamed.Provider = "renamed"

	for name, c := range map[string]struct {
		stored []Hold
		zone   Zone
	}{"a restart": {stored, zone(0)}, "another name": {stored, renamed}, "too long to list": {unlisted, zone(0)}} {
		t.Run(name, func(t *testing.T) {
			in := newInstall(Limits{})
			in.states[c.zone] = ZoneState{Owned: 100}
			in.Restore(c.stored)
			in.ask(c.zone, 98, 100, plan.Unseen)
			in.SuspendZone(c.zone)
			in.wait(time.Hour)
			in.ask(c.zone, 98, 100, plan.Unseen)
			in.wait(time.Minute)
			in.expect(t, 0, 2)
			if c.zone != renamed && !slices.EqualFunc(in.Holds(), c.stored, Hold.Equal) {
				t.Errorf("nothing changed, and the holds are %v in place of %v", in.Holds(), c.stored)
			}
			in.Approve(ids(in.Pending()), in.now)
			in.wait(time.Second)
			in.expect(t, 2, 0)
		})
	}
}

func TestAnApprovalDoesNotCoverWhatARuleRefusesLater(t *testing.T) {
	in := newInstall(Limits{})
	in.states[zone(0)] = ZoneState{Owned: 3}
	in.ask(zone(0), 0, 3, plan.Unseen)
	in.wait(BurstGap)
	shown := ids(in.Holds())
	in.SuspendZone(zone(0))
	in.ask(zone(0), 0, 2, plan.Unseen)
	in.ask(zone(0), 2, 3, plan.NotAllowed)
	in.wait(BurstGap)
	in.Approve(shown, in.now)
	in.wait(time.Second)
	in.expect(t, 2, 1)
}

// The hold is stored before the refusal is judged. It is read again before or after the rule refuses the name once more.
func TestARestartDoesNotPutARefusalUnderAnEarlierApproval(t *testing.T) {
	first := newInstall(Limits{})
	first.states[zone(0)] = ZoneState{Owned: 3}
	first.ask(zone(0), 0, 3, plan.Unseen)
	first.wait(BurstGap)
	beforeRule := first.Holds()
	first.ask(zone(0), 2, 3, plan.NotAllowed)
	afterRule := first.Holds()

	askAgain := func(in *install) {
		in.ask(zone(0), 0, 2, plan.Unseen)
		in.ask(zone(0), 2, 3, plan.NotAllowed)
	}
	for name, restart := range map[string]func(*install){
		"stored with the refusal": func(in *install) {
			in.Restore(afterRule)
			askAgain(in)
		},
		"stored without it, and read late": func(in *install) {
			askAgain(in)
			in.wait(BurstGap)
			in.Restore(beforeRule)
		},
	} {
		t.Run(name, func(t *testing.T) {
			in := newInstall(Limits{})
			in.states[zone(0)] = ZoneState{Owned: 3}
			restart(in)
			in.wait(BurstGap)
			in.Approve(ids(beforeRule), in.now)
			in.wait(time.Second)
			in.expect(t, 2, 1)
		})
	}
}
