package hook

import (
	"errors"
	"fmt"
	"net/http"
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
	"github.com/signpost-dev/signpost/internal/kube/listwatch"
)

const discoveryTimeout = 10 * time.Second

// resource is a kind as the API server serves it.
type resource struct {
	gvr        schema.GroupVersionResource
	kind       string
	namespaced bool
	// listOnly kinds, such as PodMetrics, cannot be watched.
	listOnly bool
}

// cluster is a client for objects of any kind.
type cluster struct {
	dynamic   dynamic.Interface
	discovery discovery.DiscoveryInterface
	watches   *listwatch.Client

	mu       sync.Mutex
	resolved map[metav1.TypeMeta]resource
}

func connect(config *rest.Config) (*cluster, error) {
	bounded := rest.CopyConfig(config)
	bounded.Timeout = discoveryTimeout
	objects, err1 := dynamic.NewForConfig(config)
	kinds, err2 := discovery.NewDiscoveryClientForConfig(bounded)
	jsonOnly := rest.CopyConfig(config)
	jsonOnly.Wrap(func(next http.RoundTripper) http.RoundTripper { return acceptJSON{next} })
	watches, err3 := listwatch.NewClient(jsonOnly)
	if err := errors.Join(err1, err2, err3); err != nil {
		return nil, fmt.Errorf("set up the cluster client: %w", err)
	}
	return &cluster{dynamic: objects, discovery: kinds, watches: watches, resolved: map[metav1.TypeMeta]resource{}}, nil
}

// acceptJSON asks for JSON where listwatch would ask for protobuf. Hooks get every field of
// an object, including those that this build's Go types do not have.
type acceptJSON struct{ next http.RoundTripper }

func (a acceptJSON) RoundTrip(r *http.Request) (*http.Response, error) {
	r = r.Clone(r.Context())
	r.Header.Set("Accept", "application/json")
	return a.next.RoundTrip(r)
}

// resolve takes a kind, plural or short name in any case. Without apiVersion it
// picks the preferred one. If the kind does not exist, the error is of kind fault.Person.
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
				c.resolved[key] = resource{gv.WithResource(r.Name), r.Kind, r.Namespaced, !slices.Contains(r.Verbs, "watch")}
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
