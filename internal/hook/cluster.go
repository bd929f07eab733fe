package hook

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/rest"

	"github.com/signpost-dev/signpost/internal/base/fault"
)

const (
	discoveryTimeout = 10 * time.Second
	listTimeout      = 2 * time.Minute
)

// resource is a kind as the API server serves it.
type resource struct {
	gvr        schema.GroupVersionResource
	namespaced bool
}

// cluster reaches any kind by the names that people use for it.
type cluster struct {
	dynamic   dynamic.Interface
	discovery discovery.DiscoveryInterface

	mu       sync.Mutex
	resolved map[metav1.TypeMeta]resource
}

func connect(config *rest.Config) (*cluster, error) {
	bounded := rest.CopyConfig(config)
	bounded.Timeout = discoveryTimeout
	objects, err1 := dynamic.NewForConfig(config)
	kinds, err2 := discovery.NewDiscoveryClientForConfig(bounded)
	if err := errors.Join(err1, err2); err != nil {
		return nil, fmt.Errorf("set up the cluster client: %w", err)
	}
	return &cluster{dynamic: objects, discovery: kinds, resolved: map[metav1.TypeMeta]resource{}}, nil
}

// resolve takes a kind, plural or short name in any case. Without apiVersion it
// picks the preferred one. A kind that does not exist is a fault for a person.
func (c *cluster) resolve(apiVersion, kind string) (resource, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	key := metav1.TypeMeta{APIVersion: apiVersion, Kind: strings.ToLower(kind)}
	if r, ok := c.resolved[key]; ok {
		return r, nil
	}
	if _, err := schema.ParseGroupVersion(apiVersion); err != nil {
		return resource{}, fault.NeedsPerson("", "apiVersion: %w", err)
	}
	lists, err := c.list(apiVersion)
	for _, list := range lists {
		for _, r := range list.APIResources {
			if !strings.Contains(r.Name, "/") && slices.Contains(append(r.ShortNames, strings.ToLower(r.Kind), r.Name, r.SingularName), key.Kind) {
				gv := schema.FromAPIVersionAndKind(list.GroupVersion, r.Kind).GroupVersion()
				c.resolved[key] = resource{gv.WithResource(r.Name), r.Namespaced}
				return c.resolved[key], nil
			}
		}
	}
	// One aggregated API that is down, as many clusters have, must not hide a misspelt kind.
	if err != nil && !apierrors.IsNotFound(err) && !discovery.IsGroupDiscoveryFailedError(err) {
		return resource{}, fmt.Errorf("ask the API server for kind %q: %w", kind, err)
	}
	return resource{}, fault.NeedsPerson("", "the cluster serves no kind %q; install its CRD, or see kubectl api-resources", strings.TrimSpace(apiVersion+" "+kind))
}

func (c *cluster) list(apiVersion string) ([]*metav1.APIResourceList, error) {
	if apiVersion == "" {
		return c.discovery.ServerPreferredResources()
	}
	list, err := c.discovery.ServerResourcesForGroupVersion(apiVersion)
	if err != nil {
		return nil, err
	}
	return []*metav1.APIResourceList{list}, nil
}
