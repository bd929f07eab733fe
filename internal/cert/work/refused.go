package work

import (
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/signpost-dev/signpost/internal/kube"
)

const (
	// ReasonWebhookLeftBehind means that cert-manager's webhook configuration outlived its pods, so no Certificate can be written.
	ReasonWebhookLeftBehind = "WebhookLeftBehind"
	// ReasonNotWritten means that the API server does not take a Certificate, or its status; the message has its reply.
	ReasonNotWritten = "CertificateNotWritten"
)

// WriteWarning describes a failed write of a Certificate. A race with another writer gives none.
func WriteWarning(err error) []kube.Warning {
	switch {
	case apierrors.IsInternalError(err) && strings.Contains(err.Error(), `failed calling webhook "webhook.cert-manager.io"`):
		return []kube.Warning{{Reason: ReasonWebhookLeftBehind, Message: "no Certificate can be written, because the API server still calls cert-manager's webhook " +
			"webhook.cert-manager.io, which does not answer; run `kubectl delete validatingwebhookconfiguration,mutatingwebhookconfiguration cert-manager-webhook`, " +
			"with your release's name in place of cert-manager if it had another"}}
	case apierrors.IsInternalError(err), apierrors.IsForbidden(err), apierrors.IsBadRequest(err), apierrors.IsInvalid(err):
		return []kube.Warning{{Reason: ReasonNotWritten, Message: "the API server does not take the Certificate: " + err.Error()}}
	}
	return nil
}
