package dns01

import (
	"testing"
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
		solver, err := New(&certmanager.DNS01{}, Scope{})
		lab.Must(t, err)
		presented, err := solver.Present(t.Context(), e, Record{Name: NameFor("example.com"), Value: "v", Domain: "example.com"})
		if err != nil || presented.pause != lag {
			t.Errorf("the pause is %s (%v), want %s", presented.pause, err, lag)
		}
	}
}
