package cert

import (
	"context"
	"encoding/json"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/cert/work"
	"github.com/signpost-dev/signpost/internal/kube"
)

// passIfDecodable looks at a Certificate or, if one of its values does not fit its Go type, says so on it.
func (t *term) passIfDecodable(ctx context.Context, key work.Key) (time.Time, error) {
	var c certmanager.Certificate
	if undecodable, err := t.reportUndecodable(ctx, key, certmanager.KindCertificate, &c, &c.Status.Conditions); undecodable {
		t.markRead(key)
		return time.Time{}, err
	}
	return t.pass(ctx, key)
}

// checkIssuerDecodes says on an issuer that it cannot be decoded. Certificates learn that when they read it from the cache.
func (t *term) checkIssuerDecodes(ctx context.Context, key work.Key) (_ time.Time, err error) {
	if key.Namespace == "" {
		var i certmanager.ClusterIssuer
		_, err = t.reportUndecodable(ctx, key, certmanager.KindClusterIssuer, &i, &i.Status.Conditions)
	} else {
		var i certmanager.Issuer
		_, err = t.reportUndecodable(ctx, key, certmanager.KindIssuer, &i, &i.Status.Conditions)
	}
	return time.Time{}, err
}

// reportUndecodable takes an empty object, and a pointer to that object's conditions.
func (t *term) reportUndecodable(ctx context.Context, key work.Key, kind string, o client.Object, conditions *certmanager.Conditions) (undecodable bool, err error) {
	const warningsKey = "decoding"
	events := t.cluster.Env.Events
	cause := t.cache.DecodeError(o, key)
	if cause == nil {
		events.SetWarnings(kube.Ref{Kind: kind, Namespace: key.Namespace, Name: key.Name}, warningsKey)
		return false, nil
	}
	if _ = t.cache.Get(ctx, key, o); o.GetName() == "" { // Get repeats the cause, and gives the part that was decoded.
		return true, nil
	}
	ready := certmanager.Condition{
		Type: certmanager.Ready, Status: metav1.ConditionFalse, Reason: ReasonInvalidSpec, ObservedGeneration: o.GetGeneration(),
		Message: fmt.Sprintf("this %s has a value that cannot be read, and is left alone until that is corrected: %.300v", kind, cause),
	}
	events.SetWarnings(work.Ref(kind, o), warningsKey, kube.Warning{Reason: ready.Reason, Message: ready.Message})
	if have := conditions.Get(certmanager.Ready); have.Message == ready.Message && have.ObservedGeneration == ready.ObservedGeneration {
		return true, nil
	}
	patch, err := json.Marshal(map[string]any{
		"metadata": map[string]string{"resourceVersion": o.GetResourceVersion()},
		"status":   map[string]any{"conditions": conditions.Without(certmanager.Issuing).With(ready)},
	})
	if err != nil {
		return true, err
	}
	// The reply is asked for as metadata, since the whole object cannot be decoded.
	target := &metav1.PartialObjectMetadata{ObjectMeta: metav1.ObjectMeta{Namespace: key.Namespace, Name: key.Name}}
	target.SetGroupVersionKind(certmanager.GroupVersion.WithKind(kind))
	return true, client.IgnoreNotFound(t.cluster.Status().Patch(ctx, target, client.RawPatch(types.MergePatchType, patch)))
}
