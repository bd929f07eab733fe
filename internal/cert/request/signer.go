package request

import (
	"cmp"
	"context"
	"encoding/pem"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/text"
	"github.com/signpost-dev/signpost/internal/cert/order"
	"github.com/signpost-dev/signpost/internal/cert/pki"
	"github.com/signpost-dev/signpost/internal/cert/signer"
	"github.com/signpost-dev/signpost/internal/cert/work"
)

const (
	// ReasonCannotRequest means that a Certificate's CertificateRequest cannot be made; the message says why.
	ReasonCannotRequest = "CannotRequest"
	// ReasonInvalidCertificate means that the issuer answered a CertificateRequest with a certificate that cannot be used.
	ReasonInvalidCertificate = "InvalidCertificate"
)

// viaRequest gets a Certificate signed through a CertificateRequest.
type viaRequest struct {
	*Service
	certificate *certmanager.Certificate
	// issuer is the signer that will serve the request, or nil for an external one.
	issuer signer.Signer
}

// Signer signs a Certificate through a CertificateRequest. issuer is nil for an external one. Any other is
// checked before the request is made, so that what stands in its way shows on the Certificate as it does without requests.
func (s *Service) Signer(c *certmanager.Certificate, issuer signer.Signer) signer.Signer {
	return viaRequest{s, c.DeepCopy(), issuer}
}

func (v viaRequest) Revision() string {
	if v.issuer == nil {
		return order.Digest(v.certificate.Spec.IssuerRef.Full())
	}
	return v.issuer.Revision()
}

func (v viaRequest) Check(ctx context.Context, r *signer.Request) error {
	if _, err := v.Cluster.RESTMapper().RESTMapping(certmanager.GroupVersion.WithKind(certmanager.KindCertificateRequest).GroupKind()); meta.IsNoMatchError(err) {
		return fault.NeedsPerson(ReasonCannotRequest, "the CertificateRequest kind is not installed; run: signpost manifests --crds | kubectl apply --server-side -f -")
	}
	if v.issuer == nil {
		return nil
	}
	return v.issuer.Check(ctx, r)
}

// nameFor is the name of a Certificate's request for a revision.
func nameFor(certificate string, revision int) string {
	const longest = 233
	if len(certificate) > longest {
		certificate = strings.TrimRight(certificate[:longest-17], ".-") + "-" + order.Digest(certificate)
	}
	return certificate + "-" + strconv.Itoa(revision)
}

func (v viaRequest) Sign(ctx context.Context, r *signer.Request) (*pki.Pair, error) {
	key := work.Key{Namespace: v.certificate.Namespace, Name: nameFor(v.certificate.Name, r.Revision)}
	r.Reader.Need(certmanager.KindCertificateRequest, key)
	request := &certmanager.CertificateRequest{}
	found, err := v.Cluster.Find(ctx, key, request)
	if err != nil {
		return nil, err
	}
	if found && !v.owns(request) {
		return nil, fault.NeedsPerson(ReasonCannotRequest, "the CertificateRequest %s is not this Certificate's; delete it, or rename the Certificate", key.Name)
	}
	purpose := order.Digest(r.Spec.Fingerprint(), r.Spec.Key, r.IssuerRef.Full(), key.Name)
	if found && (!r.Resumes(purpose) || request.DeletionTimestamp != nil) {
		// It has failed, or is for an earlier spec or key. Its end brings the next pass.
		return nil, cmp.Or[error](v.remove(ctx, request), signer.Pending{Step: "replacing the CertificateRequest " + key.Name})
	}
	if !found {
		if request, err = v.create(ctx, r, key, purpose); err != nil {
			return nil, err
		}
	}
	pair, err := v.result(ctx, r, request)
	if err == nil {
		v.removeOld(ctx, r.Revision)
	}
	return pair, err
}

// owns goes by name, since a restore gives a Certificate a new UID.
func (v viaRequest) owns(r *certmanager.CertificateRequest) bool {
	owner := certificateOwning(r)
	return owner != nil && owner.Name == v.certificate.Name || owner == nil && r.Annotations[certmanager.AnnotationCertificateName] == v.certificate.Name
}

func (v viaRequest) remove(ctx context.Context, r *certmanager.CertificateRequest) error {
	return client.IgnoreNotFound(v.Cluster.Delete(ctx, r, client.Preconditions{UID: &r.UID}))
}

// removeOld deletes the requests beyond revisionHistoryLimit. One that is missed does no harm, and goes with its Certificate.
func (v viaRequest) removeOld(ctx context.Context, revision int) {
	for old := revision - max(int(ptr.Deref(v.certificate.Spec.RevisionHistoryLimit, 1)), 1); old > 0; old-- {
		var r certmanager.CertificateRequest
		if found, _ := v.Cluster.Find(ctx, work.Key{Namespace: v.certificate.Namespace, Name: nameFor(v.certificate.Name, old)}, &r); !found || !v.owns(&r) || v.remove(ctx, &r) != nil {
			return
		}
	}
}

// notCopied starts the annotations and labels by which a deployment tool would take the request for its own.
var notCopied = []string{"kubectl.kubernetes.io/", "applyset.kubernetes.io/", "fluxcd.io/", "argocd.argoproj.io/"}

func copied(from map[string]string) map[string]string {
	to := map[string]string{}
	maps.Copy(to, from)
	maps.DeleteFunc(to, func(key, _ string) bool {
		return slices.ContainsFunc(notCopied, func(prefix string) bool { return strings.HasPrefix(key, prefix) })
	})
	return to
}

func (v viaRequest) create(ctx context.Context, r *signer.Request, key work.Key, purpose string) (*certmanager.CertificateRequest, error) {
	if !r.Resumes(purpose) {
		if err := r.Begin(ctx, purpose); err != nil {
			return nil, err
		}
	}
	csr, err := r.CSR(ctx)
	if err != nil {
		return nil, err
	}
	// Without a mutating policy nothing else fills in the requester, by which approvers choose their rules.
	self := &authenticationv1.SelfSubjectReview{}
	if err := v.Cluster.Create(ctx, self); err != nil {
		return nil, fmt.Errorf("asking the API server who signpost is: %w", err)
	}
	c, user := v.certificate, self.Status.UserInfo
	request := &certmanager.CertificateRequest{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: key.Namespace, Name: key.Name, Labels: copied(c.Labels), Annotations: copied(c.Annotations),
			OwnerReferences: []metav1.OwnerReference{*metav1.NewControllerRef(c, certmanager.GroupVersion.WithKind(certmanager.KindCertificate))},
		},
		Spec: certmanager.CertificateRequestSpec{
			Request: pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: csr}), IssuerRef: c.Spec.IssuerRef, IsCA: c.Spec.IsCA, Usages: c.Spec.Usages,
			Username: user.Username, UID: user.UID, Groups: user.Groups,
		},
	}
	if c.Spec.Duration != "" { // Otherwise an external issuer's own default holds.
		request.Spec.Duration = r.Spec.Duration.String()
	}
	request.Annotations[certmanager.AnnotationCertificateName] = c.Name
	request.Annotations[certmanager.AnnotationCertificateRevision] = strconv.Itoa(r.Revision)
	request.Annotations[certmanager.AnnotationPrivateKeySecret] = order.SecretName(c)
	if err := v.Cluster.Create(ctx, request); err != nil {
		return nil, fault.TryAgain(ReasonCannotRequest, "making the CertificateRequest %s: %w", key.Name, err)
	}
	return request, nil
}

// A request is overdue if its issuer has not set the Ready condition by answeredWithin, or has not signed it by signedWithin.
const answeredWithin, signedWithin = 15 * time.Second, 15 * time.Minute

// maxQuoted bounds what a Certificate repeats of its request's status. It has room for a CA's link.
const maxQuoted = 2000

// result is the request's certificate, or why there is none.
func (v viaRequest) result(ctx context.Context, r *signer.Request, request *certmanager.CertificateRequest) (*pki.Pair, error) {
	conditions, name := request.Status.Conditions, "the CertificateRequest "+request.Name
	ready, denied, invalid := conditions.Get(certmanager.Ready), conditions.Get(certmanager.Denied), conditions.Get(certmanager.InvalidRequest)
	refuse := func(reason, what string, cause any) (*pki.Pair, error) {
		return nil, order.Final(fault.NeedsPerson(reason, "%s %s: %s", name, what, text.Shorten(fmt.Sprint(cause), maxQuoted)))
	}
	overdue := request.CreationTimestamp.Add(answeredWithin)
	if ready.Type != "" {
		overdue = request.CreationTimestamp.Add(signedWithin)
	}
	switch {
	case denied.True():
		return refuse(ReasonDenied, "was denied", cmp.Or(denied.Message, denied.Reason))
	case invalid.True():
		return refuse(ReasonInvalidRequest, "is invalid", cmp.Or(invalid.Message, invalid.Reason))
	case ready.Reason == failed:
		return refuse(order.ReasonFailed, "failed", ready.Message)
	case !conditions.Get(certmanager.Approved).True():
		step := "waiting for " + name + " to be approved"
		if v.Approve {
			if err := v.mayApprove(ctx, r.IssuerRef, request.Namespace); fault.Of(err, "").Kind == fault.Person {
				step += ": " + err.Error()
			}
		}
		return nil, signer.Pending{Step: step, Overdue: overdue}
	case !ready.True() || len(request.Status.Certificate) == 0:
		return nil, signer.Pending{Step: strings.TrimSuffix(fmt.Sprintf("waiting for %s to be signed: %s", name, text.Shorten(ready.Message, maxQuoted)), ": "), Overdue: overdue}
	}
	chain, err := pki.ParseChain(request.Status.Certificate)
	if err != nil {
		return refuse(ReasonInvalidCertificate, "has no usable certificate", err)
	}
	ca, _ := pki.ParseChain(request.Status.CA) // Not every issuer gives one.
	pair, ok := r.Pair(chain, ca)
	if !ok {
		return refuse(ReasonInvalidCertificate, "has no usable certificate", "it is for another key")
	}
	if missing := r.Spec.Lacks(pair.Leaf()); missing != "" {
		return refuse(ReasonInvalidCertificate, "has no usable certificate", "it lacks the name "+missing)
	}
	if time.Now().After(pair.Leaf().NotAfter) {
		return refuse(ReasonInvalidCertificate, "has no usable certificate", "it has expired")
	}
	return pair, nil
}
