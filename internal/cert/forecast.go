package cert

import (
	"cmp"
	"context"
	"crypto"
	"errors"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/wait"
	"github.com/signpost-dev/signpost/internal/cert/acmeca"
	"github.com/signpost-dev/signpost/internal/cert/http01"
	"github.com/signpost-dev/signpost/internal/cert/issuer"
	"github.com/signpost-dev/signpost/internal/cert/order"
	"github.com/signpost-dev/signpost/internal/cert/request"
	"github.com/signpost-dev/signpost/internal/cert/shim"
	"github.com/signpost-dev/signpost/internal/cert/summary"
	"github.com/signpost-dev/signpost/internal/cert/work"
)

const (
	forecastInterval = time.Minute
	// forecastWorkers bounds the Certificates that are looked at at once.
	forecastWorkers = 16
)

// Forecast says what a run would do about each Certificate, and each that an annotation asks for.
// It is for a dry run. It writes nothing, and asks no CA, so it knows nothing of a CA's advice on renewal.
func (m *Manager) Forecast(ctx context.Context) ([]summary.Forecast, error) {
	if served, err := m.awaitCertificates(ctx); !served {
		return nil, err
	}
	ctx, stop := context.WithCancel(ctx)
	defer stop()
	t, err := m.readOnlyTerm(ctx)
	if err != nil {
		return nil, err
	}
	certificates := map[work.Key]*certmanager.Certificate{}
	for _, c := range m.certificates() {
		if c.DeletionTimestamp == nil {
			certificates[client.ObjectKeyFromObject(c)] = c.DeepCopy()
		}
	}
	if err := shim.Preview(ctx, shim.Config{Cluster: m.cluster, DefaultIssuer: m.options.DefaultIssuer}, certificates); err != nil {
		return nil, err
	}
	var all []*forecast
	for _, key := range slices.SortedFunc(maps.Keys(certificates), func(a, b work.Key) int { return cmp.Compare(a.String(), b.String()) }) {
		all = append(all, &forecast{pass: &pass{
			term: t, key: key, reader: t.needs.Begin(t.cluster, t.queue, key), certificate: certificates[key], notes: &notes{},
		}})
	}
	// As in a run, every Secret is read before any is judged, since peers tell each other of roots.
	forEach(all, func(f *forecast) { f.obstacle = f.read(ctx) })
	forEach(all, func(f *forecast) {
		if f.obstacle == nil {
			f.obstacle = f.judge(ctx)
		}
	})
	waitForIssuedCAs(all)
	results := make([]summary.Forecast, len(all))
	for i, f := range all {
		results[i] = f.result()
	}
	return results, ctx.Err()
}

// awaitCertificates waits for the cache. Without the CRD there are no Certificates, and that is no error.
func (m *Manager) awaitCertificates(ctx context.Context) (served bool, _ error) {
	probe := &metav1.PartialObjectMetadataList{}
	probe.SetGroupVersionKind(certmanager.GroupVersion.WithKind(certmanager.KindCertificate + "List"))
	if err := m.cluster.List(ctx, probe, client.InNamespace(m.cluster.Env.Namespace), client.Limit(1)); meta.IsNoMatchError(err) {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("cannot list certificates: %w", err)
	}
	select {
	case <-m.ready:
		return true, nil
	case <-ctx.Done():
		return false, ctx.Err()
	}
}

// readOnlyTerm has what a pass needs to decide, and no controllers.
func (m *Manager) readOnlyTerm(ctx context.Context) (_ *term, err error) {
	if !m.clusterNamespaceGiven {
		if m.options.ClusterNamespace, err = m.clusterNamespaceInUse(ctx); err != nil {
			return nil, err
		}
	}
	t := m.newTerm(ctx)
	t.queue = work.NewQueue(ctx, m.cluster.Log, func(context.Context, work.Key) (time.Time, error) { return time.Time{}, nil })
	config := t.issuerConfig()
	config.ReadOnly = true
	issuers := issuer.NewRegistry(ctx, config)
	for _, kind := range issuerKinds() {
		m.cache.Observe(ctx, kind, func(key work.Key, before, after client.Object) {
			if replaced(before, after) && m.cache.DecodeError(kind, key) == nil {
				issuers.Changed(key)
			}
		})
	}
	router := &http01.Router{Cluster: m.cluster, Resolver: m.resolver}
	if m.options.HTTP01Address != "" {
		// A dry run opens no port. This stands for the address that the pod will have, and is never dialled.
		router.Listening = netip.MustParseAddrPort("192.0.2.1:8089")
	}
	t.solvers = &order.Solvers{Engine: m.engine, HTTP: router, Issuers: issuers, Unprovable: func(*order.Requester, string, error) {}}
	t.requestService = request.New(ctx, t.requestConfig())
	return t, nil
}

func forEach(all []*forecast, do func(*forecast)) {
	var wg sync.WaitGroup
	slots := make(chan struct{}, forecastWorkers)
	for _, f := range all {
		slots <- struct{}{}
		wg.Go(func() {
			do(f)
			<-slots
		})
	}
	wg.Wait()
}

// forecast takes the steps of a pass that decide, and none of those that act.
type forecast struct {
	*pass
	obstacle error
}

func (f *forecast) read(ctx context.Context) (err error) {
	if err := f.cache.DecodeError(&certmanager.Certificate{}, f.key); err != nil {
		return fault.NeedsPerson(ReasonInvalidSpec, "it has a value that cannot be read: %.300v", err)
	}
	if err := f.readSpec(); err != nil {
		return err
	}
	if f.progress, err = order.Load(ctx, f.cluster, order.RequesterFor(f.certificate)); err != nil {
		return err
	}
	if f.secret, err = f.reader.Secret(ctx, f.key.Namespace, f.certificate.Spec.SecretName); err != nil {
		return err
	}
	if err := f.claimSecret(ctx); err != nil {
		return err
	}
	f.beginReview(ctx)
	return nil
}

// judge sets whyIssue if a certificate is to be issued, and returns what stands in the way.
func (f *forecast) judge(ctx context.Context) error {
	f.review.Judge(time.Now())
	if f.whyIssue = f.review.NotReady; f.whyIssue == nil {
		f.whyIssue = f.review.Due(f.review.RenewalTime(acmeca.Advice{}), time.Now())
	}
	if f.renewalWanted() {
		f.whyIssue = &askedByPerson
	}
	if f.whyIssue == nil {
		return f.cannotRenew(ctx)
	}
	if _, _, err := f.checkSecretIsReplaceable(ctx); err != nil {
		return err
	}
	from, err := f.signer(ctx)
	if err != nil {
		return err
	}
	// Check only asks whether there will be a key.
	return f.throughRequestIfAsked(from).Check(ctx, f.signingRequest(func() (crypto.Signer, error) { return nil, errors.ErrUnsupported }, nil))
}

// waitForIssuedCAs unblocks the Certificates whose issuer lacks only a CA that would itself be issued.
func waitForIssuedCAs(all []*forecast) {
	issuedCAs := map[work.Key]bool{}
	for again := true; again; {
		again = false
		for _, f := range all {
			if f.review == nil {
				continue
			}
			if fault.Of(f.obstacle, "").Reason == issuer.ReasonNotReady && issuedCAs[f.review.Issuer.CASecret] {
				f.obstacle = nil
			}
			secret := work.Key{Namespace: f.key.Namespace, Name: f.certificate.Spec.SecretName}
			if f.obstacle == nil && f.whyIssue != nil && f.certificate.Spec.IsCA && !issuedCAs[secret] {
				issuedCAs[secret], again = true, true
			}
		}
	}
}

func (f *forecast) result() summary.Forecast {
	r := summary.Forecast{Namespace: f.key.Namespace, Name: f.key.Name, Action: summary.Keep}
	switch {
	case f.obstacle != nil:
		r.Action, r.Reason, r.Cause = summary.Blocked, fault.Of(f.obstacle, "").Reason, f.obstacle.Error()
	case f.whyIssue != nil:
		message := f.whyIssue.Message
		r.Action, r.Reason, r.Cause = summary.Reissue, f.whyIssue.Reason, strings.ToLower(message[:1])+message[1:]
		if f.held == nil {
			r.Action = summary.Issue
		}
	}
	return r
}

// LogForecasts is the work of a dry run: it logs each Certificate's forecast, and again when that changes.
func (m *Manager) LogForecasts(ctx context.Context) error {
	logged := map[summary.Forecast]bool{}
	for ok := true; ok; ok = wait.Sleep(ctx, forecastInterval) {
		limited, cancel := context.WithTimeout(ctx, 5*time.Minute)
		forecasts, err := m.Forecast(limited)
		if cancel(); err != nil {
			if ctx.Err() == nil {
				m.cluster.Log.Warn("cannot tell what would happen to the certificates", "error", err)
			}
			continue
		}
		current := map[summary.Forecast]bool{}
		for _, f := range forecasts {
			if current[f] = true; !logged[f] {
				m.cluster.Log.Info("dry run: the certificate would be "+f.Outcome(), "certificate", f.Namespace+"/"+f.Name)
			}
		}
		logged = current
	}
	return nil
}
