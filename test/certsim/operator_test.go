package certsim

import (
	"encoding/json"
	"errors"
	"slices"
	"time"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/cert/acmeca"
	"github.com/signpost-dev/signpost/internal/cert/order"
	"github.com/signpost-dev/signpost/internal/cert/pki"
	"github.com/signpost-dev/signpost/internal/cert/renewal"
	"github.com/signpost-dev/signpost/internal/cert/review"
	"github.com/signpost-dev/signpost/internal/cert/signer"
	"github.com/signpost-dev/signpost/internal/cert/tlssecret"
	"github.com/signpost-dev/signpost/internal/cert/trust"
)

const (
	rotationDelay = time.Hour
	acmeServer    = "https://ca.example/directory"
)

// operator is one life of the process. It makes the calls of a Certificate's pass, in
// the same order, with maps for the API server. All decisions are the product's.
type operator struct {
	*world
	trust     *trust.Index
	limits    order.Limits
	baselines map[*certificate]*review.Baseline
	issuers   map[string]*caIssuer
	// due is when each Certificate gets its next pass. stale holds the CA Secrets whose issuer has not seen their change.
	due    map[*certificate]time.Time
	stale  []string
	unread []*certificate
}

// caIssuer is a ca issuer as it last read its Secret.
type caIssuer struct {
	pair *pki.Pair
	ca   *pki.CA
}

func (w *world) start() {
	w.trace("signpost starts")
	w.operator = &operator{
		world: w, trust: trust.NewIndex(rotationDelay, time.Now()), unread: slices.Clone(w.certificates),
		baselines: map[*certificate]*review.Baseline{}, issuers: map[string]*caIssuer{}, due: map[*certificate]time.Time{},
	}
	for _, c := range w.certificates {
		w.operator.wake(c)
	}
}

func (o *operator) wake(c *certificate) { o.due[c] = time.Now() }

// secretChanged is the watch.
func (o *operator) secretChanged(name string) {
	for _, c := range o.certificates {
		if c.Name == name {
			o.wake(c)
		}
		if c.ca == name && !slices.Contains(o.stale, name) {
			o.stale = append(o.stale, name)
		}
	}
}

// step does one of the things that are due, and is false if there is none.
func (o *operator) step() bool {
	due := slices.DeleteFunc(slices.Clone(o.certificates), func(c *certificate) bool { return o.due[c].IsZero() || o.due[c].After(time.Now()) })
	if len(due)+len(o.stale) == 0 {
		return false
	}
	i := o.random.IntN(len(due) + len(o.stale))
	if i < len(due) {
		delete(o.due, due[i])
		o.pass(due[i])
		return true
	}
	name := o.stale[i-len(due)]
	o.stale = slices.Delete(o.stale, i-len(due), i-len(due)+1)
	delete(o.issuers, name)
	for _, c := range o.certificates {
		if c.ca == name {
			o.wake(c)
		}
	}
	return true
}

func (o *operator) issuer(name string) *caIssuer {
	i := o.issuers[name]
	if i == nil || i.ca != nil && time.Now().After(i.ca.Until) {
		i = &caIssuer{}
		if secret := o.secrets[name]; secret != nil && !o.isDown(name) {
			i.pair = must(tlssecret.Read(secret)).Pair
			i.ca, _ = i.pair.AsCA(time.Now())
		}
		o.issuers[name] = i
	}
	return i
}

func (o *operator) traits(c *certificate) signer.Traits {
	switch {
	case c.acme:
		return signer.Traits{RateLimited: true, Server: acmeServer}
	case c.ca == "":
		return signer.Traits{SelfSigned: true}
	}
	return signer.Traits{CASecret: trust.Key{Namespace: namespace, Name: c.ca}, CA: o.issuer(c.ca).ca}
}

func (o *operator) lookAgain(c *certificate, at time.Time) { o.due[c] = fault.Earliest(o.due[c], at) }

func (o *operator) pass(c *certificate) {
	if o.baselines[c] == nil {
		o.baselines[c] = &review.Baseline{}
	}
	var state order.State
	_ = json.Unmarshal(c.progress, &state)
	defer func() { c.progress = must(json.Marshal(state)) }()
	r := &review.Review{
		Certificate: c.Certificate, Request: must(pki.ParseRequest(&c.Spec)), Policy: must(renewal.Parse(&c.Spec)),
		Secret: o.secrets[c.Name], Issuer: o.traits(c), Trust: o.trust, Baseline: o.baselines[c],
	}
	r.Read(time.Now())
	issued := c.notBefore
	if r.Held != nil {
		issued = r.Held.Stamp.At
	}
	o.limits.Recall(namespace, &state, r.Issuer.Server, r.Request, issued)
	if o.unread = slices.DeleteFunc(o.unread, func(other *certificate) bool { return other == c }); len(o.unread) > 0 {
		o.wake(c)
		return
	}

	r.Judge(time.Now())
	whyIssue := r.NotReady
	if r.NotReady == nil {
		layout := tlssecret.Layout{Certificate: c.Certificate, Rotation: r.Rotation}
		r.Secret = o.write(must(layout.Refresh(r.Secret, &pki.Pair{Key: r.Held.Key, Chain: r.Held.Chain, CA: r.Roots})))
		r.Refreshed(true, time.Now())
		whyIssue = r.Due(r.RenewalTime(acmeca.Advice{}), time.Now())
	}
	o.report(c, r.NotReady == nil)
	if o.lookAgain(c, r.Again); whyIssue == nil && !c.asked {
		state.Finish()
	} else if f := state.Failure; f != nil && time.Now().Before(f.Next) {
		o.lookAgain(c, f.Next)
	} else if err := o.issue(c, r, &state, whyIssue); err != nil {
		state.Fail(err, "", time.Now(), r.Expiry())
		o.lookAgain(c, state.Failure.Next)
	}
}

func (o *operator) issue(c *certificate, r *review.Review, state *order.State, whyIssue *review.Finding) (err error) {
	authority := &pki.Authority{}
	switch {
	case c.acme:
		authority.Signer = o.acme.root
		err = o.order(c, r, state, whyIssue)
	case c.ca != "" && r.Issuer.CA == nil:
		return nil
	case c.ca != "":
		authority.Signer = o.issuer(c.ca).pair
	}
	if err != nil || o.waitsFor(c, r.PeersLackingRoot(time.Now())) {
		return err
	}
	key := must(r.Request.Key.Generate())
	if c.Spec.PrivateKey.RotationPolicy == "Never" && r.Held != nil {
		key = r.Held.Key
	}
	pair, err := authority.Sign(r.Request, key, time.Now())
	if err != nil {
		return order.Final(err)
	}
	if c.acme {
		pair.CA = nil
	}
	peers, err := r.Accept(pair, time.Now())
	if err != nil || o.waitsFor(c, peers) {
		return err
	}
	stamp := tlssecret.Stamp{Request: r.Request.Fingerprint(), At: time.Now(), Server: r.Issuer.Server}
	o.write(must(tlssecret.Layout{Certificate: c.Certificate, Rotation: r.Rotation}.Store(r.Secret, pair, stamp)))
	c.asked, c.notBefore = false, time.Now()
	o.issued++
	state.Finish()
	return nil
}

func (o *operator) waitsFor(c *certificate, peers []trust.Key) bool {
	for _, other := range o.certificates {
		if slices.Contains(peers, trust.Key{Namespace: namespace, Name: other.Name}) {
			o.wake(other)
			o.lookAgain(c, time.Now().Add(time.Second))
		}
	}
	return len(peers) > 0
}

// order takes one order from start to end.
func (o *operator) order(c *certificate, r *review.Review, state *order.State, whyIssue *review.Finding) error {
	budget := order.Budget{Limits: &o.limits, State: state, Namespace: namespace, Server: acmeServer, Account: "1", Spec: must(r.Request.ForACME())}
	if c.asked || whyIssue.Reason == review.ReasonRenewing {
		budget.Urgency = order.Urgent
	}
	if o.isDown(acmeServer) {
		// The real pause between tries of a CA that is down would only make the simulation slow.
		return fault.WaitUntil(o.downUntil[acmeServer], "Failed", "the CA is down")
	}
	if err := budget.MayOrder(); err != nil {
		return err
	}
	state.Order, state.Orders = &order.Open{}, state.Orders+1
	name := c.Spec.DNSNames[0]
	if !o.acme.validate(o.world, name) {
		budget.CountFailure(name)
		return order.Final(errors.New("the CA could not validate"))
	}
	if err := budget.CountCertificate(); err != nil {
		return err
	}
	o.acme.issue(o.world, name)
	return nil
}

// withoutFailure ends a back-off, as an edit or a request to renew does.
func withoutFailure(progress []byte) []byte {
	var state order.State
	_ = json.Unmarshal(progress, &state)
	state.Failure = nil
	return must(json.Marshal(state))
}
