//go:build bench

package bench

import (
	"context"
	"fmt"
	"os"
	"strconv"
	"sync/atomic"
	"testing"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/standin/memory"
)

// The engine alone is this test binary, run again with engineCommand and a number of zones.
const (
	engineCommand       = "engine"
	namesPerZone        = 1000
	fewZones, manyZones = 100, 1000
)

func engineTimeRow(zones int) row   { return engineRow("time", seconds, zones) }
func engineMemoryRow(zones int) row { return engineRow("peak memory", bytes, zones) }

func engineRow(figure string, in unit, zones int) row {
	r := row{title: fmt.Sprintf("The engine alone, %s names in %s zones: %s", thousands(zones*namesPerZone), thousands(zones), figure), unit: in}
	if zones == manyZones {
		r.aims = []aim{{text: "12× that for " + thousands(fewZones*namesPerZone), limit: 12, of: signpost, in: engineRow(figure, in, fewZones).title}}
	}
	return r
}

func (r *results) engineAlone(t *testing.T) {
	self, err := os.Executable()
	lab.Must(t, err)
	inTurn(t, map[subject]int{signpost: runsOf(signpost, false)}, func(t *testing.T, s subject) {
		for _, zones := range []int{fewZones, manyZones} {
			output := lab.Output(t, lab.Command{Name: self, Args: []string{engineCommand, strconv.Itoa(zones)}})
			var took float64
			_, err := fmt.Sscan(output, &took)
			lab.Must(t, err)
			r.add(t, engineTimeRow(zones), s, took)
			r.add(t, engineMemoryRow(zones), s, bytesIn(t, output, "VmHWM"))
		}
	})
}

// emptyZones is a provider whose zones start empty and keep nothing, so that the memory measured is the engine's.
type emptyZones []provider.Zone

func (z emptyZones) Zones(context.Context) ([]provider.Zone, error) { return z, nil }

type emptyZone struct {
	info      provider.Info
	addresses *atomic.Int64
}

func (z emptyZone) Info() provider.Info                      { return z.info }
func (emptyZone) Read(context.Context) ([]record.Set, error) { return nil, nil }

func (z emptyZone) Apply(_ context.Context, changes []record.Change) error {
	for _, c := range changes {
		if c.Old == nil && c.New.Type == record.A {
			z.addresses.Add(1)
		}
	}
	return nil
}

// runEngine fills that many zones, each for a namespace of its own, and prints the seconds and the status of the process.
func runEngine(argument string) error {
	count, err := strconv.Atoi(argument)
	if err != nil {
		return err
	}
	var written atomic.Int64
	var zones emptyZones
	for i := range count {
		info := provider.Info{Name: record.Name(fmt.Sprintf("zone-%d.example", i)), Caps: memory.LikeBIND()}
		info.BatchLimit = 500
		zones = append(zones, emptyZone{info, &written})
	}
	ctx, start := context.Background(), time.Now()
	var config engine.Config
	config.Identity, config.Resync = mark.NewIdentity("bench", "cluster"), time.Hour
	e := engine.New(config)
	go e.Run(ctx)
	go e.Lead(ctx)
	e.SetProvider(engine.ProviderSpec{Name: "default", Provider: zones})
	for i, z := range zones {
		namespace := fmt.Sprint("team-", i)
		for k := range namesPerZone {
			name := fmt.Sprint("host-", k)
			target := claim.Target{Kind: claim.Fixed, Data: []record.Datum{{Type: record.A, Value: fixedTarget}}}
			e.Put(&claim.Object{
				Ref: claim.Ref{Kind: claim.Ingress, Namespace: namespace, Name: name}, Complete: true,
				Claims: []claim.Claim{{Name: z.Info().Name.Child(name), Target: target}},
			}, false)
		}
	}
	e.Synced()
	if err := e.Settle(ctx); err != nil {
		return err
	}
	took := time.Since(start)
	if want := int64(count * namesPerZone); written.Load() != want {
		return fmt.Errorf("%d of %d addresses were written", written.Load(), want)
	}
	status, err := os.ReadFile("/proc/self/status")
	fmt.Printf("%g\n%s", took.Seconds(), status)
	return err
}
