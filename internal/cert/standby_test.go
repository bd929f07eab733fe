package cert

import (
	"log/slog"
	"testing"

	"github.com/signpost-dev/signpost/internal/cert/work"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/standin/memory"
)

func TestACopiedOrderSecretCannotRemoveAChallengeFromAStandby(t *testing.T) {
	zone, e := memory.NewZone("example.com", memory.LikeBIND()), engine.New(engine.Config{})
	e.SetProvider(engine.ProviderSpec{Name: "default", Provider: &memory.Provider{Held: []*memory.Zone{zone}}})
	go e.Run(t.Context())
	go e.Lead(t.Context()) // so that it writes to this zone, as a standby does to one of the built-in server
	e.Synced()
	lab.Must(t, e.Settle(t.Context())) // It has a writer for the zone only once it leads.
	answerer := &challengeAnswerer{Manager: &Manager{engine: e, cluster: &work.Cluster{Log: slog.New(slog.DiscardHandler)}}}

	const name = "_acme-challenge.example.com"
	for i, step := range []struct {
		namespace     string
		lists, stands bool
	}{{"owner", true, true}, {"other", true, true}, {"other", false, true}, {"owner", false, false}} {
		var listed []engine.Challenge
		if step.lists {
			listed = append(listed, engine.Challenge{Name: name, Value: "value", Domain: "example.com", Namespace: step.namespace})
		}
		lab.Must(t, answerer.show(t.Context(), work.Key{Namespace: step.namespace, Name: "order"}, listed))
		if stands := zone.Get(name, record.TXT) != nil; stands != step.stands {
			t.Fatalf("after step %d the record stands: %t", i+1, stands)
		}
	}
}
