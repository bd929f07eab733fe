package engine_test

import (
	"context"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/test/standin/memory"
)

// BenchmarkFirstSync is the engine's own share of filling an empty zone, for profiling.
func BenchmarkFirstSync(b *testing.B) {
	for _, names := range []int{10_000, 100_000} {
		b.Run(fmt.Sprint(names), func(b *testing.B) { firstSync(b, services("a", names, "192.0.2.1")) })
	}
}

func firstSync(b *testing.B, objects []*claim.Object) {
	for b.Loop() {
		e, z := engine.New(home), bind()
		z.Info.BatchLimit = 500
		ctx, stop := context.WithCancel(b.Context())
		go e.Run(ctx)
		go e.Lead(ctx)
		e.SetProvider(engine.ProviderSpec{Name: "default", Provider: &memory.Provider{Held: []*memory.Zone{z}}})
		for _, o := range objects {
			e.Put(o, true)
		}
		e.Synced()
		if err := e.Settle(ctx); err != nil || e.Providers()[0].Zones[0].Owned != len(objects) {
			b.Fatalf("%v: %+v", err, e.Providers())
		}
		stop()
	}
}

// BenchmarkPutDuringSearches is how long a change waits for the engine while 100,000 names are searched without a pause.
func BenchmarkPutDuringSearches(b *testing.B) {
	e, objects := engine.New(home), services("a", 100_000, "192.0.2.1")
	for _, o := range objects {
		e.Put(o, true)
	}
	ctx, stop := context.WithCancel(b.Context())
	defer stop()
	go func() {
		for ctx.Err() == nil {
			e.Search([]string{"a99"}, func(engine.NameState) bool { return true })
		}
	}()
	var waits []time.Duration
	for b.Loop() {
		time.Sleep(time.Millisecond)
		began := time.Now()
		e.Put(objects[0], true)
		waits = append(waits, time.Since(began))
	}
	slices.Sort(waits)
	b.ReportMetric(waits[len(waits)/2].Seconds()*1000, "median-ms")
	b.ReportMetric(waits[len(waits)*99/100].Seconds()*1000, "p99-ms")
}
