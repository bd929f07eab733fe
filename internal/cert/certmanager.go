package cert

import (
	"context"
	"fmt"
	"slices"
	"time"

	coordinationv1 "k8s.io/api/coordination/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/wait"
	"github.com/signpost-dev/signpost/internal/cert/work"
	"github.com/signpost-dev/signpost/internal/kube"
)

// ReasonCertManagerRunning means that cert-manager holds its leader Lease, so signpost leaves certificates alone.
const ReasonCertManagerRunning = "CertManagerRunning"

const (
	certManagerLease = "cert-manager-controller"
	// The Lease is read often while signpost waits for it to lapse, and seldom otherwise.
	pausedInterval, workingInterval = 3 * time.Second, 15 * time.Second
)

// lead works whenever cert-manager does not.
func (m *Manager) lead(term context.Context) {
	defer m.paused.Set(0)
	for known := ""; term.Err() == nil; wait.Sleep(term, pausedInterval) {
		lease, err := m.heldLease(term)
		if err != nil {
			m.cluster.Log.Warn("cannot tell whether cert-manager is running", "error", err)
			continue
		}
		if lease != "" || known != "" {
			m.reportPause(lease, lease != known)
		}
		if known = lease; lease == "" {
			m.workUntilCertManagerRuns(term)
		}
	}
}

func (m *Manager) workUntilCertManagerRuns(term context.Context) {
	ctx, stop := context.WithCancel(term)
	go func() {
		defer stop()
		for wait.Sleep(ctx, workingInterval) {
			if lease, _ := m.heldLease(ctx); lease != "" {
				return
			}
		}
	}()
	m.work(ctx)
}

// heldLease names the Lease that a running cert-manager holds, or is "". It looks only where no tenant can write.
func (m *Manager) heldLease(ctx context.Context) (string, error) {
	for _, namespace := range slices.Compact([]string{metav1.NamespaceSystem, certManagerNamespace, m.options.ClusterNamespace}) {
		var lease coordinationv1.Lease
		key := work.Key{Namespace: namespace, Name: certManagerLease}
		if _, err := m.cluster.Find(ctx, key, &lease); err != nil && !apierrors.IsForbidden(err) {
			return "", err
		}
		spec := lease.Spec
		lasts := time.Duration(ptr.Deref(spec.LeaseDurationSeconds, 0)) * time.Second
		if ptr.Deref(spec.HolderIdentity, "") != "" && m.cluster.Env.ServerNow().Sub(lastWritten(&lease)) < lasts {
			return key.String(), nil
		}
	}
	return "", nil
}

// lastWritten is by the API server's clock. The Lease's own renewTime is by its holder's, which may be wrong.
func lastWritten(lease *coordinationv1.Lease) time.Time {
	last := lease.CreationTimestamp.Time
	for _, entry := range lease.ManagedFields {
		if written := timeOf(entry.Time); written.After(last) {
			last = written
		}
	}
	return last
}

func (m *Manager) reportPause(lease string, isNew bool) {
	var warnings []kube.Warning
	if m.paused.Set(0); lease != "" {
		m.paused.Set(1)
		warnings = []kube.Warning{{Reason: ReasonCertManagerRunning, Message: fmt.Sprintf(
			"cert-manager holds the Lease %s, so signpost leaves certificates alone; it takes over once cert-manager is stopped", lease)}}
		if isNew {
			m.cluster.Log.Warn(warnings[0].Message)
		}
	} else {
		m.cluster.Log.Info("cert-manager has stopped; taking over certificates")
	}
	for _, c := range m.certificates() {
		m.cluster.Env.Events.SetWarnings(work.Ref(certmanager.KindCertificate, c), "cert-manager", warnings...)
	}
}
