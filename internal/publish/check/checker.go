// Package check sends health checks to targets, and says which of them answer.
package check

import (
	"context"
	"errors"
	"log/slog"
	"math/rand/v2"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/signpost-dev/signpost/internal/base/wait"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

const (
	// DefaultInterval is the time between the probes of a target that passes.
	DefaultInterval = 5 * time.Second

	// Our own network is suspected if at least minFailingTargets fail at once, and make up minFailingShare of those that passed.
	minFailingTargets = 5
	minFailingShare   = 0.9

	// These limit how fast a namespace may begin probes, so that it cannot scan a network by editing its objects.
	newProbesPerSecond, newProbesAtOnce = 10, 2000

	// wakeUpsPerInterval bounds how often the process wakes up, since that costs more than a probe does.
	wakeUpsPerInterval = 20
)

// Checker runs probes. It implements engine.Checker.
type Checker struct {
	interval time.Duration
	send     func(context.Context, claim.Probe) error
	log      *slog.Logger
	began    time.Time

	// mu guards the rest, and each target's history.
	mu        sync.Mutex
	targets   map[*target]bool
	newProbes map[string]*rate.Limiter
	// countedAt is when the failing targets were last counted, and suspectedUntil when the last suspicion of our own network ends.
	countedAt, suspectedUntil time.Time
}

type target struct {
	value     record.Value
	namespace string
	history
}

// New makes a Checker. send makes one attempt, as Networks.Send does.
func New(interval time.Duration, send func(context.Context, claim.Probe) error, log *slog.Logger) *Checker {
	return &Checker{interval: interval, send: send, log: log, began: time.Now(), targets: map[*target]bool{}, newProbes: map[string]*rate.Limiter{}}
}

// Check sends a probe again and again until ctx ends, and reports each change of its result.
func (c *Checker) Check(ctx context.Context, probe claim.Probe, namespace string, report func(claim.ProbeResult)) {
	t := &target{value: probe.Target, namespace: namespace}
	limit := c.add(t)
	defer c.remove(t)
	if limit.Wait(ctx) != nil {
		return
	}
	// A silent target is out within three intervals: up to one until its next attempt, and then three time-outs.
	timeout := c.interval * 2 / 3
	last := claim.ProbeResult{Health: claim.Undecided}
	for next := time.Now().Add(rand.N(c.interval / 5)); c.sleepUntil(ctx, next); {
		began := time.Now()
		attempt, cancel := context.WithTimeout(ctx, timeout)
		err := c.send(attempt, probe)
		if cancel(); ctx.Err() != nil {
			return
		}
		result := c.note(t, err)
		if next = began.Add(c.interval); result.Health == claim.Undecided || result.Health == claim.Failing {
			next = began.Add(timeout)
		}
		// The cause of a failure may vary from one attempt to the next, so only the first is reported.
		if result.Health != last.Health || result.Suspended != last.Suspended {
			last = result
			report(result)
		}
	}
}

// sleepUntil wakes up a little early, together with other probes.
func (c *Checker) sleepUntil(ctx context.Context, at time.Time) bool {
	return wait.Sleep(ctx, at.Sub(c.began).Truncate(c.interval/wakeUpsPerInterval)-time.Since(c.began))
}

func (c *Checker) add(t *target) *rate.Limiter {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.targets[t] = true; c.newProbes[t.namespace] == nil {
		c.newProbes[t.namespace] = rate.NewLimiter(newProbesPerSecond, newProbesAtOnce)
	}
	return c.newProbes[t.namespace]
}

func (c *Checker) remove(t *target) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.targets, t)
}

func (c *Checker) note(t *target, err error) claim.ProbeResult {
	c.mu.Lock()
	defer c.mu.Unlock()
	if refusal, ok := errors.AsType[refusedAddress](err); ok {
		t.history = history{}
		return claim.ProbeResult{Health: claim.Unchecked, Cause: refusal.Error()}
	}
	if err == nil {
		t.passed()
		return claim.ProbeResult{Health: t.health()}
	}
	t.failed(c.ownNetworkIsSuspected())
	return claim.ProbeResult{Health: t.health(), Cause: err.Error(), Suspended: t.suspended}
}

// ownNetworkIsSuspected stays true for a while after the failures end, since attempts that are under way then still fail.
func (c *Checker) ownNetworkIsSuspected() bool {
	now := time.Now()
	if now.Sub(c.countedAt) >= c.interval/10 {
		if c.countedAt = now; c.nearlyAllFail() {
			if now.After(c.suspectedUntil) {
				c.log.Warn("nearly all checks fail at once, so the fault is probably in our own network; no address is taken out")
			}
			c.suspectedUntil = now.Add(2 * c.interval)
		}
	}
	return now.Before(c.suspectedUntil)
}

// nearlyAllFail reports whether nearly all targets that are published have failed their last attempt.
// Each namespace has the same weight, so that one tenant cannot stop the others' failover.
func (c *Checker) nearlyAllFail() bool {
	in, failing, failingValues := map[string]float64{}, map[string]float64{}, map[record.Value]bool{}
	for t := range c.targets {
		if !t.everPassed || t.out {
			continue
		}
		if in[t.namespace]++; t.failures > 0 {
			failing[t.namespace]++
			failingValues[t.value] = true
		}
	}
	var share float64
	for namespace, n := range in {
		share += failing[namespace] / n / float64(len(in))
	}
	return len(failingValues) >= minFailingTargets && share >= minFailingShare
}
