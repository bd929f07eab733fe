// Package request serves CertificateRequests and Kubernetes CertificateSigningRequests: it approves
// and signs those that others make, and makes them for the Certificates that go through one.
package request

import (
	"cmp"
	"context"
	"sync"

	certificatesv1 "k8s.io/api/certificates/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/cert/order"
	"github.com/signpost-dev/signpost/internal/cert/work"
	"github.com/signpost-dev/signpost/internal/kube"
	"github.com/signpost-dev/signpost/internal/kube/listwatch"
)

// Config is what a Service works with.
type Config struct {
	Cluster *work.Cluster
	// Cache holds the Certificates and the Secrets of orders.
	Cache   client.Reader
	Needs   *work.Needs
	Solvers *order.Solvers
	// ClusterNamespace holds the Secrets of ClusterIssuers.
	ClusterNamespace string
	// Approve says to approve each CertificateRequest whose signer RBAC lets signpost approve for.
	Approve bool
	// TakeSlot waits until an order of the namespace may start.
	TakeSlot func(ctx context.Context, namespace string) (release func())
}

// Service works for one term of leadership. It keeps no request in memory, and reads none that is finished.
type Service struct {
	Config
	requests, signingRequests *work.Queue
	// open has the kube.Ref, without UID, of each request that was unfinished when last seen.
	open sync.Map
}

// New makes a Service that works until ctx ends. Call Run too.
func New(ctx context.Context, c Config) *Service {
	s := &Service{Config: c}
	s.requests = work.NewQueue(ctx, c.Cluster.Log.With("kind", certmanager.KindCertificateRequest), s.requestPass)
	s.signingRequests = work.NewQueue(ctx, c.Cluster.Log.With("kind", kindSigningRequest), s.signingRequestPass)
	return s
}

// Run returns once ctx has ended and all work has stopped.
func (s *Service) Run(ctx context.Context) {
	var wg sync.WaitGroup
	defer wg.Wait()
	wg.Go(s.requests.Wait)
	wg.Go(s.signingRequests.Wait)
	namespace := s.Cluster.Env.Namespace
	wg.Go(func() {
		api := work.API("certificaterequests", func() metav1.Object { return &certmanager.CertificateRequest{} })
		s.Cluster.Follow(ctx, api, namespace, func(o metav1.Object, deleted bool) {
			r, _ := o.(*certmanager.CertificateRequest)
			s.Needs.Changed(certmanager.KindCertificateRequest, client.ObjectKeyFromObject(r))
			s.changed(certmanager.KindCertificateRequest, client.ObjectKeyFromObject(r), !deleted && !finished(r))
		})
	})
	if namespace != "" {
		return // CertificateSigningRequests belong to no namespace.
	}
	wg.Go(func() {
		api := listwatch.API{
			Groups: []string{certificatesv1.GroupName}, Resource: "certificatesigningrequests", BuiltIn: true, Cluster: true, Large: true,
			New: func() metav1.Object { return &certificatesv1.CertificateSigningRequest{} },
		}
		s.Cluster.Follow(ctx, api, "", func(o metav1.Object, deleted bool) {
			r, _ := o.(*certificatesv1.CertificateSigningRequest)
			s.changed(kindSigningRequest, client.ObjectKeyFromObject(r), !deleted && awaitsSigning(r))
		})
	})
}

func (s *Service) queueOf(kind string) *work.Queue {
	if kind == kindSigningRequest {
		return s.signingRequests
	}
	return s.requests
}

func refTo(kind string, key work.Key) kube.Ref {
	return kube.Ref{Kind: kind, Namespace: key.Namespace, Name: key.Name}
}

func (s *Service) changed(kind string, key work.Key, open bool) {
	if open {
		s.open.Store(refTo(kind, key), nil)
		s.queueOf(kind).Wake(key)
	} else if _, wasOpen := s.open.LoadAndDelete(refTo(kind, key)); wasOpen {
		s.queueOf(kind).Interrupt(key)
	}
}

// requesterOf is the request that an order's Secret is for.
func requesterOf(orderSecret client.Object) (kind string, key work.Key) {
	kind, key.Name = order.RequesterOf(orderSecret)
	if kind != kindSigningRequest {
		key.Namespace = orderSecret.GetNamespace()
	}
	return kind, key
}

// OrderSecretChanged wakes the request, which may be gone, of an order Secret that has appeared or is being deleted.
func (s *Service) OrderSecretChanged(orderSecret client.Object) {
	switch kind, key := requesterOf(orderSecret); {
	case key.Name == "":
	case kind == certmanager.KindCertificateRequest, kind == kindSigningRequest && s.Cluster.Env.Namespace == "":
		s.queueOf(kind).Wake(key)
	}
}

// closeOrders closes the orders of all requests of this name, apart from the one whose Secret is called except.
func (s *Service) closeOrders(ctx context.Context, reader work.Reader, kind string, key work.Key, except string) (err error) {
	var orderSecrets corev1.SecretList
	if err := s.Cache.List(ctx, &orderSecrets, client.InNamespace(key.Namespace), client.UnsafeDisableDeepCopy); err != nil {
		return err
	}
	for i := range orderSecrets.Items {
		secret := &orderSecrets.Items[i]
		if ofKind, ofKey := requesterOf(secret); ofKind != kind || ofKey != key || secret.Name == except && secret.DeletionTimestamp == nil {
			continue
		}
		progress, failure := order.LoadSecret(ctx, s.Cluster, client.ObjectKeyFromObject(secret))
		if failure == nil {
			failure = s.Solvers.Close(ctx, progress, reader)
		}
		err = cmp.Or(err, failure)
	}
	return err
}

// IssuerOf reads, for a standby, the issuer and the metadata of the request that an order's Secret is for.
func IssuerOf(ctx context.Context, cluster *work.Cluster, orderSecret client.Object) (certmanager.IssuerRef, metav1.ObjectMeta, error) {
	kind, key := requesterOf(orderSecret)
	if kind == kindSigningRequest {
		var r certificatesv1.CertificateSigningRequest
		err := cluster.Get(ctx, key, &r)
		ref, _, _ := parseSignerName(r.Spec.SignerName)
		return ref, r.ObjectMeta, err
	}
	var r certmanager.CertificateRequest
	err := cluster.Get(ctx, key, &r)
	return r.Spec.IssuerRef, r.ObjectMeta, err
}
