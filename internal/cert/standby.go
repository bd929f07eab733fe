package cert

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/cert/dns01"
	"github.com/signpost-dev/signpost/internal/cert/issuer"
	"github.com/signpost-dev/signpost/internal/cert/order"
	"github.com/signpost-dev/signpost/internal/cert/pki"
	"github.com/signpost-dev/signpost/internal/cert/request"
	"github.com/signpost-dev/signpost/internal/cert/tlssecret"
	"github.com/signpost-dev/signpost/internal/cert/work"
	"github.com/signpost-dev/signpost/internal/dns/engine"
)

const answerTimeout = 5 * time.Second

// challengeAnswerer makes this replica answer the challenges that the orders' Secrets list. On a
// standby the engine writes only to zones that this process serves itself.
type challengeAnswerer struct {
	*Manager
	// shown holds, by the key of each order's Secret, the []engine.Challenge that this process serves for it.
	shown sync.Map
}

func (m *Manager) answerChallenges(ctx context.Context) {
	queue := work.NewQueue(ctx, m.cluster.Log, (&challengeAnswerer{Manager: m}).pass)
	m.cache.Observe(ctx, &corev1.Secret{}, func(key work.Key, _, _ client.Object) { queue.Wake(key) })
	queue.Wait()
}

func (m *challengeAnswerer) pass(ctx context.Context, key work.Key) (again time.Time, err error) {
	ctx, cancel := context.WithTimeout(ctx, answerTimeout)
	defer cancel()
	var secret corev1.Secret
	if err := m.cache.Get(ctx, key, &secret); client.IgnoreNotFound(err) != nil {
		return again, err
	}
	answers := map[string]string{}
	var wanted []engine.Challenge
	for _, c := range order.StateOf(&secret).Challenges {
		if !c.IsDNS() {
			answers[c.Token()] = c.Value
		} else if challenge, ok := m.verifiedChallenge(ctx, &secret, c); ok {
			wanted = append(wanted, challenge)
		}
		// The issuer may not be in the cache yet, and a leader may become a standby.
		again = time.Now().Add(answerTimeout)
	}
	m.responder.Set(key.String(), answers)

	if m.cluster.Env.Leading() {
		// A leader's orders write and remove the records. It only notes them, in case it stops leading.
		m.setShown(key, wanted)
		return again, nil
	}
	return again, m.show(ctx, key, wanted)
}

// setShown records the challenges of one order's Secret, and returns its earlier ones.
func (m *challengeAnswerer) setShown(key work.Key, challenges []engine.Challenge) (earlier []engine.Challenge) {
	stored, _ := m.shown.Swap(key, challenges)
	if len(challenges) == 0 {
		m.shown.Delete(key)
	}
	earlier, _ = stored.([]engine.Challenge)
	return earlier
}

// show writes the challenges that an order's Secret lists, and removes those that it no longer does.
func (m *challengeAnswerer) show(ctx context.Context, key work.Key, wanted []engine.Challenge) (err error) {
	earlier := m.setShown(key, wanted)
	for _, challenge := range wanted {
		if _, err := m.engine.Present(ctx, challenge); err != nil {
			m.cluster.Log.Debug("cannot answer a challenge while standing by", "name", challenge.Name, "error", err)
		}
	}
	var left []engine.Challenge
	for _, challenge := range earlier {
		if m.isShown(challenge) {
			continue
		}
		if failure := m.engine.CleanUp(ctx, challenge); failure != nil {
			left, err = append(left, challenge), errors.Join(err, failure)
		}
	}
	m.setShown(key, slices.Concat(wanted, left))
	return err
}

// isShown reports whether any order's Secret lists the record. So a tenant cannot
// remove another's record by copying it into a Secret and deleting that.
func (m *challengeAnswerer) isShown(c engine.Challenge) (found bool) {
	m.shown.Range(func(_, shown any) bool {
		challenges, _ := shown.([]engine.Challenge)
		found = slices.ContainsFunc(challenges, func(o engine.Challenge) bool { return o.Name == c.Name && o.Value == c.Value })
		return !found
	})
	return found
}

// verifiedChallenge returns a challenge only if the leader would have written the same
// name under the same rules, because a tenant can write an order's Secret.
func (m *challengeAnswerer) verifiedChallenge(ctx context.Context, orderSecret *corev1.Secret, c order.Challenge) (challenge engine.Challenge, ok bool) {
	ref, requester, err := m.issuerOf(ctx, orderSecret)
	if err != nil {
		return challenge, false
	}
	issuerKey := issuer.KeyOf(ref, orderSecret.Namespace)
	spec, err := issuer.SpecOf(ctx, m.cache, issuerKey)
	if err != nil || spec.ACME == nil {
		return challenge, false
	}
	solvers := issuer.SolversOf(spec.ACME)
	i := issuer.Choose(solvers, c.Domain, requester.Labels, issuer.Offer{DNS: true})
	if i < 0 || !dns01.UsesProviders(solvers[i].DNS01) {
		return challenge, false
	}
	solver, err := dns01.New(solvers[i].DNS01, dns01.Scope{Tenant: issuerKey.Namespace != "", Resolver: m.resolver})
	if err != nil || !solver.Proves(ctx, c.Record, c.Domain) {
		return challenge, false
	}
	if ref.Kind == certmanager.KindClusterIssuer && !m.cluster.Env.Leading() {
		solver = solver.Renewing(order.RenewableNames(m.pairInUse(ctx, requester), spec.ACME, nil))
	}
	challenge, err = solver.Challenge(ctx, c.TXT(orderSecret.Namespace))
	return challenge, err == nil
}

// issuerOf gives the issuer and the metadata of the Certificate or request that an order's Secret is for.
func (m *challengeAnswerer) issuerOf(ctx context.Context, orderSecret *corev1.Secret) (certmanager.IssuerRef, metav1.ObjectMeta, error) {
	if kind, _ := order.RequesterOf(orderSecret); kind != certmanager.KindCertificate {
		return request.IssuerOf(ctx, m.cluster, orderSecret)
	}
	var c certmanager.Certificate
	err := m.cache.Get(ctx, order.CertificateOf(orderSecret), &c)
	return c.Spec.IssuerRef, c.ObjectMeta, err
}

// pairInUse is in the Secret of a Certificate, or of the Certificate that a request was made for. It is nil if that cannot be read.
func (m *challengeAnswerer) pairInUse(ctx context.Context, requester metav1.ObjectMeta) *pki.Pair {
	var c certmanager.Certificate
	var secret corev1.Secret
	key := work.Key{Namespace: requester.Namespace, Name: cmp.Or(requester.Annotations[certmanager.AnnotationCertificateName], requester.Name)}
	if m.cache.Get(ctx, key, &c) != nil || m.cluster.Get(ctx, work.Key{Namespace: c.Namespace, Name: c.Spec.SecretName}, &secret) != nil {
		return nil
	}
	held, err := tlssecret.Read(&secret)
	if err != nil {
		return nil
	}
	return held.Pair
}
