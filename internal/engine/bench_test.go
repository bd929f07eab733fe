package engine_test

import (
	"context"
	"testing"

	"github.com/signpost-dev/signpost/internal/engine"
	"github.com/signpost-dev/signpost/test/standin/memory"
)

// BenchmarkFirstSync is the engine's own share of filling an empty zone with 10,000 names, for profiling.
func BenchmarkFirstSync(b *testing.B) {
	objects := services("a", 10_000, "192.0.2.1")
	for b.Loop() {
		e, z := engine.New(home), bind()
		z.Info.BatchLimit = 500
		ctx, stop := context.WithCancel(b.Context())
		go e.Run(ctx)
		go e.Lead(ctx)
		e.SetProvider(engine.ProviderSpec{Name: "default", Provider: &memory.Provider{Held: []*memory.Zone{z}}})
		for _, o := range objects {
			e.Put(o)
		}
		e.Synced()
		if err := e.Settle(ctx); err != nil || e.Providers()[0].Zones[0].Owned != len(objects) {
			b.Fatalf("%v: %+v", err, e.Providers())
		}
		stop()
	}
}
