package cert

import (
	"context"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/cert/order"
)

// stepReporter writes each step of an attempt to the status once it has lasted slowStep.
type stepReporter struct {
	ctx context.Context
	// snapshot is a copy of the pass, which the attempt changes meanwhile.
	snapshot pass
	pass     *pass

	mu      sync.Mutex
	timer   *time.Timer
	stopped bool
}

func (p *pass) reportSteps(ctx context.Context) *stepReporter {
	n := &stepReporter{ctx: ctx, snapshot: *p, pass: p}
	n.snapshot.certificate, n.snapshot.progress = p.certificate.DeepCopy(), &order.Progress{State: order.State{Failure: p.progress.Failure}}
	return n
}

func (n *stepReporter) write(step string) {
	p := &n.snapshot
	if err := p.writeStatus(n.ctx, p.status(p.stepCondition(step)), false); err != nil {
		p.cluster.Log.Debug("cannot write a step", "certificate", p.key.String(), "error", err)
	}
}

// beginCheck is begin for a check that comes before an attempt. If the status already shows
// a problem, that stays: otherwise each slow check that finds it again would cost two writes.
func (n *stepReporter) beginCheck(step string) {
	c := n.pass.certificate
	if issuing := c.Status.Conditions.Get(certmanager.Issuing); issuing.Status != metav1.ConditionFalse || issuing.ObservedGeneration != c.Generation {
		n.begin(step)
	}
}

func (n *stepReporter) begin(step string) {
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.timer != nil {
		n.timer.Stop()
	}
	n.timer = time.AfterFunc(slowStep, func() {
		n.mu.Lock()
		defer n.mu.Unlock()
		if !n.stopped {
			n.write(step)
		}
	})
}

// stop hands the status, as it now stands, back to the pass.
func (n *stepReporter) stop() {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.stopped, n.pass.certificate = true, n.snapshot.certificate
}
