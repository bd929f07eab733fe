package watch

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"

	"github.com/signpost-dev/signpost/internal/api/dnsendpoint"
	"github.com/signpost-dev/signpost/internal/base/problem"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/kube"
	"github.com/signpost-dev/signpost/internal/kube/listwatch"
	"github.com/signpost-dev/signpost/internal/publish/source"
)

const (
	statusWorkers = 4
	callTimeout   = 30 * time.Second
)

// statusWriter writes the engine's reports to the status of DNSEndpoints.
type statusWriter struct {
	client       *listwatch.Client
	log          *slog.Logger
	logForbidden sync.Once

	mu      sync.Mutex
	objects map[claim.Ref]*endpointStatus
	// queue is nil unless this replica leads.
	queue workqueue.TypedRateLimitingInterface[claim.Ref]

	schema struct {
		sync.Mutex
		read          time.Time
		hasConditions bool
	}
}

type endpointStatus struct {
	uid, version string
	generation   int64
	have         dnsendpoint.Status
	// want is the Ready condition that is still to be written, if any.
	want *metav1.Condition
}

func newStatusWriter(client *listwatch.Client, log *slog.Logger) *statusWriter {
	return &statusWriter{client: client, log: log, objects: map[claim.Ref]*endpointStatus{}}
}

func (s *statusWriter) observe(e *dnsendpoint.DNSEndpoint) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ref := source.RefTo(claim.DNSEndpoint, e)
	o := s.objects[ref]
	if o == nil || o.uid != string(e.UID) {
		o = &endpointStatus{uid: string(e.UID)}
		s.objects[ref] = o
	}
	o.version, o.generation, o.have = e.ResourceVersion, e.Generation, e.Status
}

func (s *statusWriter) forget(ref claim.Ref) {
	s.mu.Lock()
	defer s.mu.Unlock()
	delete(s.objects, ref)
}

func (s *statusWriter) report(report claim.Report) {
	if report.Object.Kind != claim.DNSEndpoint {
		return
	}
	ready, waiting := readiness(report)
	s.mu.Lock()
	defer s.mu.Unlock()
	ref := report.Object.Ref
	o := s.objects[ref]
	if o == nil || o.uid != report.Object.UID {
		return
	}
	switch o.want = ready; {
	case ready == nil || s.queue == nil:
	case waiting:
		s.queue.AddAfter(ref, problem.Grace)
	default:
		s.queue.Add(ref)
	}
}

// readiness is the Ready condition, or nil while the report leaves that open.
func readiness(report claim.Report) (_ *metav1.Condition, waiting bool) {
	ready := &metav1.Condition{Type: dnsendpoint.Ready, Status: metav1.ConditionTrue, ObservedGeneration: report.Object.Generation}
	// The problems of a complete object, such as a bad TTL, leave its records published.
	// Those of an incomplete one begin with the cause.
	object := *report.Object
	if object.Complete {
		object.Problems = nil
	} else {
		object.Problems = object.Problems[:min(len(object.Problems), 1)]
	}
	warnings := warningsOf(claim.Report{Object: &object, Outcomes: report.Outcomes})
	switch warnings = slices.DeleteFunc(warnings, func(w kube.Warning) bool { return !isError(w) }); {
	case isPending(report) || len(warnings) == 0 && len(report.Outcomes) == 0 && len(object.Claims) > 0:
		return nil, false
	case len(warnings) > 0:
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, warnings[0].Reason, warnings[0].Message
		return ready, problem.Settles(warnings[0].Reason)
	}
	ready.Reason, ready.Message = string(claim.ReasonPublished), "every endpoint is published"
	return ready, false
}

func (s *statusWriter) run(term context.Context) {
	queue := workqueue.NewTypedRateLimitingQueue(workqueue.NewTypedItemExponentialFailureRateLimiter[claim.Ref](20*time.Millisecond, 30*time.Second))
	s.mu.Lock()
	s.queue = queue
	for ref, o := range s.objects {
		if o.want != nil {
			queue.Add(ref)
		}
	}
	s.mu.Unlock()

	var workers sync.WaitGroup
	for range statusWorkers {
		workers.Go(func() {
			for ref, stop := queue.Get(); !stop && term.Err() == nil; ref, stop = queue.Get() {
				if s.sync(term, ref) {
					queue.Forget(ref)
				} else {
					queue.AddRateLimited(ref)
				}
				queue.Done(ref)
			}
		})
	}
	<-term.Done()
	queue.ShutDown()
	workers.Wait()

	s.mu.Lock()
	defer s.mu.Unlock()
	s.queue = nil
	for _, o := range s.objects {
		o.want = nil // The next term brings its own reports.
	}
}

// sync writes an object's status if it differs, and says false to try again.
func (s *statusWriter) sync(ctx context.Context, ref claim.Ref) bool {
	s.mu.Lock()
	o := s.objects[ref]
	if o == nil || o.want == nil || o.want.ObservedGeneration != o.generation {
		s.mu.Unlock()
		return true
	}
	snapshot := *o
	s.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	written, err := s.write(ctx, ref, snapshot)
	switch {
	case apierrors.IsForbidden(err):
		s.logForbidden.Do(func() { s.log.Warn("may not update dnsendpoints/status; carrying on without", "error", err) })
		return true
	case err != nil:
		s.log.Debug("cannot write a status yet", "object", ref, "error", err)
		return apierrors.IsNotFound(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if o.want == snapshot.want {
		o.want = nil
	}
	if written != nil && o.version == snapshot.version {
		o.version, o.have = written.ResourceVersion, written.Status
	}
	return true
}

// write returns nil if there was nothing to write.
func (s *statusWriter) write(ctx context.Context, ref claim.Ref, o endpointStatus) (*dnsendpoint.DNSEndpoint, error) {
	status := dnsendpoint.Status{ObservedGeneration: o.generation, Conditions: slices.Clone(o.have.Conditions)}
	changed := meta.SetStatusCondition(&status.Conditions, *o.want)
	if o.have.ObservedGeneration == o.generation {
		if !changed {
			return nil, nil
		}
		if len(o.have.Conditions) == 0 {
			if kept, err := s.keepsConditions(ctx); err != nil || !kept {
				return nil, err
			}
		}
	}
	object, err := s.read(ctx, ref)
	if err != nil {
		return nil, err
	}
	if object.GetResourceVersion() != o.version {
		return nil, errors.New("the object has changed")
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(&status)
	if err != nil {
		return nil, err
	}
	if others, ok := object.Object["status"].(map[string]any); ok {
		maps.Copy(others, fields)
		fields = others
	}
	object.Object["status"] = fields
	body, err := object.MarshalJSON()
	if err != nil {
		return nil, err
	}
	// This is an update, since external-dns's role may not patch. It must carry the whole object:
	// the server takes a field that is missing away from the manager that applied it.
	body, err = inNamespace(s.client.REST().Put(), ref.Namespace).Name(ref.Name).SubResource("status").
		SetHeader("Content-Type", "application/json").Body(body).DoRaw(ctx)
	if err != nil {
		return nil, err
	}
	// Only these are decoded, since the spec may be one that does not decode.
	var written struct {
		Metadata metav1.ObjectMeta
		Status   dnsendpoint.Status
	}
	if err := json.Unmarshal(body, &written); err != nil {
		return nil, err
	}
	return &dnsendpoint.DNSEndpoint{ObjectMeta: written.Metadata, Status: written.Status}, nil
}

func inNamespace(r *rest.Request, namespace string) *rest.Request {
	return r.AbsPath(listwatch.Path(dnsendpoint.Resource.GroupVersion())).Namespace(namespace).Resource(dnsendpoint.Resource.Resource)
}

// read gets one object with all its fields. It lists, because the right to do that is certain.
func (s *statusWriter) read(ctx context.Context, ref claim.Ref) (*unstructured.Unstructured, error) {
	body, err := inNamespace(s.client.REST().Get(), ref.Namespace).Param("fieldSelector", "metadata.name="+ref.Name).DoRaw(ctx)
	if err != nil {
		return nil, err
	}
	var list unstructured.UnstructuredList
	if err := list.UnmarshalJSON(body); err != nil {
		return nil, err
	}
	if len(list.Items) == 0 {
		return nil, apierrors.NewNotFound(dnsendpoint.Resource.GroupResource(), ref.Name)
	}
	return &list.Items[0], nil
}

// keepsConditions tells our CRD from external-dns's, which drops them. It asks
// the OpenAPI document, because that takes no rights and is not a write.
func (s *statusWriter) keepsConditions(ctx context.Context) (bool, error) {
	s.schema.Lock()
	defer s.schema.Unlock()
	if time.Since(s.schema.read) < 10*time.Second {
		return s.schema.hasConditions, nil
	}
	body, err := s.client.REST().Get().AbsPath("/openapi/v3" + listwatch.Path(dnsendpoint.Resource.GroupVersion())).DoRaw(ctx)
	if err != nil {
		return false, err
	}
	var document struct {
		Components struct {
			Schemas map[string]struct {
				Properties struct{ Status json.RawMessage }
			}
		}
	}
	if err := json.Unmarshal(body, &document); err != nil {
		return false, err
	}
	status := document.Components.Schemas["io.k8s.externaldns.v1alpha1.DNSEndpoint"].Properties.Status
	s.schema.read, s.schema.hasConditions = time.Now(), bytes.Contains(status, []byte(`"conditions"`))
	return s.schema.hasConditions, nil
}
