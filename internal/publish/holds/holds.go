// Package holds carries `signpost approve` to the operator through a
// ConfigMap, so that the cluster's own access rules decide who may approve.
package holds

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	coreclient "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"

	"github.com/signpost-dev/signpost/internal/base/wait"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/kube"
)

// ConfigMap is the name of the ConfigMap in the operator's namespace.
const ConfigMap = "signpost-approve"

const (
	timeKey     = "approvedAt"
	callTimeout = 10 * time.Second
	pollEvery   = 500 * time.Millisecond
)

// Box is where approvals are left.
type Box struct{ core coreclient.CoreV1Interface }

// Open does not call the cluster.
func Open(config *rest.Config) (Box, error) {
	config = rest.CopyConfig(config)
	config.Timeout = callTimeout
	core, err := coreclient.NewForConfig(config)
	return Box{core}, err
}

// Find returns the namespace of the operator's pods, or "" if none can be seen.
func (b Box) Find(ctx context.Context) (string, error) {
	pods, err := b.core.Pods("").List(ctx, metav1.ListOptions{LabelSelector: kube.OperatorSelector})
	if apierrors.IsForbidden(err) {
		return "", nil
	} else if err != nil {
		return "", fmt.Errorf("cannot look for the operator: %w", err)
	}
	var namespaces []string
	for _, pod := range pods.Items {
		namespaces = append(namespaces, pod.Namespace)
	}
	slices.Sort(namespaces)
	switch namespaces = slices.Compact(namespaces); len(namespaces) {
	case 0:
		return "", nil
	case 1:
		return namespaces[0], nil
	}
	return "", fmt.Errorf("signpost runs in the namespaces %q; choose one with -n", namespaces)
}

// Approve leaves an approval for the operators in a namespace.
func (b Box) Approve(ctx context.Context, namespace string) error {
	note := &corev1.ConfigMap{
		ObjectMeta: metav1.ObjectMeta{Name: ConfigMap},
		Data:       map[string]string{timeKey: time.Now().UTC().Format(time.RFC3339Nano)},
	}
	_, err := b.core.ConfigMaps(namespace).Update(ctx, note, metav1.UpdateOptions{})
	if apierrors.IsNotFound(err) {
		_, err = b.core.ConfigMaps(namespace).Create(ctx, note, metav1.CreateOptions{})
	}
	if err != nil {
		return fmt.Errorf("nothing was approved: %w", err)
	}
	return nil
}

// Follow passes approvals on to the engine until ctx ends. It asks the cluster
// only while something is held, and counts only an approval made since then:
// one that was there before is told by its text, so no two clocks are compared.
func (b Box) Follow(ctx context.Context, namespace string, e *engine.Engine, log *slog.Logger) {
	for e.AwaitHold(ctx) == nil {
		var last string
		known, warned := false, false
		for e.Holding() && ctx.Err() == nil {
			note, err := b.read(ctx, namespace)
			switch {
			case err == nil && known && note != last && note != "":
				log.Info("held changes were approved", "at", note)
				e.Approve()
				fallthrough
			case err == nil:
				last, known = note, true
			case !warned && !errors.Is(err, context.Canceled):
				warned = true
				log.Warn("cannot look for `signpost approve`; to release what is held, restart once with --approve-deletions or SIGNPOST_APPROVE_DELETIONS=true", "error", err)
			}
			pause := pollEvery
			if apierrors.IsForbidden(err) {
				pause = time.Minute
			}
			wait.Sleep(ctx, pause)
		}
	}
}

func (b Box) read(ctx context.Context, namespace string) (string, error) {
	note, err := b.core.ConfigMaps(namespace).Get(ctx, ConfigMap, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	return note.Data[timeKey], nil
}
