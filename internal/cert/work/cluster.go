package work

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	authenticationv1 "k8s.io/api/authentication/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	certificatesv1 "k8s.io/api/certificates/v1"
	coordinationv1 "k8s.io/api/coordination/v1"
	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/cert/tlssecret"
	"github.com/signpost-dev/signpost/internal/kube"
	"github.com/signpost-dev/signpost/internal/kube/cache"
	"github.com/signpost-dev/signpost/internal/kube/listwatch"
)

const (
	callTimeout = time.Minute
	maxCalls    = 32
)

// Cluster is the API server. Its Client reads live, so a pass always sees its own earlier writes.
type Cluster struct {
	client.Client
	Env *kube.Env
	Log *slog.Logger

	unread unreadKinds
}

// Connect makes the clients. It does no I/O.
func Connect(env *kube.Env) (*Cluster, error) {
	scheme := runtime.NewScheme()
	if err := errors.Join(corev1.AddToScheme(scheme), coordinationv1.AddToScheme(scheme), discoveryv1.AddToScheme(scheme), networkingv1.AddToScheme(scheme),
		authenticationv1.AddToScheme(scheme), authorizationv1.AddToScheme(scheme), certificatesv1.AddToScheme(scheme),
		gatewayv1.Install(scheme), certmanager.AddToScheme(scheme)); err != nil {
		return nil, err
	}
	live, err := client.New(env.Config, client.Options{
		Scheme: scheme, Mapper: env.Client.RESTMapper(), FieldOwner: tlssecret.FieldManager,
		HTTPClient: &http.Client{Timeout: callTimeout, Transport: countedCalls{Limit(env.HTTPClient.Transport, maxCalls)}},
	})
	if err != nil {
		return nil, fmt.Errorf("set up the client for certificates: %w", err)
	}
	return &Cluster{Client: live, Env: env, Log: env.Log.With("part", "certificates")}, nil
}

// Find is Get for an object that may not exist.
func (c *Cluster) Find(ctx context.Context, key Key, into client.Object) (found bool, err error) {
	err = c.Get(ctx, key, into)
	return err == nil, client.IgnoreNotFound(err)
}

// Ref is an object of cert-manager.io, for events.
func Ref(kind string, o client.Object) kube.Ref {
	return kube.RefTo(certmanager.GroupVersion.WithKind(kind), o)
}

// OwnedBy makes an object go when its Certificate does.
func OwnedBy(c *certmanager.Certificate) metav1.OwnerReference {
	return metav1.OwnerReference{APIVersion: certmanager.GroupVersion.String(), Kind: certmanager.KindCertificate, Name: c.Name, UID: c.UID}
}

// API describes a resource of cert-manager.io for a watch.
func API(resource string, newObject func() metav1.Object) listwatch.API {
	return listwatch.API{Groups: []string{certmanager.Group}, Version: certmanager.GroupVersion.Version, Resource: resource, Large: true, New: newObject}
}

// Namespaces describes that kind for a cache that needs only their names and labels.
func Namespaces() cache.Kind {
	return cache.Kind{
		API:  listwatch.API{Groups: []string{""}, Resource: "namespaces", BuiltIn: true, Cluster: true, New: func() metav1.Object { return &corev1.Namespace{} }},
		Trim: func(o client.Object) { o.SetAnnotations(nil) },
	}
}
