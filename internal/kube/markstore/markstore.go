// Package markstore keeps, in one ConfigMap, the ownership marks of providers that cannot hold any.
package markstore

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/dns/provider"
)

// Name is the ConfigMap's, in signpost's own namespace.
const Name = "signpost-marks"

// maxBytes leaves room under the API server's limit of 1 MiB.
const maxBytes = 1_000_000

// Store is a provider.Store. Nothing is read or created until it is used.
type Store struct {
	Client    client.Client
	Namespace string
}

// get returns a ConfigMap without a resource version if there is none yet.
func (s Store) get(ctx context.Context) (*corev1.ConfigMap, error) {
	found := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Namespace: s.Namespace, Name: Name}}
	return found, s.explain(client.IgnoreNotFound(s.Client.Get(ctx, client.ObjectKeyFromObject(found), found)))
}

func (s Store) explain(err error) error {
	switch {
	case apierrors.IsConflict(err) || apierrors.IsAlreadyExists(err):
		return provider.ErrStale
	case apierrors.IsForbidden(err):
		return fault.NeedsPerson(provider.ReasonAccessDenied, "signpost needs the rights to get, create and update the ConfigMap %s/%s: %w", s.Namespace, Name, err)
	}
	return err
}

// Load implements provider.Store.
func (s Store) Load(ctx context.Context, key string) (string, error) {
	found, err := s.get(ctx)
	return found.Data[key], err
}

// Swap implements provider.Store.
func (s Store) Swap(ctx context.Context, key, old, text string) error {
	found, err := s.get(ctx)
	if err != nil {
		return err
	}
	if found.Data[key] != old {
		return provider.ErrStale
	}
	if found.Data == nil {
		found.Data = map[string]string{}
	}
	if found.Data[key] = text; len(text) > len(old) && found.Size() > maxBytes {
		return provider.Refused("the ConfigMap %s/%s is full, at about 6,000 names; publish fewer, or use the builtin provider", s.Namespace, Name)
	}
	if found.ResourceVersion == "" {
		return s.explain(s.Client.Create(ctx, found))
	}
	return s.explain(s.Client.Update(ctx, found))
}
