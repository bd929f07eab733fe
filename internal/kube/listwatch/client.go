// Package listwatch lists and watches Kubernetes objects. Unlike client-go's
// informers it decodes each object alone, so that one which cannot be decoded
// affects no other, and it says when what it has reported is out of date.
package listwatch

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/client-go/rest"
)

// discoveryInterval is how often a missing kind is looked for.
const discoveryInterval = 4 * time.Second

// ErrNotServed says that a kind's CRD is not installed.
var ErrNotServed = errors.New("its CRD is not installed")

// API says where Kubernetes serves a kind, and how to decode it.
type API struct {
	// Groups are in order of preference.
	Groups []string
	// Version, if set, is the only version to read. Otherwise the server's preferred one is read.
	Version string
	// Resource is the plural name in the URL.
	Resource string
	// BuiltIn kinds are always served, at v1, and are read as protobuf.
	BuiltIn bool
	// Cluster kinds have no namespace.
	Cluster bool
	// Large kinds are listed in smaller pages.
	Large bool
	// New makes the value to decode into. If it is nil, only metadata is
	// fetched, and each object is a *metav1.PartialObjectMetadata.
	New func() metav1.Object
}

func (a API) newObject() metav1.Object {
	if a.New == nil {
		return &metav1.PartialObjectMetadata{}
	}
	return a.New()
}

// Client reads kinds at whichever version the cluster serves them.
type Client struct {
	rest      rest.Interface
	discovery *discovery
}

// NewClient does not call the cluster.
func NewClient(config *rest.Config) (*Client, error) {
	scheme := runtime.NewScheme()
	metav1.AddToGroupVersion(scheme, schema.GroupVersion{Version: "v1"})
	config = rest.CopyConfig(config)
	config.NegotiatedSerializer = serializer.NewCodecFactory(scheme).WithoutConversion()
	config.ContentType, config.WarningHandler = runtime.ContentTypeJSON, rest.NoWarnings{}
	api, err := rest.UnversionedRESTClientFor(config)
	if err != nil {
		return nil, fmt.Errorf("set up the cluster client: %w", err)
	}
	return &Client{rest: api, discovery: &discovery{rest: api}}, nil
}

// REST is the underlying client, which speaks JSON.
func (c *Client) REST() rest.Interface { return c.rest }

// Ping says why the API server does not answer, if it does not.
func (c *Client) Ping(ctx context.Context) error {
	_, err := c.discovery.get(ctx, "/apis")
	return err
}

// Path is the URL path of a group at a version.
func Path(gv schema.GroupVersion) string {
	if gv.Group == "" {
		return "/api/" + gv.Version
	}
	return "/apis/" + gv.String()
}

// discovery shares its answers among the informers that ask at about the same time.
type discovery struct {
	rest    rest.Interface
	answers sync.Map // path to *answer
}

type answer struct {
	mu   sync.Mutex
	at   time.Time
	err  error
	body []byte
	listing
}

// listing is either of discovery's documents.
type listing struct {
	Groups    []metav1.APIGroup    `json:"groups"`
	Resources []metav1.APIResource `json:"resources"`
}

// find returns the preferred version at which the kind is served.
func (d *discovery) find(ctx context.Context, api API) (schema.GroupVersion, error) {
	if api.BuiltIn {
		return schema.GroupVersion{Group: api.Groups[0], Version: "v1"}, nil
	}
	all, err := d.get(ctx, "/apis")
	if err != nil {
		return schema.GroupVersion{}, err
	}
	for _, name := range api.Groups {
		i := slices.IndexFunc(all.Groups, func(g metav1.APIGroup) bool { return g.Name == name })
		if i < 0 {
			continue
		}
		for _, version := range all.Groups[i].Versions {
			if api.Version != "" && version.Version != api.Version {
				continue
			}
			gv := schema.GroupVersion{Group: name, Version: version.Version}
			served, err := d.get(ctx, Path(gv))
			if err != nil && !apierrors.IsNotFound(err) {
				return gv, err
			}
			if slices.ContainsFunc(served.Resources, func(r metav1.APIResource) bool { return r.Name == api.Resource }) {
				return gv, nil
			}
		}
	}
	return schema.GroupVersion{}, ErrNotServed
}

func (d *discovery) get(ctx context.Context, path string) (listing, error) {
	stored, _ := d.answers.LoadOrStore(path, &answer{})
	a, _ := stored.(*answer)
	a.mu.Lock()
	defer a.mu.Unlock()
	if time.Since(a.at) < discoveryInterval/8 {
		return a.listing, a.err
	}
	// Others share the answer, so one caller's end must not spoil it.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), callTimeout/3)
	defer cancel()
	body, err := d.rest.Get().AbsPath(path).DoRaw(ctx)
	if err != nil {
		a.body, a.listing, err = nil, listing{}, fmt.Errorf("ask the API server for %s: %w", path, err)
	} else if a.err != nil || !bytes.Equal(body, a.body) {
		a.body, a.listing = body, listing{}
		err = json.Unmarshal(body, &a.listing)
	}
	a.at, a.err = time.Now(), err
	return a.listing, err
}
