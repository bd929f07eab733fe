package dns01

import (
	"testing"
	"testing/synctest"
	"time"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/standin/memory"
)

func TestThePauseFitsSignpostsOwnProvider(t *testing.T) {
	for _, lag := range []time.Duration{0, 10 * time.Second} {
		caps := memory.LikeBIND()
		caps.Propagation = lag
		e := engine.New(engine.Config{})
		e.SetProvider(engine.ProviderSpec{Name: "default", Provider: &memory.Provider{Held: []*memory.Zone{memory.NewZone("example.com", caps)}}})
		go e.Run(t.Context())
		go e.Lead(t.Context())
		e.Synced()
		lab.Must(t, e.Settle(t.Context())) // Until it leads, it writes no challenge.
		solver, err := New(&certmanager.DNS01{}, Scope{})
		lab.Must(t, err)
		presented, err := solver.Present(t.Context(), e, Record{Name: NameFor("example.com"), Value: "v", Domain: "example.com"})
		if err != nil || presented.pause != lag {
			t.Errorf("the pause is %s (%v), want %s", presented.pause, err, lag)
		}
	}
}

func TestThePauseFlagReplacesTheProvidersOwn(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		for override, want := range map[*time.Duration]time.Duration{nil: 10 * time.Second, new(time.Duration(0)): 0, new(time.Minute): time.Minute} {
			began := time.Now()
			if (Presented{pause: 10 * time.Second}).AwaitPropagation(t.Context(), override); time.Since(began) != want {
				t.Errorf("it paused for %s, want %s", time.Since(began), want)
			}
		}
	})
}
