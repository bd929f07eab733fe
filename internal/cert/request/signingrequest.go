package request

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/cert/order"
	"github.com/signpost-dev/signpost/internal/cert/pki"
	"github.com/signpost-dev/signpost/internal/cert/work"
	"github.com/signpost-dev/signpost/internal/kube"
)

// ReasonDeniedReference means that the user who made a CertificateSigningRequest may not use the Issuer that it names.
const ReasonDeniedReference = "DeniedReference"

const (
	kindSigningRequest = "CertificateSigningRequest"
	// signingRequestPrefix starts the annotations that are read on a CertificateSigningRequest.
	signingRequestPrefix = "experimental." + certmanager.Group + "/"
	// minDuration is the least that Kubernetes allows in expirationSeconds.
	minDuration = 10 * time.Minute
)

// parseSignerName reads issuers.cert-manager.io/NAMESPACE.NAME or clusterissuers.cert-manager.io/NAME.
// It is false for another signer. The name is empty if an Issuer's lacks its namespace.
func parseSignerName(signer string) (ref certmanager.IssuerRef, namespace string, ours bool) {
	switch resource, name, _ := strings.Cut(signer, "/"); resource {
	case "clusterissuers." + certmanager.Group:
		return certmanager.IssuerRef{Kind: certmanager.KindClusterIssuer, Name: name}, "", true
	case "issuers." + certmanager.Group:
		namespace, name, _ = strings.Cut(name, ".")
		return certmanager.IssuerRef{Kind: certmanager.KindIssuer, Name: name}, namespace, true
	}
	return ref, "", false
}

// awaitsSigning is true for a request to one of signpost's issuers that is approved and has no result yet.
func awaitsSigning(r *certificatesv1.CertificateSigningRequest) bool {
	has := func(kind certificatesv1.RequestConditionType) bool {
		return slices.ContainsFunc(r.Status.Conditions, func(c certificatesv1.CertificateSigningRequestCondition) bool {
			return c.Type == kind && c.Status == corev1.ConditionTrue
		})
	}
	_, _, ours := parseSignerName(r.Spec.SignerName)
	return ours && has(certificatesv1.CertificateApproved) && !has(certificatesv1.CertificateDenied) && !has(certificatesv1.CertificateFailed) &&
		len(r.Status.Certificate) == 0 && r.DeletionTimestamp == nil
}

func (s *Service) signingRequestPass(ctx context.Context, key work.Key) (again time.Time, err error) {
	reader, r := s.Needs.Begin(s.Cluster, s.signingRequests, key), &certificatesv1.CertificateSigningRequest{}
	if _, err := s.Cluster.Find(ctx, key, r); err != nil {
		return again, err
	}
	if !awaitsSigning(r) {
		s.Cluster.Env.Events.SetWarnings(refTo(kindSigningRequest, key), warningsKey)
		return again, s.closeOrders(ctx, reader, kindSigningRequest, key, "")
	}
	gvk := certificatesv1.SchemeGroupVersion.WithKind(kindSigningRequest)
	ref, namespace, _ := parseSignerName(r.Spec.SignerName)
	j := job{
		ref: kube.RefTo(gvk, r), issuer: ref, keySecret: r.Annotations[signingRequestPrefix+"private-key-secret-name"],
		requester: &order.Requester{
			TypeMeta: metav1.TypeMeta{APIVersion: gvk.GroupVersion().String(), Kind: gvk.Kind},
			// Its annotations are left out: they could point an HTTP-01 solver at an Ingress of a namespace that is not the requester's.
			ObjectMeta: metav1.ObjectMeta{Namespace: cmp.Or(namespace, s.ClusterNamespace), Name: r.Name, UID: r.UID, Labels: r.Labels},
		},
		report: func(o outcome) error { return s.writeSigningResult(ctx, r, o) },
	}
	if j.spec, err = parseSigningRequest(r); err != nil {
		return again, s.conclude(j, outcome{refusal: fault.NeedsPerson(ReasonInvalidRequest, "%w", err)})
	}
	if ref.Kind == certmanager.KindIssuer {
		if allowed, err := s.mayReference(ctx, r.Spec, namespace, ref.Name); err != nil {
			return again, err
		} else if !allowed {
			return again, s.conclude(j, outcome{refusal: fault.NeedsPerson(ReasonDeniedReference,
				"%s needs the verb reference on signers.cert-manager.io, for %s in the namespace %s", r.Spec.Username, ref.Name, namespace)})
		}
	}
	again, err = s.serve(ctx, reader, j)
	return again, cmp.Or(err, s.closeOrders(ctx, reader, kindSigningRequest, key, order.SecretName(r)))
}

func parseSigningRequest(r *certificatesv1.CertificateSigningRequest) (_ *pki.Request, err error) {
	if ref, _, _ := parseSignerName(r.Spec.SignerName); ref.Name == "" {
		return nil, fmt.Errorf("the signer %s is not of the form issuers.cert-manager.io/NAMESPACE.NAME", r.Spec.SignerName)
	}
	options := pki.CSROptions{IsCA: r.Annotations[signingRequestPrefix+"request-is-ca"] == "true"}
	for _, usage := range r.Spec.Usages {
		options.Usages = append(options.Usages, string(usage))
	}
	if text := r.Annotations[signingRequestPrefix+"request-duration"]; text != "" {
		if options.Duration, err = time.ParseDuration(text); err != nil || options.Duration < minDuration {
			return nil, fmt.Errorf("%srequest-duration is %.40q, and must be a time of at least 10m", signingRequestPrefix, text)
		}
	} else if seconds := r.Spec.ExpirationSeconds; seconds != nil {
		options.Duration = time.Duration(*seconds) * time.Second
	}
	return pki.ParseCSR(r.Spec.Request, options)
}

// mayReference says whether the requester may use an Issuer, which belongs to its namespace while the request belongs to none.
func (s *Service) mayReference(ctx context.Context, requester certificatesv1.CertificateSigningRequestSpec, namespace, issuer string) (bool, error) {
	extra := map[string]authorizationv1.ExtraValue{}
	for key, value := range requester.Extra {
		extra[key] = authorizationv1.ExtraValue(value)
	}
	for _, name := range []string{issuer, "*"} {
		review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{
			User: requester.Username, UID: requester.UID, Groups: requester.Groups, Extra: extra,
			ResourceAttributes: &authorizationv1.ResourceAttributes{Group: certmanager.Group, Resource: "signers", Verb: "reference", Namespace: namespace, Name: name},
		}}
		if err := s.Cluster.Create(ctx, review); err != nil || review.Status.Allowed {
			return err == nil, err
		}
	}
	return false, nil
}

// writeSigningResult writes nothing for an obstacle: the kind has no condition for one, so it shows only as an event.
func (s *Service) writeSigningResult(ctx context.Context, r *certificatesv1.CertificateSigningRequest, o outcome) error {
	after := r.DeepCopy()
	switch {
	case o.pair != nil:
		after.Status.Certificate = pki.EncodeChain(o.pair.Chain)
	case o.refusal != nil:
		after.Status.Conditions = append(after.Status.Conditions, certificatesv1.CertificateSigningRequestCondition{
			Type: certificatesv1.CertificateFailed, Status: corev1.ConditionTrue, Reason: fault.Of(o.refusal, order.ReasonFailed).Reason, Message: o.refusal.Error(),
		})
	default:
		return nil
	}
	return client.IgnoreNotFound(s.Cluster.Status().Patch(context.WithoutCancel(ctx), after, client.MergeFromWithOptions(r, client.MergeFromWithOptimisticLock{})))
}
