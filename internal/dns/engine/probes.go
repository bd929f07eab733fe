package engine

import (
	"context"
	"fmt"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// MaxProbes is the most probes that one namespace may add to those that are being sent.
const MaxProbes = 2000

// Checker sends health checks.
type Checker interface {
	// Check sends a probe until ctx ends, and reports each change of its result. The result before the first is Undecided.
	Check(ctx context.Context, probe claim.Probe, namespace string, report func(claim.ProbeResult))
}

// probeTable has the probes that claims need. Every replica sends them, so that a new leader knows which have passed before.
type probeTable struct {
	probes            map[claim.Probe]*probe
	probesInNamespace map[string]int
	// unusedProbes are stopped when mu is released, unless a new claim has taken them over.
	unusedProbes []*probe
}

type probe struct {
	claim.Probe
	claim.ProbeResult
	// namespace is that of the first claim to need it.
	namespace string
	users     map[*entry]bool
	stop      context.CancelFunc
}

func (en *entry) hasCheck() bool { return en.Failover != nil && en.Failover.Check.Protocol != "" }

func isProbed(d record.Datum) bool {
	return d.Type == record.A || d.Type == record.AAAA || d.Type == record.CNAME
}

// updateProbes makes an entry's probes those of its targets and peers, in all of its zones.
func (e *Engine) updateProbes(en *entry) {
	if !en.hasCheck() || e.config.Checker == nil {
		return
	}
	needed := map[record.Value]*probe{}
	for _, r := range en.results {
		target := e.resolveTarget(en, r.zone.provider)
		if target.isFallback || en.overQuota || e.admit(en, r.zone.provider, target.data).refused.State == claim.Failed {
			continue
		}
		for _, d := range target.data {
			if isProbed(d) {
				needed[d.Value] = e.useProbe(en, d.Value)
			}
		}
		if r.checked != nil {
			for v := range r.checked.peers {
				needed[v] = e.useProbe(en, v)
			}
		}
	}
	for v, p := range en.probes {
		if p != nil && needed[v] == nil {
			delete(p.users, en)
			e.unusedProbes = append(e.unusedProbes, p)
		}
	}
	en.probes = needed
}

// useProbe returns nil if the namespace is past its limit.
func (e *Engine) useProbe(en *entry, target record.Value) *probe {
	key, namespace := en.Failover.Check.ProbeOf(en.Name, target), en.object.Namespace
	p := e.probes[key]
	if p == nil {
		if e.probesInNamespace[namespace] >= MaxProbes {
			return nil
		}
		p = &probe{Probe: key, ProbeResult: claim.ProbeResult{Health: claim.Undecided}, namespace: namespace, users: map[*entry]bool{}}
		e.probes[key] = p
		e.probesInNamespace[namespace]++
		e.startProbe(p)
	}
	p.users[en] = true
	return p
}

// startProbe does nothing in a run that ends after one sync, where what is published stands.
func (e *Engine) startProbe(p *probe) {
	if e.process == nil || e.config.Once {
		return
	}
	ctx, stop := context.WithCancel(e.process)
	p.stop = stop
	e.running.Go(func() {
		e.config.Checker.Check(ctx, p.Probe, p.namespace, func(r claim.ProbeResult) { e.update(func() { e.noteProbeResult(p, r) }) })
	})
}

func (e *Engine) stopUnusedProbes() {
	for _, p := range e.unusedProbes {
		if len(p.users) > 0 || e.probes[p.Probe] != p {
			continue
		}
		delete(e.probes, p.Probe)
		if e.probesInNamespace[p.namespace]--; e.probesInNamespace[p.namespace] == 0 {
			delete(e.probesInNamespace, p.namespace)
		}
		if p.stop != nil {
			p.stop()
		}
	}
	e.unusedProbes = nil
}

func (e *Engine) noteProbeResult(p *probe, r claim.ProbeResult) {
	switch wasOut := p.Health >= claim.HeldOut; {
	case !wasOut && r.Health >= claim.HeldOut:
		e.config.Log.Warn("a target fails its check", "target", p.Target, "check", p.String(), "host", p.Host, "cause", r.Cause)
	case wasOut && r.Health == claim.Passing:
		e.config.Log.Info("a target passes its check again", "target", p.Target, "check", p.String(), "host", p.Host)
	}
	p.ProbeResult = r
	for en := range p.users {
		for _, result := range en.results {
			result.checked.notePeer(p)
		}
		e.queueName(en)
	}
}

// probeResult is how one of an entry's targets or peers stands.
func (e *Engine) probeResult(en *entry, v record.Value) claim.ProbeResult {
	switch p := en.probes[v]; {
	case e.config.Checker == nil:
		return claim.ProbeResult{Cause: "checks are off; the administrator can turn them on with --enable=checks"}
	case p == nil:
		return claim.ProbeResult{Cause: fmt.Sprintf("namespace %q has more than %d checked targets", en.object.Namespace, MaxProbes)}
	default:
		return p.ProbeResult
	}
}

// countProbes counts the probes by the name of their health.
func (e *Engine) countProbes() map[string]int64 {
	e.mu.RLock()
	defer e.mu.RUnlock()
	counts := map[string]int64{}
	for h := claim.Unchecked; h <= claim.StillFailing && e.config.Checker != nil; h++ {
		counts[h.String()] = 0
	}
	for _, p := range e.probes {
		counts[p.Health.String()]++
	}
	return counts
}
