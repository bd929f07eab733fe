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

const (
	// ReasonInvalidSpec means that a Certificate's spec cannot be used.
	ReasonInvalidSpec = "InvalidSpec"
)

// pass is one look at a Certificate. It either acts and asks for another look,
// or reports. So the status always follows from what is stored, and from nothing else.
type pass struct {
	*term
	key    work.Key
	reader work.Reader
	notes  *notes

	certificate *certmanager.Certificate
	ledger      *order.Ledger
	request     *pki.Request
	policy      renewal.Policy
	// secret is nil if there is none, and held if that has no usable pair.
	secret *corev1.Secret
	held   *tlssecret.Held
	review *review.Review

	// flaw is why the Secret is not ready, and motive why a certificate is to be issued.
	flaw, motive *finding
	renewAt      time.Time
	again        time.Time
	warnings     []kube.Warning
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
		return time.Time{}, p.sweepStrays(ctx, "")
	}
	if p.ledger, err = order.Load(ctx, t.cluster, order.RequesterFor(p.certificate)); err != nil {
		if t.markRead(ctx, key); apierrors.IsForbidden(err) {
			return time.Time{}, p.reportNoRightToSecrets(ctx)
		}
		return time.Time{}, err
	}
	if p.ledger.Deleted() != nil {
		if err := p.sweepStrays(ctx, ""); err != nil {
			return time.Time{}, err
		}
		return time.Now().Add(time.Second), nil
	}
	p.notes = t.notesOn(key)

	obstacle := p.tend(ctx)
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
	err = cmp.Or(p.sweep(ctx, p.ledger), p.sweepStrays(ctx, order.SecretName(p.certificate)))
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

// tend does what the Certificate needs, or returns what stands in the way.
func (p *pass) tend(ctx context.Context) (err error) {
	if err := p.readSpec(); err != nil {
		p.leaveHierarchy(ctx, p.key)
		p.ledger.Settle()
		return err
	}
	if p.secret, err = p.reader.Secret(ctx, p.key.Namespace, p.certificate.Spec.SecretName); err != nil {
		p.markRead(ctx, p.key)
		return err
	}
	if err := p.claimSecret(ctx); err != nil {
		p.leaveHierarchy(ctx, p.key)
		p.ledger.Settle()
		return err
	}
	if err := p.inspect(ctx); err != nil {
		return err
	}
	if p.wanted() {
		p.motive = &finding{Reason: ReasonAsked, Message: "A renewal was asked for"}
	}
	p.keepHistory()
	if p.motive == nil {
		p.ledger.Settle()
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

func (p *pass) sweep(ctx context.Context, l *order.Ledger) error {
	err := p.solvers.Sweep(ctx, l, p.reader)
	return cmp.Or(l.Save(ctx), err)
}

// sweepStrays empties the ledgers that earlier Certificates of this name left.
func (p *pass) sweepStrays(ctx context.Context, except string) (err error) {
	var list corev1.SecretList
	if err := p.cache.List(ctx, &list, client.InNamespace(p.key.Namespace), client.MatchingFields{byCertificate: p.key.Name}); err != nil {
		return err
	}
	names := []string{}
	if p.ledger != nil && p.ledger.Deleted() != nil {
		names = append(names, order.SecretName(p.certificate))
	}
	for _, secret := range list.Items {
		if secret.Name != except && !slices.Contains(names, secret.Name) {
			names = append(names, secret.Name)
		}
	}
	for _, name := range names {
		l, failure := order.LoadSecret(ctx, p.cluster, work.Key{Namespace: p.key.Namespace, Name: name})
		if failure == nil {
			l.Settle()
			l.Issued, l.Limits = nil, nil
			failure = p.sweep(ctx, l)
		}
		if failure != nil {
			// Of kind Retry, so that a deleted namespace is released in time.
			err = errors.New(failure.Error())
		}
	}
	return err
}
