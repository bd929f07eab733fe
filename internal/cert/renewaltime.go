package cert

import (
	"context"
	"errors"
	"time"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/cert/acmeca"
	"github.com/signpost-dev/signpost/internal/cert/signer"
)

// issuerTimeout bounds the wait for an issuer and its CA's advice, which the status waits for.
const issuerTimeout = 5 * time.Second

// renewalDue works out the renewal time, and says if it has come.
func (p *pass) renewalDue(ctx context.Context) *finding {
	var advice acmeca.Advice
	advised := p.review.Issuer.Advises
	if advised {
		advice = p.askAdvice(ctx)
	}
	p.renewAt = p.review.RenewalTime(advice)
	// Until the CA answers again, as after a restart, the time that it last advised stays in the status.
	if status := &p.certificate.Status; advised && advice.Start.IsZero() && status.RenewalTime != nil && status.RenewalTime.Time.Before(p.renewAt) &&
		status.NotAfter != nil && status.NotAfter.Time.Equal(p.held.Leaf().NotAfter) && p.revision() == status.Revision &&
		status.Conditions.Get(certmanager.Ready).ObservedGeneration == p.certificate.Generation {
		p.renewAt = status.RenewalTime.Time
	}
	return p.review.Due(p.renewAt, time.Now())
}

func (p *pass) askAdvice(ctx context.Context) acmeca.Advice {
	ctx, cancel := context.WithTimeout(ctx, issuerTimeout)
	defer cancel()
	known := &p.notes.advice
	if serial := p.held.Leaf().SerialNumber.String(); p.notes.advisedOn != serial {
		*known, p.notes.advisedOn = acmeca.Advice{}, serial
	}
	from, _ := p.signer(ctx)
	advisor, ok := from.(signer.Advisor)
	if !ok {
		return *known
	}
	if p.notes.advisor != from.Revision() || !time.Now().Before(known.Again) {
		advice, err := advisor.Advise(ctx, p.held.Leaf())
		if err != nil {
			p.cluster.Log.Debug("the CA gives no advice on renewal", "certificate", p.key.String(), "error", err)
			advice.Start, advice.End = known.Start, known.End
		}
		*known, p.notes.advisor = advice, from.Revision()
	}
	p.lookAgain(known.Again)
	return *known
}

// cannotRenew returns what is already known to stand in the way of the next renewal.
func (p *pass) cannotRenew(ctx context.Context) error {
	if p.policy.Disabled() {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, issuerTimeout)
	defer cancel()
	_, err := p.layout(ctx)
	var from signer.Signer
	if err == nil {
		from, err = p.signer(ctx)
	}
	if previewer, ok := from.(signer.Previewer); ok && err == nil {
		err = previewer.Preview(p.signingRequest(nil, nil))
	}
	if err == nil {
		err = p.review.CAExpires()
	}
	if errors.Is(err, context.DeadlineExceeded) {
		// The issuer is still being set up, and will wake this Certificate. Until then the last condition stays.
		if last := p.certificate.Status.Conditions.Get(certmanager.Issuing); last.Type != "" && !last.True() {
			return fault.NeedsPerson(last.Reason, "%s", last.Message)
		}
		return nil
	}
	if cause := fault.Of(err, ""); cause.Reason != "" {
		return &fault.Error{Kind: cause.Kind, Reason: cause.Reason, Until: cause.Until, Err: errors.New("it will not be renewed: " + err.Error())}
	}
	return nil
}
