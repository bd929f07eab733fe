package kube

import (
	"context"
	"encoding/json"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/signpost-dev/signpost/internal/base/wait"
)

// discoveryInterval is how often a missing kind is looked for. Discovery needs
// no rights, where watching CRDs would.
const discoveryInterval = 3 * time.Second

// servedKinds asks discovery on behalf of all who wait, so that waiting costs
// one small request an interval however many groups are missing.
type servedKinds struct {
	api rest.Interface
	log *slog.Logger

	mu     sync.Mutex
	read   time.Time
	groups metav1.APIGroupList
}

func newServedKinds(api rest.Interface, log *slog.Logger) *servedKinds {
	return &servedKinds{api: api, log: log}
}

// Served says whether the cluster serves the kind now.
func (e *Env) Served(ctx context.Context, gvk schema.GroupVersionKind) (bool, error) {
	path := "/apis/" + gvk.GroupVersion().String()
	if gvk.Group == "" {
		path = "/api/" + gvk.Version
	}
	var list metav1.APIResourceList
	if err := e.served.get(ctx, path, &list); apierrors.IsNotFound(err) {
		return false, nil
	} else if err != nil {
		return false, fmt.Errorf("ask the API server for %s: %w", gvk.GroupVersion(), err)
	}
	return slices.ContainsFunc(list.APIResources, func(r metav1.APIResource) bool {
		return r.Kind == gvk.Kind && !strings.Contains(r.Name, "/")
	}), nil
}

// WaitForKind returns nil once the cluster serves the kind, as it does when a
// CRD is installed. Its only error is that of ctx.
func (e *Env) WaitForKind(ctx context.Context, gvk schema.GroupVersionKind) error {
	for first := true; ; first = false {
		if first || e.served.mayServe(ctx, gvk.GroupVersion()) {
			ok, err := e.Served(ctx, gvk)
			if ok {
				return nil
			}
			if first {
				e.Log.Debug("waiting until the cluster serves a kind", "kind", gvk.Kind, "apiVersion", gvk.GroupVersion().String(), "error", err)
			}
		}
		if !wait.Sleep(ctx, discoveryInterval) {
			return ctx.Err()
		}
	}
}

// mayServe is false if a recent list of API groups lacks gv.
func (s *servedKinds) mayServe(ctx context.Context, gv schema.GroupVersion) bool {
	if gv.Group == "" {
		return true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if time.Since(s.read) > discoveryInterval*2/3 {
		s.read, s.groups = time.Now(), metav1.APIGroupList{}
		if err := s.get(ctx, "/apis", &s.groups); err != nil {
			s.log.Debug("cannot list API groups", "error", err)
		}
	}
	return slices.ContainsFunc(s.groups.Groups, func(g metav1.APIGroup) bool {
		return g.Name == gv.Group && slices.ContainsFunc(g.Versions, func(v metav1.GroupVersionForDiscovery) bool { return v.Version == gv.Version })
	})
}

func (s *servedKinds) get(ctx context.Context, path string, into any) error {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	body, err := s.api.Get().AbsPath(path).SetHeader("Accept", "application/json").Do(ctx).Raw()
	if err != nil {
		return err
	}
	return json.Unmarshal(body, into)
}
