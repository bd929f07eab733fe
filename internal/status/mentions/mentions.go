// Package mentions finds the Ingresses and routes that have a host in their spec. The engine
// knows only those that ask to be published, so the cluster is listed when someone wants to know.
package mentions

import (
	"context"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/internal/publish/source"
	"github.com/signpost-dev/signpost/internal/status/view"
)

// keepFor is how long a listing is used. It bounds the calls that an open page causes.
const keepFor = 10 * time.Second

var kinds = []claim.Kind{claim.Ingress, claim.HTTPRoute, claim.GRPCRoute, claim.TLSRoute}

// Finder lists one namespace, or all. It is safe for concurrent use.
type Finder struct {
	Client    client.Client
	Namespace string

	mu     sync.Mutex
	byHost map[record.Name][]view.Mention
}

// Find leaves out the kinds that are not installed or cannot be listed.
func (f *Finder) Find(ctx context.Context, host record.Name) []view.Mention {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.byHost == nil {
		f.byHost = map[record.Name][]view.Mention{}
		for _, kind := range kinds {
			f.list(ctx, source.APIOf(kind))
		}
		time.AfterFunc(keepFor, func() {
			f.mu.Lock()
			defer f.mu.Unlock()
			f.byHost = nil
		})
	}
	return slices.Concat(f.byHost[host], f.byHost[host.Parent().Child("*")])
}

func (f *Finder) list(ctx context.Context, api source.API) {
	mapping, err := f.Client.RESTMapper().RESTMapping(schema.GroupKind{Group: api.Groups[0], Kind: api.Name})
	for next, first := "", true; err == nil && (first || next != ""); first = false {
		var page unstructured.UnstructuredList
		page.SetGroupVersionKind(mapping.GroupVersionKind)
		err = f.Client.List(ctx, &page, client.InNamespace(f.Namespace), client.Limit(250), client.Continue(next))
		next = page.GetContinue()
		for _, o := range page.Items {
			if o.GetLabels()["acme.cert-manager.io/http01-solver"] == "true" {
				continue
			}
			m := view.Mention{Object: source.RefTo(api.Kind, &o), Resource: strings.ToLower(api.Name), Publish: o.GetAnnotations()[source.Prefix+"publish"]}
			for _, host := range hostsOf(o.Object) {
				f.byHost[host] = append(f.byHost[host], m)
			}
		}
	}
}

func hostsOf(object map[string]any) []record.Name {
	hosts, _, _ := unstructured.NestedStringSlice(object, "spec", "hostnames")
	for _, field := range []string{"rules", "tls"} {
		entries, _, _ := unstructured.NestedSlice(object, "spec", field)
		for _, entry := range entries {
			fields, _ := entry.(map[string]any)
			host, _, _ := unstructured.NestedString(fields, "host")
			more, _, _ := unstructured.NestedStringSlice(fields, "hosts")
			hosts = append(append(hosts, host), more...)
		}
	}
	slices.Sort(hosts)
	return view.Map(slices.Compact(hosts), record.ShownName)
}
