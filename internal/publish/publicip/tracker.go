package publicip

import (
	"context"
	"log/slog"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/time/rate"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/wait"
)

// Config says what a Tracker asks, and how often.
type Config struct {
	// Uplink is empty unless there are several.
	Uplink   string
	Sources  []Source
	Families []Family
	Interval time.Duration
	Log      *slog.Logger
	// Changed gets the states after each step of a check. It must neither block nor call the Tracker.
	Changed func([]State)
}

// Tracker follows the public address. It asks nothing until SetNeeded(true).
type Tracker struct {
	cfg      Config
	families []*family
	// announced limits the checks that announcements cause: they are not authenticated.
	announced *rate.Limiter
	needed    atomic.Bool

	mu sync.Mutex // guards the families' fields below their channels
}

type family struct {
	sources       []Source
	wake, recheck chan struct{}

	state State
	// checks counts the checks that have begun. lastAnswered has, for each source, the last one that it answered.
	checks       int
	lastAnswered []int
	// sawCarrierNAT marks the sources whose last answer showed carrier NAT.
	sawCarrierNAT []bool
}

// NewTracker does no I/O.
func NewTracker(cfg Config) *Tracker {
	t := &Tracker{cfg: cfg, announced: rate.NewLimiter(1, 5)}
	for _, name := range []Family{IPv4, IPv6} {
		if !slices.Contains(cfg.Families, name) {
			continue
		}
		f := &family{wake: make(chan struct{}, 1), recheck: make(chan struct{}, 1), state: State{Uplink: cfg.Uplink, Family: name}}
		f.state.markNotNeeded()
		for _, source := range cfg.Sources {
			if source.serves(name) {
				f.sources = append(f.sources, source)
				f.state.Answers = append(f.state.Answers, Answer{Source: source.Name})
			}
		}
		if cfg.Uplink != "" && len(f.sources) == 0 {
			continue // Another uplink may have this family.
		}
		f.lastAnswered, f.sawCarrierNAT = make([]int, len(f.sources)), make([]bool, len(f.sources))
		t.families = append(t.families, f)
	}
	return t
}

// States returns one state for each enabled family, IPv4 first.
func (t *Tracker) States() []State {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.states()
}

func (t *Tracker) states() []State {
	states := make([]State, len(t.families))
	for i, f := range t.families {
		states[i] = f.state.clone()
	}
	return states
}

// SetNeeded says whether some name points at the address. It does not block.
func (t *Tracker) SetNeeded(needed bool) {
	// The caller may hold a lock that Changed takes, so t.mu must not be taken here.
	t.needed.Store(needed)
	for _, f := range t.families {
		signal(f.wake)
	}
}

// Restore takes over the states that an earlier run or another replica stored.
// What this run has already learnt from the sources wins.
func (t *Tracker) Restore(stored []State) {
	for _, old := range stored {
		for _, f := range t.families {
			t.update(f, func(s *State) {
				if s.Family == old.Family && len(f.sources) > 0 {
					s.restore(old)
				}
			})
		}
	}
}

// update changes a family's state, and tells the log and Config.Changed.
func (t *Tracker) update(f *family, change func(*State)) {
	t.mu.Lock()
	defer t.mu.Unlock()
	before := f.state.clone()
	change(&f.state)
	logChange(t.cfg.Log, before, f.state)
	if t.cfg.Changed != nil {
		t.cfg.Changed(t.states())
	}
}

// Run tracks the address until ctx ends.
func (t *Tracker) Run(ctx context.Context) {
	var wg sync.WaitGroup
	for _, f := range t.families {
		wg.Go(func() {
			// After a start, the claims that need the address take a moment to arrive.
			for grace := time.After(30 * time.Second); ctx.Err() == nil; {
				if t.needed.Load() {
					t.follow(ctx, f)
					grace = time.After(0)
				}
				select {
				case <-ctx.Done():
				case <-f.wake:
				case <-grace:
					if !t.needed.Load() {
						t.update(f, (*State).markNotNeeded)
					}
				}
			}
		})
	}
	wg.Wait()
}

// follow checks one family at intervals. It returns when a check is due and no name needs the address.
func (t *Tracker) follow(ctx context.Context, f *family) {
	ctx, cancel := context.WithCancel(ctx)
	var wg sync.WaitGroup
	defer wg.Wait()
	defer cancel()
	for _, source := range f.sources {
		if a, ok := source.asker.(announcer); ok {
			wg.Go(func() { t.listen(ctx, f, source.Name, a) })
		}
	}
	t.update(f, (*State).resume)
	var announcedAt time.Time
	for failures := 0; t.needed.Load(); {
		outcome := t.check(ctx, f, &wg)
		// Right after an announcement, the router often knows more than the echoes do.
		if outcome.agreed && (outcome.unanimous || time.Since(announcedAt) > 30*time.Second) {
			failures = 0
		} else {
			failures++
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(nextCheck(t.cfg.Interval, failures)):
		case <-f.recheck:
			if t.announced.Wait(ctx) != nil {
				return
			}
			announcedAt, failures = time.Now(), 0
		}
	}
}

// nextCheck retries quickly through a short fault, and spares the sources in a long one.
func nextCheck(interval time.Duration, failures int) time.Duration {
	switch {
	case failures == 0:
		return interval
	case failures <= 15:
		return min(interval, fault.Backoff(250*time.Millisecond, 8*time.Second, failures))
	}
	return min(interval, time.Minute)
}

func (t *Tracker) listen(ctx context.Context, f *family, name string, a announcer) {
	for failures := 1; ; failures++ {
		began := time.Now()
		err := a.listen(ctx, func() { signal(f.recheck) })
		if time.Since(began) > time.Minute {
			failures = 1
		}
		if failures == 1 && ctx.Err() == nil {
			t.cfg.Log.Info("cannot hear the router's announcements for now; checks go on by the clock", "source", name, "error", describe(err))
		}
		if !wait.Sleep(ctx, fault.Backoff(time.Second, 5*time.Minute, failures)) {
			return
		}
	}
}

// Probe asks every source once, waits for all of them, and returns what their
// answers prove by themselves. It leaves the tracker's own states alone.
func (t *Tracker) Probe(ctx context.Context) []State {
	t = NewTracker(Config{Uplink: t.cfg.Uplink, Sources: t.cfg.Sources, Families: t.cfg.Families, Log: slog.New(slog.DiscardHandler)})
	var wg sync.WaitGroup
	for _, f := range t.families {
		wg.Go(func() { t.check(ctx, f, &wg) })
	}
	wg.Wait()
	return t.States()
}

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

func logChange(log *slog.Logger, before, now State) {
	log = log.With("family", now.Label())
	switch {
	case now.Remembered:
	case now.Address != before.Address && before.Address.IsValid():
		log.Info("the public address changed", "from", before.Address, "to", now.Address)
	case now.Reason != before.Reason && !now.Healthy():
		log.Warn(now.Message, "reason", now.Reason)
	case now.Reason == ReasonAddressConfirmed && (now.Reason != before.Reason || before.Remembered):
		log.Info("the public address is confirmed", "address", now.Address)
	}
	for i, a := range now.Answers {
		if a.Differs && !before.Answers[i].Differs {
			log.Warn("a source differs from the agreed address, and is not followed", "source", a.Source, "says", a.Address, "address", now.Address)
		}
	}
}
