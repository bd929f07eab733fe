package cert

import (
	"context"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/cert/acmeca"
	"github.com/signpost-dev/signpost/internal/cert/pki"
	"github.com/signpost-dev/signpost/internal/cert/renewal"
	"github.com/signpost-dev/signpost/internal/cert/signer"
	"github.com/signpost-dev/signpost/internal/cert/tlssecret"
	"github.com/signpost-dev/signpost/internal/cert/work"
	"github.com/signpost-dev/signpost/internal/kube"
)

const (
	// ReasonDoesNotExist means that the Secret does not exist, or holds only a temporary certificate.
	ReasonDoesNotExist = "DoesNotExist"
	// ReasonMissingData means that the Secret lacks its key or its certificate.
	ReasonMissingData = "MissingData"
	// ReasonInvalidKeyPair means that the Secret's key and certificate do not parse, or are no pair.
	ReasonInvalidKeyPair = "InvalidKeyPair"
	// ReasonIncorrectIssuer means that the Secret's certificate is from another issuer.
	ReasonIncorrectIssuer = "IncorrectIssuer"
	// ReasonSecretMismatch means that the Secret's key type or names are not those of the spec.
	ReasonSecretMismatch = "SecretMismatch"
	// ReasonRequestChanged means that the spec has changed since the certificate was issued.
	ReasonRequestChanged = "RequestChanged"
	// ReasonExpired means that the Secret's certificate has expired.
	ReasonExpired = "Expired"
	// ReasonRenewing means that the renewal time has come.
	ReasonRenewing = "Renewing"
	// ReasonAsked means that a person asked for a renewal.
	ReasonAsked = "ManuallyTriggered"
)

// adviceTimeout bounds the wait for the CA's advice, which the status waits for.
const adviceTimeout = 5 * time.Second

// notes are what is remembered of the certificate in a Secret. Losing them does no harm.
type notes struct {
	serial string
	// request is the fingerprint under which a certificate from elsewhere was first found good.
	request string
	advice  acmeca.Advice
	// advisor is the revision of the issuer that was asked.
	advisor string
	// blocked is since when the signer's check has failed.
	blocked time.Time
}

func (t *term) notesOn(key work.Key) *notes {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.notes[key] == nil {
		t.notes[key] = &notes{}
	}
	return t.notes[key]
}

func (t *term) forget(key work.Key) {
	t.mu.Lock()
	defer t.mu.Unlock()
	delete(t.notes, key)
	t.cluster.Env.Events.Forget(kube.Ref{Kind: certmanager.KindCertificate, Namespace: key.Namespace, Name: key.Name})
}

// inspect reads the Secret, and says why it will not do.
func (p *pass) inspect() *finding {
	name := p.certificate.Spec.SecretName
	flaw := func(reason, format string, args ...any) *finding {
		return &finding{reason, "The Secret " + name + " " + fmt.Sprintf(format, args...)}
	}
	if p.secret == nil {
		return flaw(ReasonDoesNotExist, "does not exist")
	}
	if len(p.secret.Data[corev1.TLSPrivateKeyKey]) == 0 || len(p.secret.Data[corev1.TLSCertKey]) == 0 {
		return flaw(ReasonMissingData, "lacks its key or certificate")
	}
	held, err := tlssecret.Read(p.secret)
	if err != nil {
		return flaw(ReasonInvalidKeyPair, "cannot be used: %v", err)
	}
	p.held = held
	if serial := held.Leaf().SerialNumber.String(); p.notes.serial != serial {
		*p.notes = notes{serial: serial, request: held.Stamp.Request}
	}
	switch differs := p.request.Differs(held.Leaf()); {
	case held.Stamp.Temporary:
		return flaw(ReasonDoesNotExist, "holds only a temporary certificate")
	case !p.sameIssuer():
		return flaw(ReasonIncorrectIssuer, "is not from this issuer")
	case pki.TypeOf(held.Key) != p.request.Key:
		return flaw(ReasonSecretMismatch, "has a key of type %s, not %s", pki.TypeOf(held.Key), p.request.Key)
	case p.notes.request != "" && p.notes.request != p.request.Fingerprint():
		return flaw(ReasonRequestChanged, "was issued for an earlier spec")
	case held.Stamp.Request == "" && differs != "":
		// With a stamp the names are not compared: a CA that adds one must not cause a loop.
		return flaw(ReasonSecretMismatch, "does not fit: %s", differs)
	case time.Now().After(held.Leaf().NotAfter):
		return flaw(ReasonExpired, "expired at %s", stamp(held.Leaf().NotAfter))
	}
	p.notes.request = p.request.Fingerprint()
	p.lookAgain(held.Leaf().NotAfter.Add(time.Second))
	return nil
}

// sameIssuer, like cert-manager, takes a Secret that names no issuer to be from an Issuer.
func (p *pass) sameIssuer() bool {
	have, want := p.held.Issuer, p.certificate.Spec.IssuerRef.Full()
	return have == want || have.Name == "" && have.Kind == want.Kind
}

func stamp(t time.Time) string { return t.UTC().Format(time.RFC3339) }

// renewalDue works out the renewal time, and says if it has come.
func (p *pass) renewalDue(ctx context.Context) *finding {
	facts := renewal.Facts{Leaf: p.held.Leaf(), IssuedAt: p.held.Stamp.At, Early: p.held.Stamp.Early}
	traits := p.traits(ctx)
	facts.ACME = traits.RateLimited
	advised := traits.Advises
	if advised {
		p.askAdvice(ctx)
		facts.AdviceStart, facts.AdviceEnd = p.notes.advice.Start, p.notes.advice.End
	}
	p.renewAt = p.policy.Time(facts)
	// Until the CA answers again, as after a restart, its last word stands in the status.
	if status := &p.certificate.Status; advised && facts.AdviceStart.IsZero() && status.RenewalTime != nil && status.RenewalTime.Time.Before(p.renewAt) &&
		status.NotAfter != nil && status.NotAfter.Time.Equal(facts.Leaf.NotAfter) && p.revision() == status.Revision &&
		status.Conditions.Get(certmanager.Ready).ObservedGeneration == p.certificate.Generation {
		p.renewAt = status.RenewalTime.Time
	}
	if p.renewAt.IsZero() || time.Now().Before(p.renewAt) {
		p.lookAgain(p.renewAt)
		return nil
	}
	return &finding{ReasonRenewing, "The renewal time has come"}
}

func (p *pass) askAdvice(ctx context.Context) {
	ctx, cancel := context.WithTimeout(ctx, adviceTimeout)
	defer cancel()
	from, _ := p.signer(ctx)
	advisor, ok := from.(signer.Advisor)
	if !ok {
		return
	}
	if known := &p.notes.advice; p.notes.advisor != from.Revision() || !time.Now().Before(known.Again) {
		advice, err := advisor.Advise(ctx, p.held.Leaf())
		if err != nil {
			p.cluster.Log.Debug("the CA gives no advice on renewal", "certificate", p.key.String(), "error", err)
			advice.Start, advice.End = known.Start, known.End
		}
		*known, p.notes.advisor = advice, from.Revision()
	}
	p.lookAgain(p.notes.advice.Again)
}

// revision counts the certificates issued. The Secret is written before the status, so it may be ahead.
func (p *pass) revision() int {
	if p.held == nil {
		return p.certificate.Status.Revision
	}
	return max(p.certificate.Status.Revision, p.held.Stamp.Revision)
}

// asked reports whether someone has set the Issuing condition to force a renewal.
func asked(c *certmanager.Certificate) bool {
	automatic := []string{
		ReasonDoesNotExist, ReasonMissingData, ReasonInvalidKeyPair, ReasonIncorrectIssuer, ReasonSecretMismatch,
		ReasonRequestChanged, ReasonExpired, ReasonRenewing, "InvalidCertificate", "IncorrectCertificate",
	}
	issuing := c.Status.Conditions.Get(certmanager.Issuing)
	return issuing.True() && !slices.Contains(automatic, issuing.Reason)
}

// freshlyAsked is asked, unless the Secret shows that the request has been met.
func (p *pass) freshlyAsked() bool {
	return asked(p.certificate) && p.revision() == p.certificate.Status.Revision
}

// wanted reports whether a request to renew stands. The ledger keeps it through failures.
func (p *pass) wanted() bool {
	if p.freshlyAsked() {
		p.ledger.Wanted = p.revision() + 1
	}
	return p.ledger.Wanted > p.revision()
}
