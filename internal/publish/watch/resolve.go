package watch

import (
	"context"
	"net"
	"time"

	"github.com/signpost-dev/signpost/internal/base/wait"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

const lookupTimeout = 5 * time.Second

// With strict errors, a timeout in one family fails the lookup, so the other is not taken for the whole answer.
var resolver = &net.Resolver{PreferGo: true, StrictErrors: true}

// needHost starts or stops looking up a load balancer's host name. The index calls it, under the lock.
func (w *watcher) needHost(host record.Name, needed bool) {
	if !needed {
		w.hosts[host].stop()
		delete(w.hosts, host)
		w.checkSynced()
		return
	}
	ctx, stop := context.WithCancel(w.ctx)
	state := &informerState{stop: stop}
	w.hosts[host] = state
	// The final dot spares a pod's search domains, but would miss a plain name in /etc/hosts.
	query := string(host)
	if host.Parent() != "" {
		query = host.FQDN()
	}
	w.running.Go(func() {
		for {
			lookupCtx, cancel := context.WithTimeout(ctx, lookupTimeout)
			addrs, err := resolver.LookupNetIP(lookupCtx, "ip", query)
			cancel()
			w.locked(ctx, func() { w.index.SetHost(host, addrs, err) })
			w.locked(ctx, func() {
				state.hasResult = true
				w.checkSynced()
			})
			pause := w.reader.ResolveEvery
			if err != nil {
				pause = min(pause, lookupTimeout) // A new load balancer's name takes a while to appear.
			}
			if !wait.Sleep(ctx, pause) {
				return
			}
		}
	})
}
