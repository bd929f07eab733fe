package cert

import (
	"cmp"
	"context"
	"crypto"
	"errors"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/cert/acmeca"
	"github.com/signpost-dev/signpost/internal/cert/dns01"
	"github.com/signpost-dev/signpost/internal/cert/issuer"
	"github.com/signpost-dev/signpost/internal/cert/order"
	"github.com/signpost-dev/signpost/internal/cert/pki"
	"github.com/signpost-dev/signpost/internal/cert/request"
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
	var byDNS []order.Challenge
	for _, c := range order.StateOf(&secret).Challenges {
		if c.IsDNS() {
			byDNS = append(byDNS, c)
		} else {
			answers[c.Token()] = c.Value
		}
		// The issuer may not be in the cache yet, and a leader may become a standby.
		again = time.Now().Add(answerTimeout)
	}
	m.responder.Set(key.String(), answers)

	wanted, err := m.recordsOf(ctx, &secret, byDNS)
	if err != nil {
		return again, err
	}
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

// recordsOf gives those DNS-01 challenges of an order's Secret that the leader could have written, since a tenant can write the Secret.
func (m *challengeAnswerer) recordsOf(ctx context.Context, orderSecret *corev1.Secret, listed []order.Challenge) (records []engine.Challenge, err error) {
	if len(listed) == 0 {
		return nil, nil
	}
	r, found := m.requesterOf(ctx, orderSecret)
	if !found {
		return nil, nil
	}
	readAccount := sync.OnceValues(func() (account, error) { return m.accountFor(ctx, r) })
	for _, c := range listed {
		record, ok := m.recordOf(ctx, r, c)
		if !ok {
			continue
		}
		if r.issuer.Kind == certmanager.KindClusterIssuer && !m.cluster.Env.Leading() && m.engine.Reaches(ctx, record) {
			a, err := readAccount()
			if err != nil {
				return nil, err
			}
			// Any other value may be for the tenant's own account, so it needs the rules that the tenant's own Issuer would.
			record.NeedsRule = a.key == nil || !acmeca.IsTXTValueOf(a.key, c.DNSToken, c.Value)
			record.Renews = slices.Contains(a.renewable, c.Domain)
		}
		records = append(records, record)
	}
	return records, nil
}

// recordOf refuses a challenge unless its solver uses signpost's own providers, and its record's name is the one that proves its domain.
func (m *challengeAnswerer) recordOf(ctx context.Context, r requester, c order.Challenge) (record engine.Challenge, ok bool) {
	solvers := issuer.SolversOf(r.acme)
	i := issuer.Choose(solvers, c.Domain, r.labels, issuer.Offer{DNS: true})
	if i < 0 || !dns01.UsesProviders(solvers[i].DNS01) {
		return record, false
	}
	// Until the value is known to be that of a ClusterIssuer's account, it counts as a tenant's.
	solver, err := dns01.New(solvers[i].DNS01, dns01.Scope{Tenant: true, Resolver: m.resolver})
	if err != nil || !solver.Proves(ctx, c.Record, c.Domain) {
		return record, false
	}
	record, err = solver.Challenge(ctx, c.TXT(r.namespace))
	return record, err == nil
}

// requester is the Certificate or request that an order's Secret is for.
type requester struct {
	namespace string
	labels    map[string]string
	// certificate is empty for a request that no Certificate made.
	certificate work.Key
	issuer      certmanager.IssuerRef
	acme        *certmanager.ACME
}

// requesterOf finds nothing if the requester or its issuer cannot be read, or if the issuer does not use ACME.
func (m *challengeAnswerer) requesterOf(ctx context.Context, orderSecret *corev1.Secret) (r requester, found bool) {
	var err error
	r.namespace = orderSecret.Namespace
	if kind, _ := order.RequesterOf(orderSecret); kind == certmanager.KindCertificate {
		var c certmanager.Certificate
		r.certificate = order.CertificateOf(orderSecret)
		err = m.cache.Get(ctx, r.certificate, &c)
		r.issuer, r.labels = c.Spec.IssuerRef, c.Labels
	} else {
		var meta metav1.ObjectMeta
		r.issuer, meta, err = request.IssuerOf(ctx, m.cluster, orderSecret)
		r.certificate, r.labels = request.CertificateOf(&meta), meta.Labels
	}
	if err != nil {
		return r, false
	}
	spec, err := issuer.SpecOf(ctx, m.cache, issuer.KeyOf(r.issuer, r.namespace))
	r.acme = spec.ACME
	return r, err == nil && r.acme != nil
}

// account is a ClusterIssuer's account, as one requester may use it.
type account struct {
	// key is nil if the issuer has no usable one.
	key crypto.Signer
	// renewable are the names that the requester may renew whatever the allow rules say.
	renewable []string
}

func (m *challengeAnswerer) accountFor(ctx context.Context, r requester) (a account, err error) {
	namespace, err := m.clusterNamespace(ctx)
	if err != nil {
		return a, err
	}
	var secret corev1.Secret
	ref := r.acme.PrivateKeySecretRef
	if found, err := m.cluster.Find(ctx, work.Key{Namespace: namespace, Name: ref.Name}, &secret); !found {
		return a, err
	}
	a.key, _ = pki.ParseKey(secret.Data[cmp.Or(ref.Key, corev1.TLSPrivateKeyKey)]) // The leader reports a bad key.
	pair, err := request.PairInUse(ctx, m.cache, m.cluster, r.certificate, r.issuer)
	a.renewable = order.RenewableNames(pair, r.acme, nil)
	return a, err
}
