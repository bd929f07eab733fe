package publicip

import (
	"context"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/signpost-dev/signpost/internal/base/wait"
)

// scripted is a source that says what the test tells it to, and hangs while that is nothing.
type scripted struct {
	says  atomic.Pointer[[]netip.Addr]
	delay time.Duration
	asked atomic.Int64
}

func says(text string) *scripted {
	s := &scripted{}
	s.set(text)
	return s
}

func (s *scripted) set(text string) { s.says.Store(new(addresses(text))) }

func (s *scripted) ask(ctx context.Context, family Family) (netip.Addr, error) {
	s.asked.Add(1)
	if addr := pick(*s.says.Load(), family); addr.IsValid() && wait.Sleep(ctx, s.delay) {
		return addr, nil
	}
	<-ctx.Done()
	return netip.Addr{}, ctx.Err()
}

// router is a scripted source inside the network, which announces.
type router struct {
	*scripted
	announce chan struct{}
}

func (r router) listen(ctx context.Context, recheck func()) error {
	for {
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-r.announce:
			recheck()
		}
	}
}

const interval = 30 * time.Second

func track(t *testing.T, families []Family, askers ...asker) *Tracker {
	cfg := Config{Families: families, Interval: interval, Log: slog.New(slog.DiscardHandler)}
	for i, a := range askers {
		_, inside := a.(router)
		cfg.Sources = append(cfg.Sources, Source{Name: fmt.Sprint("source-", i), inside: inside, asker: a})
	}
	tracker := NewTracker(cfg)
	go tracker.Run(t.Context())
	return tracker
}

func needed(t *testing.T, askers ...asker) *Tracker {
	tracker := track(t, []Family{IPv4}, askers...)
	tracker.SetNeeded(true)
	return tracker
}

// after lets time pass and checks what records would get.
func after(t *testing.T, tracker *Tracker, d time.Duration, address, reason string) State {
	t.Helper()
	time.Sleep(d)
	synctest.Wait()
	s := tracker.States()[0]
	if got, _ := s.Usable(); addressText(got) != address || s.Reason != reason {
		t.Fatalf("usable address %v, reason %s (%s); want %q, %s", got, s.Reason, s.Message, address, reason)
	}
	return s
}

func TestNothingIsAskedUnlessANameNeedsTheAddress(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := says("203.0.113.7")
		tracker := track(t, []Family{IPv4}, source)
		after(t, tracker, time.Hour, "", ReasonAddressNotNeeded)
		tracker.SetNeeded(true)
		after(t, tracker, 0, "203.0.113.7", ReasonAddressConfirmed)
		tracker.SetNeeded(false)
		after(t, tracker, time.Hour, "", ReasonAddressNotNeeded)
		if n := source.asked.Load(); n != 1 {
			t.Errorf("asked %d times, want 1", n)
		}
	})
}

func TestAValidButWrongSourceIsReportedAndNotFollowed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		a, b, odd := says("203.0.113.7"), says("203.0.113.7"), says("203.0.113.7")
		tracker := needed(t, a, b, odd)
		after(t, tracker, 0, "203.0.113.7", ReasonAddressConfirmed)
		odd.set("198.51.100.1")
		s := after(t, tracker, interval, "203.0.113.7", ReasonAddressConfirmed)
		if s.Answers[0].Differs || !s.Answers[2].Differs {
			t.Errorf("answers: %+v", s.Answers)
		}
		a.set("")
		b.set("")
		if s := after(t, tracker, 2*interval, "203.0.113.7", ReasonAddressNotAgreed); !s.Stale || len(s.Changes) != 1 {
			t.Errorf("with only the odd source left: %+v", s)
		}
	})
}

func TestAnOutageKeepsTheAddressAndMarksItStale(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		source := says("203.0.113.7")
		tracker := needed(t, source)
		first := after(t, tracker, 0, "203.0.113.7", ReasonAddressConfirmed)
		source.set("")
		if s := after(t, tracker, 5*interval, "203.0.113.7", ReasonAddressSourcesFailed); !s.Stale || !strings.Contains(s.Message, "source-0: no answer within 5s") {
			t.Errorf("during the outage: %+v", s)
		}
		source.set("203.0.113.7")
		if s := after(t, tracker, interval, "203.0.113.7", ReasonAddressConfirmed); s.Stale || s.Since != first.Since {
			t.Errorf("after the outage: %+v", s)
		}
	})
}

func TestAHangingSourceDelaysNoChange(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		after(t, needed(t, says(""), says("203.0.113.7"), says("203.0.113.7")), 0, "203.0.113.7", ReasonAddressConfirmed)
	})
}

func TestBehindCarrierNATOnlyIPv6IsUsable(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		// The echoes are quicker than the router, and see the carrier's address.
		box := router{scripted: says("100.64.12.34 2001:db8:1::10")}
		box.delay = time.Second
		const seen = "203.0.113.7 2001:db8:1::10"
		tracker := track(t, []Family{IPv6, IPv4}, says(seen), says(seen), box)
		tracker.SetNeeded(true)
		after(t, tracker, 0, "", ReasonAddressPending)
		if s := after(t, tracker, time.Minute, "", ReasonCarrierNAT); !s.CarrierNAT || len(s.Changes) > 0 {
			t.Errorf("IPv4: %+v", s)
		}
		if got, _ := tracker.States()[1].Usable(); got.String() != "2001:db8:1::10" {
			t.Errorf("IPv6 is %v", got)
		}
		box.set("") // A router that does not answer has not ruled it out.
		after(t, tracker, time.Minute, "", ReasonCarrierNAT)
		box.set(seen)
		after(t, tracker, interval+Timeout+time.Second, "203.0.113.7", ReasonAddressConfirmed)
	})
}

func TestAnAnnouncementCausesACheckButAFloodIsLimited(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		box := router{says("203.0.113.7"), make(chan struct{})}
		tracker := needed(t, box)
		after(t, tracker, 0, "203.0.113.7", ReasonAddressConfirmed)
		box.set("203.0.113.8")
		box.announce <- struct{}{}
		after(t, tracker, 0, "203.0.113.8", ReasonAddressConfirmed)
		for range 1000 {
			box.announce <- struct{}{}
			time.Sleep(10 * time.Millisecond)
		}
		if n := box.asked.Load(); n > 20 {
			t.Errorf("ten seconds of announcements caused %d checks", n)
		}
	})
}

func TestAStoredAddressIsUsedOnlyOnceTheSourcesHaveFailed(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		before := after(t, needed(t, says("203.0.113.7")), 0, "203.0.113.7", ReasonAddressConfirmed)
		stored := statusOf([]State{before}, nil)

		source := says("")
		tracker := track(t, []Family{IPv4}, source)
		tracker.Restore(statesOf(stored))
		tracker.SetNeeded(true)
		after(t, tracker, time.Second, "", ReasonAddressConfirmed)
		after(t, tracker, Timeout, "203.0.113.7", ReasonAddressSourcesFailed)
		source.set("203.0.113.8")
		s := after(t, tracker, interval, "203.0.113.8", ReasonAddressConfirmed)
		if len(s.Changes) != 2 || s.Changes[0].From != before.Address {
			t.Errorf("changes: %+v", s.Changes)
		}

		stored.IPv4.Address = "10.0.0.1"
		if got := statesOf(stored); len(got) != 0 {
			t.Errorf("a private address was read back: %+v", got)
		}
	})
}

func TestHistoryIsBounded(t *testing.T) {
	var s State
	for i := range 3 * MaxChanges {
		s.confirm(netip.AddrFrom4([4]byte{203, 0, 113, byte(i)}), time.Unix(int64(i), 0))
	}
	if len(s.Changes) != MaxChanges || !slices.IsSortedFunc(s.Changes, func(a, b Change) int { return b.Time.Compare(a.Time) }) {
		t.Errorf("changes: %+v", s.Changes)
	}
}
