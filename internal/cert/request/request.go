package request

import (
	"cmp"
	"context"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/cert/order"
	"github.com/signpost-dev/signpost/internal/cert/pki"
	"github.com/signpost-dev/signpost/internal/cert/tlssecret"
	"github.com/signpost-dev/signpost/internal/cert/work"
)

const (
	// ReasonDenied means that someone has denied a CertificateRequest.
	ReasonDenied = "Denied"
	// ReasonInvalidRequest means that a request does not parse, or asks for what cannot be signed; make a new one.
	ReasonInvalidRequest = "InvalidRequest"
)

// The other reasons of a CertificateRequest's Ready condition.
const (
	pending = "Pending"
	issued  = "Issued"
	failed  = "Failed"
)

// IsExternal reports whether an issuer is served by another program.
func IsExternal(ref certmanager.IssuerRef) bool { return ref.Full().Group != certmanager.Group }

// finished is true for a request on which signpost has nothing more to do.
func finished(r *certmanager.CertificateRequest) bool {
	conditions := r.Status.Conditions
	ready := conditions.Get(certmanager.Ready)
	switch {
	case r.DeletionTimestamp != nil, ready.True(), ready.Reason == failed, ready.Reason == ReasonDenied, conditions.Get(certmanager.InvalidRequest).True():
		return true
	case IsExternal(r.Spec.IssuerRef):
		return decided(r)
	}
	return false
}

func decided(r *certmanager.CertificateRequest) bool {
	return r.Status.Conditions.Get(certmanager.Approved).True() || r.Status.Conditions.Get(certmanager.Denied).True()
}

func (s *Service) requestPass(ctx context.Context, key work.Key) (again time.Time, err error) {
	const kind = certmanager.KindCertificateRequest
	reader, r := s.Needs.Begin(s.Cluster, s.requests, key), &certmanager.CertificateRequest{}
	found, err := s.Cluster.Find(ctx, key, r)
	if err != nil {
		return again, err
	}
	if !found || finished(r) || leftByCertManager(r) {
		s.Cluster.Env.Events.SetWarnings(refTo(kind, key), warningsKey)
		return again, s.closeOrders(ctx, reader, kind, key, "")
	}
	if !decided(r) {
		return s.approve(ctx, r)
	}
	if denied := r.Status.Conditions.Get(certmanager.Denied); denied.True() {
		return again, s.writeStatus(ctx, r, withFailure(r.Status, ReasonDenied, "The request was denied: "+cmp.Or(denied.Message, denied.Reason)))
	}
	j := job{
		ref: work.Ref(kind, r), issuer: r.Spec.IssuerRef, keySecret: r.Annotations[certmanager.AnnotationPrivateKeySecret],
		requester: &order.Requester{TypeMeta: metav1.TypeMeta{APIVersion: certmanager.GroupVersion.String(), Kind: kind}, ObjectMeta: *r.ObjectMeta.DeepCopy()},
		report:    func(o outcome) error { return s.writeStatus(ctx, r, statusAfter(r.Status, o)) },
	}
	if j.spec, err = parse(r.Spec); err != nil {
		return again, s.conclude(j, outcome{refusal: fault.NeedsPerson(ReasonInvalidRequest, "%w", err)})
	}
	if j.inUse, err = PairInUse(ctx, s.Cache, s.Cluster, CertificateOf(r), r.Spec.IssuerRef); err != nil {
		return again, err
	}
	again, err = s.serve(ctx, reader, j)
	return again, cmp.Or(err, s.closeOrders(ctx, reader, kind, key, order.SecretName(r)))
}

// leftByCertManager is true for a request that another program made for a Certificate. signpost
// issues that Certificate itself, so signing the request too would only waste a certificate.
func leftByCertManager(r *certmanager.CertificateRequest) bool {
	owner := certificateOwning(r)
	return owner != nil && r.Annotations[certmanager.AnnotationPrivateKeySecret] != order.SecretName(&metav1.ObjectMeta{Name: owner.Name, UID: owner.UID})
}

func certificateOwning(r metav1.Object) *metav1.OwnerReference {
	if owner := metav1.GetControllerOfNoCopy(r); owner != nil && owner.Kind == certmanager.KindCertificate && owner.APIVersion == certmanager.GroupVersion.String() {
		return owner
	}
	return nil
}

// CertificateOf names the Certificate that a request was made for. The key is empty if there is none.
func CertificateOf(r metav1.Object) (key work.Key) {
	if owner := certificateOwning(r); owner != nil {
		key = work.Key{Namespace: r.GetNamespace(), Name: owner.Name}
	}
	return key
}

// PairInUse is the pair in a Certificate's Secret, if that issuer signed it, and else nil.
func PairInUse(ctx context.Context, cache client.Reader, cluster *work.Cluster, certificate work.Key, issuer certmanager.IssuerRef) (*pki.Pair, error) {
	var c certmanager.Certificate
	if cache.Get(ctx, certificate, &c) != nil {
		return nil, nil
	}
	var secret corev1.Secret
	if found, err := cluster.Find(ctx, work.Key{Namespace: c.Namespace, Name: c.Spec.SecretName}, &secret); !found {
		return nil, err
	}
	if held, err := tlssecret.Read(&secret); err == nil && !held.Stamp.Temporary && held.Issuer == issuer.Full() {
		return held.Pair, nil
	}
	return nil, nil
}

func parse(spec certmanager.CertificateRequestSpec) (_ *pki.Request, err error) {
	if kind := spec.IssuerRef.Full().Kind; kind != certmanager.KindIssuer && kind != certmanager.KindClusterIssuer {
		return nil, fmt.Errorf("issuerRef.kind is %.40q, and must be Issuer or ClusterIssuer unless issuerRef.group is set", kind)
	}
	options := pki.CSROptions{IsCA: spec.IsCA, Usages: spec.Usages}
	if spec.Duration != "" {
		if options.Duration, err = time.ParseDuration(spec.Duration); err != nil || options.Duration <= 0 {
			return nil, fmt.Errorf("the duration %.40q is not a time such as 24h", spec.Duration)
		}
	}
	return pki.ParseCSR(spec.Request, options)
}

func statusAfter(status certmanager.CertificateRequestStatus, o outcome) certmanager.CertificateRequestStatus {
	ready := certmanager.Condition{Type: certmanager.Ready, Status: metav1.ConditionFalse}
	switch {
	case o.pair != nil:
		ready.Status, ready.Reason, ready.Message = metav1.ConditionTrue, issued, "The certificate is valid until "+pki.FormatTime(o.pair.Leaf().NotAfter)
		status.Certificate, status.CA = pki.EncodeChain(o.pair.Chain), pki.EncodeChain(o.pair.CA)
	case o.obstacle != nil:
		ready.Reason, ready.Message = pending, o.obstacle.Error()
	case fault.Of(o.refusal, "").Reason == ReasonInvalidRequest:
		status.Conditions = status.Conditions.With(certmanager.Condition{
			Type: certmanager.InvalidRequest, Status: metav1.ConditionTrue, Reason: ReasonInvalidRequest, Message: o.refusal.Error(),
		})
		fallthrough
	default:
		return withFailure(status, failed, o.refusal.Error())
	}
	status.Conditions = status.Conditions.With(ready)
	return status
}

func withFailure(status certmanager.CertificateRequestStatus, reason, message string) certmanager.CertificateRequestStatus {
	status.FailureTime = new(metav1.Now().Rfc3339Copy())
	status.Conditions = status.Conditions.With(certmanager.Condition{Type: certmanager.Ready, Status: metav1.ConditionFalse, Reason: reason, Message: message})
	return status
}

// writeStatus fails if the request has changed, since the list of conditions is written whole.
func (s *Service) writeStatus(ctx context.Context, r *certmanager.CertificateRequest, status certmanager.CertificateRequestStatus) error {
	if equality.Semantic.DeepEqual(r.Status, status) {
		return nil
	}
	after := r.DeepCopy()
	after.Status = status
	return client.IgnoreNotFound(s.Cluster.Status().Patch(context.WithoutCancel(ctx), after, client.MergeFromWithOptions(r, client.MergeFromWithOptimisticLock{})))
}
