package operator

import (
	"context"
	"runtime"
	"runtime/debug"
	"slices"
	"time"

	"github.com/signpost-dev/signpost/internal/engine"
	"github.com/signpost-dev/signpost/internal/kube"
)

// startingRoom is how much garbage a first sync may make between collections, beyond the usual.
const startingRoom = 32 << 20

// startWithRoom spares the first sync the many collections of a heap that is
// still small, and then gives back what the sync needed only for a moment.
func (o *Operator) startWithRoom(ctx context.Context) error {
	ballast := make([]byte, startingRoom) // never touched, so never resident
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	for kube.Sleep(ctx, 250*time.Millisecond) && (!o.Engine.Ready() || slices.ContainsFunc(o.Engine.Providers(), filling)) {
	}
	runtime.KeepAlive(ballast)
	debug.FreeOSMemory()
	return nil
}

func filling(p engine.ProviderStatus) bool {
	return slices.ContainsFunc(p.Zones, func(z engine.ZoneStatus) bool { return z.Writing && !z.Synced && z.Err == nil })
}
