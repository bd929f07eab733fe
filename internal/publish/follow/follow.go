// Package follow keeps the targets of a DNSEndpoint on the hosts of the ready
// pods that a selector matches, for whoever publishes that DNSEndpoint.
package follow

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/signpost-dev/signpost/internal/api/dnsendpoint"
	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/internal/kube"
	"github.com/signpost-dev/signpost/internal/kube/listwatch"
	"github.com/signpost-dev/signpost/internal/publish/source"
)

const callTimeout = 10 * time.Second

// Config names the DNSEndpoint and selects the pods. Both are in Namespace.
type Config struct {
	Namespace, DNSEndpoint string
	Selector               labels.Selector
}

type follower struct {
	Config
	env  *kube.Env
	api  dynamic.ResourceInterface
	wake chan struct{}
	// fatal takes an error that retrying cannot fix.
	fatal chan error

	mu          sync.Mutex
	pods, nodes objectsOfKind[*source.Related]
	endpoints   objectsOfKind[*dnsendpoint.DNSEndpoint]
	// started says that one pass has succeeded. After that, errors are retried.
	started bool
}

// Add makes env follow the pods when it runs. Run then fails if the DNSEndpoint
// is missing or unsuitable at the start, or if rights are lacking.
func Add(env *kube.Env, c Config) error {
	writer, err := dynamic.NewForConfig(env.Config)
	if err != nil {
		return err
	}
	f := &follower{Config: c, env: env, api: writer.Resource(dnsendpoint.Resource).Namespace(c.Namespace), wake: make(chan struct{}, 1), fatal: make(chan error, 1)}
	reader := source.NewReader(source.Options{})
	pods, nodes := informer(f, claim.Pod, &f.pods, reader.Relate), informer(f, claim.Node, &f.nodes, reader.Relate)
	endpoints := informer(f, claim.DNSEndpoint, &f.endpoints, func(o metav1.Object) *dnsendpoint.DNSEndpoint {
		e, _ := o.(*dnsendpoint.DNSEndpoint)
		return e
	})
	pods.Labels, endpoints.Fields = c.Selector.String(), "metadata.name="+c.DNSEndpoint
	for _, in := range []listwatch.Informer{pods, nodes, endpoints} {
		env.Go(func(ctx context.Context) error {
			ctx, stop := context.WithCancel(ctx)
			defer stop()
			if failed := in.Failed; in.API.Resource == nodes.API.Resource {
				in.Failed = func(err error) {
					if failed(err); apierrors.IsForbidden(err) {
						env.Log.Info("may not read nodes, so a pod counts for as long as it is ready itself")
						stop()
					}
				}
			}
			env.ListWatch.Inform(ctx, in)
			return nil
		})
	}
	env.Go(func(ctx context.Context) error {
		select {
		case err := <-f.fatal:
			return err
		case <-ctx.Done():
			return nil
		}
	})
	env.AddReadyCheck("follow", func() error {
		_, _, err := f.desired()
		return err
	})
	env.WhileLeading(f.run)
	return nil
}

// objectsOfKind has the objects of one kind by name.
type objectsOfKind[T any] struct {
	objects map[string]T
	current bool
	err     error
}

func informer[T any](f *follower, kind claim.Kind, m *objectsOfKind[T], keep func(metav1.Object) T) listwatch.Informer {
	change := func(do func()) {
		f.mu.Lock()
		defer f.mu.Unlock()
		do()
		select {
		case f.wake <- struct{}{}:
		default:
		}
	}
	return listwatch.Informer{
		API: source.APIOf(kind).ListWatch(), Namespace: f.Namespace,
		Begin:   func(schema.GroupVersion) { change(func() { *m = objectsOfKind[T]{objects: map[string]T{}} }) },
		Set:     func(o metav1.Object, _ error) { change(func() { m.objects[o.GetName()] = keep(o) }) },
		Delete:  func(o metav1.Object) { change(func() { delete(m.objects, o.GetName()) }) },
		Current: func() { change(func() { m.current = true }) },
		Failed:  func(err error) { change(func() { *m = objectsOfKind[T]{err: err} }) },
	}
}

var errReading = errors.New("still reading the cluster")

// desired returns the DNSEndpoint and the addresses that it should have.
func (f *follower) desired() (*dnsendpoint.DNSEndpoint, []record.Datum, error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for what, err := range map[string]error{"pods": f.pods.err, "DNSEndpoints": f.endpoints.err} {
		switch {
		case errors.Is(err, listwatch.ErrNotServed):
			return nil, nil, fault.NeedsPerson("", "the DNSEndpoint kind is not installed; run: signpost manifests --crds | kubectl apply --server-side -f -")
		case apierrors.IsForbidden(err):
			return nil, nil, fault.NeedsPerson("", "allow list and watch on %s in namespace %s: %w", what, f.Namespace, err)
		case err != nil:
			return nil, nil, fmt.Errorf("cannot read %s: %w", what, err)
		}
	}
	if err := f.nodes.err; err != nil && !apierrors.IsForbidden(err) {
		return nil, nil, fmt.Errorf("cannot read nodes: %w", err)
	}
	if !f.pods.current || !f.endpoints.current || !f.nodes.current && f.nodes.err == nil {
		return nil, nil, errReading
	}
	e := f.endpoints.objects[f.DNSEndpoint]
	if e == nil {
		return nil, nil, fault.NeedsPerson("", "DNSEndpoint %s/%s does not exist; create it with one endpoint of type A, or correct --dnsendpoint and --namespace", f.Namespace, f.DNSEndpoint)
	}
	if err := checkEndpoints(e.Spec.Endpoints); err != nil {
		return nil, nil, fault.NeedsPerson("", "DNSEndpoint %s/%s must have exactly one endpoint of type A, one of type AAAA, or one of each: %w", f.Namespace, f.DNSEndpoint, err)
	}
	var hosts []record.Datum
	for _, pod := range f.pods.objects {
		if addresses, node := pod.ServingHost(); !f.nodes.objects[node].NodeIsDown() {
			hosts = append(hosts, addresses...)
		}
	}
	return e, hosts, nil
}

func checkEndpoints(endpoints []dnsendpoint.Endpoint) error {
	if len(endpoints) == 0 {
		return errors.New("it has none")
	}
	seen := map[record.Type]bool{}
	for _, e := range endpoints {
		t, _ := record.ParseType(e.RecordType) // One that is not known is not A or AAAA either.
		if t != record.A && t != record.AAAA {
			return fmt.Errorf("it has one of type %q", e.RecordType)
		} else if seen[t] {
			return fmt.Errorf("it has several of type %s", t)
		}
		seen[t] = true
	}
	return nil
}

func (f *follower) run(term context.Context) {
	var lastLogged string
	for failures := 0; ; {
		var retry <-chan time.Time
		err := f.step(term)
		switch {
		case err == nil:
			f.started, failures, lastLogged = true, 0, ""
		case errors.Is(err, errReading) || apierrors.IsConflict(err) || term.Err() != nil:
			// A watch event will follow, and start another pass.
		case !f.started && fault.Of(err, "").Kind == fault.Person:
			f.fatal <- err
			<-term.Done()
		default:
			if failures++; err.Error() != lastLogged {
				lastLogged = err.Error()
				f.env.Log.Warn("cannot follow the pods; retrying", "error", err)
			}
			retry = time.After(fault.Backoff(250*time.Millisecond, 8*time.Second, failures))
		}
		select {
		case <-term.Done():
			return
		case <-f.wake:
		case <-retry:
		}
	}
}

func (f *follower) step(ctx context.Context) error {
	e, hosts, err := f.desired()
	if err != nil {
		return err
	}
	edits := targetEdits(e.Spec.Endpoints, hosts)
	if len(edits) == 0 {
		f.env.Log.Debug("nothing to change", "hosts", hosts)
		return nil
	}
	// With the version, the server refuses the patch if the endpoints may have moved.
	patch, err := json.Marshal(append(edits, edit{"replace", "/metadata/resourceVersion", e.ResourceVersion}))
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	written, err := f.api.Patch(ctx, f.DNSEndpoint, types.JSONPatchType, patch, metav1.PatchOptions{})
	if apierrors.IsForbidden(err) {
		return fault.NeedsPerson("", "allow patch on DNSEndpoints in namespace %s: %w", f.Namespace, err)
	} else if err != nil {
		return fmt.Errorf("write DNSEndpoint %s/%s: %w", f.Namespace, f.DNSEndpoint, err)
	}
	for _, edit := range edits {
		f.env.Log.Info("set the targets", "dnsendpoint", written.GetName(), "targets", edit.Value)
	}
	return nil
}

// edit is one operation of a JSON patch.
type edit struct {
	Op    string `json:"op"`
	Path  string `json:"path"`
	Value any    `json:"value"`
}

// targetEdits leaves alone an endpoint for which no host has an address.
func targetEdits(endpoints []dnsendpoint.Endpoint, hosts []record.Datum) (all []edit) {
	for i, e := range endpoints {
		var targets []string
		for _, host := range hosts {
			if strings.EqualFold(strings.TrimSpace(e.RecordType), string(host.Type)) {
				targets = append(targets, string(host.Value))
			}
		}
		slices.Sort(targets)
		if targets = slices.Compact(targets); len(targets) > 0 && !slices.Equal(targets, slices.Sorted(slices.Values(e.Targets))) {
			all = append(all, edit{"add", fmt.Sprintf("/spec/endpoints/%d/targets", i), targets})
		}
	}
	return all
}
