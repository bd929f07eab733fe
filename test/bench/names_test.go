//go:build bench

package bench

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/miekg/dns"
	networkingv1 "k8s.io/api/networking/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/test/lab"
)

const (
	// peerChanges is how many new names a run of external-dns gets, spread evenly over its period.
	peerChanges = 10
	// afterAnswer is how long CPU time is still counted once a name answers.
	afterAnswer = 10 * time.Millisecond
)

// names measures a first sync, a restart and new names, in this order, on one zone for each run.
func (r *results) names(t *testing.T, f *fleet) {
	main, large := f.names == *size, f.names > *size
	counts := map[subject]int{signpost: runsOf(signpost, false), floor: runsOf(floor, false), fastest: runsOf(fastest, large, externalDNSPath)}
	if main {
		counts[byDefault] = runsOf(byDefault, false, externalDNSPath)
	}
	slowLeft := *slowRuns
	inTurn(t, counts, func(t *testing.T, s subject) {
		defer func() {
			lab.Must(t, f.Client.DeleteAllOf(context.Background(), &networkingv1.Ingress{}, client.InNamespace(probeNamespace)))
		}()
		p := publish(t, f.Cluster, s)
		defer p.Kill()
		filled := awaitZone(t, p, f.names, fixedTarget)
		if main || large {
			r.add(t, firstSyncRow(f.names), s, filled.Sub(p.started).Seconds())
		}
		if (main || large) && s != floor {
			peak := peakBytes(t, p.Process)
			switch {
			case main:
				r.add(t, restartRow(), s, float64(restartWrites(t, f, p)))
			case s == signpost: // external-dns takes minutes to read a zone this large.
				restartWrites(t, f, p)
			}
			r.add(t, peakRow(f.names), s, max(peak, peakBytes(t, p.Process)))
		}
		if s == byDefault {
			if slowLeft--; slowLeft < 0 {
				return
			}
		}
		awaitCalm(t, p.Process)
		latencies, cpu := newNames(t, p, f.newIngress("new-"))
		r.add(t, latencyRow(f.names), s, quantile(latencies, 0.5))
		if main {
			r.add(t, changeCPURow(), s, cpu.Seconds()/float64(len(latencies)))
		}
		if main && (s == signpost || s == floor) {
			r.add(t, tailRow(), s, quantile(latencies, 0.99))
		}
		if large && s == signpost {
			r.statusPage(t, f, p)
		}
	})
}

// awaitZone returns the time of the last write, once the zone has count names at address.
// It follows the serial and transfers the zone only when that rests, so as not to slow the subject.
func awaitZone(t lab.T, p *publisher, count int, address string) (written time.Time) {
	const rest = 500 * time.Millisecond
	serial, checked := p.bind.Serial(t, zone), false
	written = time.Now()
	poll(t, p.Process, func() bool {
		time.Sleep(2 * time.Millisecond)
		if now := p.bind.Serial(t, zone); now != serial {
			serial, written, checked = now, time.Now(), false
		}
		if checked || time.Since(written) < rest {
			return false
		}
		checked = true
		found := 0
		for _, line := range p.bind.Records(t, zone) {
			if strings.HasSuffix(line, " A "+address) {
				found++
			}
		}
		if found == count && p.bind.Serial(t, zone) != serial {
			written = time.Now()
		}
		return found == count
	})
	return written
}

// restartWrites counts the writes to DNS and to the API server from a restart until a second after its first pass.
func restartWrites(t lab.T, f *fleet, p *publisher) int {
	p.Stop(t)
	writes := func() int { return p.bind.Updates(t) + len(f.Writes(t, p.user.Name)) }
	before, transfers := writes(), p.bind.Transfers(t)
	p.Restart(t)
	if p.subject == signpost {
		p.AwaitReady(t)
		poll(t, p.Process, func() bool { return p.bind.Transfers(t) > transfers })
	} else {
		poll(t, p.Process, func() bool { return p.Metric(t, "external_dns_controller_last_sync_timestamp_seconds") > 0 })
	}
	awaitCalm(t, p.Process)
	time.Sleep(time.Second)
	return writes() - before
}

const probeNamespace = "kube-public"

// newName prepares the i-th new name, and returns it with the one write to the API server that asks for it.
type newName func(t lab.T, i int) (host string, write func() error)

func (f *fleet) newIngress(prefix string) newName {
	return func(_ lab.T, i int) (string, func() error) {
		object := ingress(probeNamespace, fmt.Sprint(prefix, i), targetAnnotation, fixedTarget)
		return object.Spec.Rules[0].Host, func() error { return f.Client.Create(context.Background(), object) }
	}
}

// newNames asks for names, and returns each one's seconds until it answered and the CPU time spent on all.
func newNames(t *testing.T, p *publisher, prepare newName) (latencies []float64, cpu time.Duration) {
	var mu sync.Mutex
	probe := func(t *testing.T, i int) {
		host, write := prepare(t, i)
		before, start := p.CPUTime(t), time.Now()
		lab.Must(t, write())
		poll(t, p.Process, func() bool { return lab.Resolves(p.bind.Addr, host, dns.TypeA, fixedTarget) == nil })
		latency := time.Since(start)
		time.Sleep(afterAnswer)
		mu.Lock()
		defer mu.Unlock()
		latencies, cpu = append(latencies, latency.Seconds()), cpu+p.CPUTime(t)-before
	}
	// external-dns works on a timer, so its changes must meet every phase of that.
	share := func(i int, period time.Duration) time.Duration {
		return period * time.Duration(2*i+1) / (2 * peerChanges)
	}
	switch p.subject {
	case byDefault:
		staggered(t, peerChanges, func(i int) time.Duration { return share(i, time.Minute) }, probe)
	case fastest:
		for i := range peerChanges {
			time.Sleep(share(i, time.Second))
			probe(t, i)
		}
	default:
		for i := range *changes {
			probe(t, i)
		}
	}
	return latencies, cpu
}

// staggered runs count subtests side by side, each after its delay.
func staggered(t *testing.T, count int, delay func(int) time.Duration, run func(*testing.T, int)) {
	var group sync.WaitGroup
	for i := range count {
		group.Go(func() {
			time.Sleep(delay(i))
			t.Run(fmt.Sprint(i), func(t *testing.T) { run(t, i) })
		})
	}
	group.Wait()
	if t.Failed() {
		t.FailNow()
	}
}

// idle watches all runs of all subjects during the same minute: CPU time is counted for each process.
func (r *results) idle(t *testing.T, f *fleet) {
	var all []*publisher
	// The busiest subject starts last.
	for _, s := range []subject{signpost, byDefault, fastest} {
		for range runsOf(s, false, externalDNSPath) {
			p := publish(t, f.Cluster, s)
			awaitZone(t, p, f.names, fixedTarget)
			awaitCalm(t, p.Process)
			all = append(all, p)
		}
	}
	cpu, transfers := make([]time.Duration, len(all)), make([]int, len(all))
	for i, p := range all {
		transfers[i], cpu[i] = p.bind.Transfers(t), p.CPUTime(t)
	}
	time.Sleep(*idleWindow)
	for i, p := range all {
		r.add(t, idleCPURow(), p.subject, (p.CPUTime(t) - cpu[i]).Seconds())
		r.add(t, idleTransfersRow(), p.subject, float64(p.bind.Transfers(t)-transfers[i]))
	}
}
