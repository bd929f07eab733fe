package cert

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/cert/issuer"
	"github.com/signpost-dev/signpost/internal/cert/order"
	"github.com/signpost-dev/signpost/internal/cert/pki"
	"github.com/signpost-dev/signpost/internal/cert/renewal"
	"github.com/signpost-dev/signpost/internal/cert/review"
	"github.com/signpost-dev/signpost/internal/cert/signer"
	"github.com/signpost-dev/signpost/internal/cert/tlssecret"
	"github.com/signpost-dev/signpost/internal/cert/work"
	"github.com/signpost-dev/signpost/internal/kube"
)

// ReasonInvalidSpec means that a Certificate's spec cannot be used.
const ReasonInvalidSpec = "InvalidSpec"

// pass is one look at a Certificate. It either changes something and asks for another pass, or writes
// the status. So the status always follows from what is stored.
type pass struct {
	*term
	key    work.Key
	reader work.Reader
	notes  *notes

	certificate *certmanager.Certificate
	progress    *order.Progress
	request     *pki.Request
	policy      renewal.Policy
	// secret is nil if there is none. held is nil if the Secret has no usable pair.
	secret *corev1.Secret
	held   *tlssecret.Held
	review *review.Review

	// notReady is why the Secret is not ready, and whyIssue is why to issue a certificate. Either may be nil.
	notReady, whyIssue *finding
	renewAt            time.Time
	again              time.Time
	warnings           []kube.Warning
}

// finding is a condition's reason and message.
type finding = review.Finding

// errActed ends a pass that changed something.
var errActed = errors.New("acted")

func (t *term) pass(ctx context.Context, key work.Key) (time.Time, error) {
	p := &pass{term: t, key: key, reader: t.needs.Begin(t.cluster, t.queue, key), certificate: &certmanager.Certificate{}}
	var err error
	if p.warnings, err = issuer.GetNotingIgnored(ctx, t.cluster, certmanager.KindCertificate, key, p.certificate); client.IgnoreNotFound(err) != nil {
		return time.Time{}, err
	}
	if err != nil || p.certificate.DeletionTimestamp != nil {
		t.forget(key)
		return time.Time{}, p.closeOldOrders(ctx, "")
	}
	if p.progress, err = order.Load(ctx, t.cluster, order.RequesterFor(p.certificate)); err != nil {
		if t.markRead(key); apierrors.IsForbidden(err) {
			return time.Time{}, p.reportNoRightToSecrets(ctx)
		}
		return time.Time{}, err
	}
	if p.progress.Deleted() != nil {
		if err := p.closeOldOrders(ctx, ""); err != nil {
			return time.Time{}, err
		}
		return time.Now().Add(time.Second), nil
	}
	p.notes = t.notesOn(key)

	obstacle := p.reconcile(ctx)
	if errors.Is(obstacle, errPostponed) {
		return time.Time{}, nil
	}
	if errors.Is(obstacle, errActed) || ctx.Err() != nil {
		return time.Now(), nil
	}
	if err := p.report(ctx, obstacle); err != nil {
		if refused := work.WriteWarning(err); refused != nil {
			t.cluster.Env.Events.SetWarnings(p.ref(), "certificate", append(p.warnings, refused...)...)
		}
		return time.Time{}, err
	}
	err = cmp.Or(p.solvers.CleanUp(ctx, p.progress, p.reader), p.closeOldOrders(ctx, order.SecretName(p.certificate)))
	if err != nil {
		p.warn(order.ReasonCleanupFailed, err.Error())
	}
	t.cluster.Env.Events.SetWarnings(p.ref(), "certificate", p.warnings...)
	if fault.Of(obstacle, "").Kind == fault.Retry && !errors.As(obstacle, new(signer.Pending)) {
		err = cmp.Or(obstacle, err)
	}
	return p.again, err
}

func (p *pass) ref() kube.Ref { return work.Ref(certmanager.KindCertificate, p.certificate) }

func (p *pass) warn(reason, message string) {
	p.warnings = append(p.warnings, kube.Warning{Reason: reason, Message: message})
}

func (p *pass) lookAgain(at time.Time) { p.again = fault.Earliest(p.again, at) }

// reconcile does what the Certificate needs, or returns what stands in the way.
func (p *pass) reconcile(ctx context.Context) (err error) {
	if err := p.readSpec(); err != nil {
		p.leaveTrustIndex(p.key)
		p.progress.Finish()
		return err
	}
	if p.secret, err = p.reader.Secret(ctx, p.key.Namespace, p.certificate.Spec.SecretName); err != nil {
		p.markRead(p.key)
		return err
	}
	if err := p.claimSecret(ctx); err != nil {
		p.leaveTrustIndex(p.key)
		p.progress.Finish()
		return err
	}
	if err := p.inspect(ctx); err != nil {
		return err
	}
	if p.renewalWanted() {
		p.whyIssue = &askedByPerson
	}
	p.storeHistory()
	if p.whyIssue == nil {
		p.progress.Finish()
		return p.cannotRenew(ctx)
	}
	return p.issue(ctx)
}

func (p *pass) readSpec() (err error) {
	spec := &p.certificate.Spec
	switch ref := spec.IssuerRef.Full(); {
	case ref.Name == "" || ref.Group == certmanager.Group && ref.Kind != certmanager.KindIssuer && ref.Kind != certmanager.KindClusterIssuer:
		err = errors.New("issuerRef needs a name, and the kind Issuer or ClusterIssuer")
	default:
		var badPolicy error
		p.request, err = pki.ParseRequest(spec)
		p.policy, badPolicy = renewal.Parse(spec)
		err = cmp.Or(err, badPolicy, tlssecret.Check(spec))
		if template := spec.SecretTemplate; template != nil && template.Labels[order.Label] != "" {
			err = errors.New("secretTemplate may not set the label " + order.Label)
		}
	}
	if err != nil {
		return fault.NeedsPerson(ReasonInvalidSpec, "%w", err)
	}
	return nil
}

// closeOldOrders closes the orders of earlier Certificates of this name, and one whose Secret is being deleted.
func (p *pass) closeOldOrders(ctx context.Context, except string) (err error) {
	var list corev1.SecretList
	if err := p.cache.List(ctx, &list, client.InNamespace(p.key.Namespace), client.MatchingFields{byCertificate: p.key.Name}); err != nil {
		return err
	}
	names := []string{}
	if p.progress != nil && p.progress.Deleted() != nil {
		names = append(names, order.SecretName(p.certificate))
	}
	for _, secret := range list.Items {
		if secret.Name != except && !slices.Contains(names, secret.Name) {
			names = append(names, secret.Name)
		}
	}
	for _, name := range names {
		progress, failure := order.LoadSecret(ctx, p.cluster, work.Key{Namespace: p.key.Namespace, Name: name})
		if failure == nil {
			progress.Issued, progress.Limits = nil, nil
			failure = p.solvers.Close(ctx, progress, p.reader)
		}
		err = cmp.Or(err, failure)
	}
	return err
}
