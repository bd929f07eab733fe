package watch

import (
	"bytes"
	"context"
	"encoding/json"
	"log/slog"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/workqueue"

	"github.com/signpost-dev/signpost/internal/api/dnsendpoint"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/kube/listwatch"
	"github.com/signpost-dev/signpost/internal/publish/source"
)

const (
	statusWorkers = 4
	callTimeout   = 30 * time.Second
)

// statusWriter keeps the status of DNSEndpoints true to the engine's reports.
type statusWriter struct {
	client  *listwatch.Client
	log     *slog.Logger
	refused sync.Once

	mu      sync.Mutex
	objects map[claim.Ref]*statusOf
	// queue is nil unless this replica leads.
	queue workqueue.TypedRateLimitingInterface[claim.Ref]

	schema struct {
		sync.Mutex
		read          time.Time
		hasConditions bool
	}
}

type statusOf struct {
	uid, version string
	generation   int64
	have         dnsendpoint.Status
	// want is the Ready condition that is still to be written, if any.
	want *metav1.Condition
}

func newStatusWriter(client *listwatch.Client, log *slog.Logger) *statusWriter {
	return &statusWriter{client: client, log: log, objects: map[claim.Ref]*statusOf{}}
}

func (s *statusWriter) observe(e *dnsendpoint.DNSEndpoint) {
	s.mu.Lock()
	defer s.mu.Unlock()
	ref := source.RefTo(claim.DNSEndpoint, e)
	o := s.objects[ref]
	if o == nil || o.uid != string(e.UID) {
		o = &statusOf{uid: string(e.UID)}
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
		s.queue.AddAfter(ref, grace)
	default:
		s.queue.Add(ref)
	}
}

// readiness is the Ready condition, or nil while the report leaves that open.
func readiness(report claim.Report) (_ *metav1.Condition, waiting bool) {
	ready := &metav1.Condition{Type: dnsendpoint.Ready, Status: metav1.ConditionTrue, ObservedGeneration: report.Object.Generation}
	// A problem that hides nothing, such as a bad TTL, leaves the records published.
	hiding := *report.Object
	hiding.Problems = slices.DeleteFunc(slices.Clone(hiding.Problems), func(p claim.Problem) bool { return !p.Hides })
	switch faults := faultsOf(claim.Report{Object: &hiding, Outcomes: report.Outcomes}); {
	case undecided(report) || len(faults) == 0 && len(report.Outcomes) == 0 && len(hiding.Claims) > 0:
		return nil, false
	case len(faults) > 0:
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, faults[0].Reason, faults[0].Message
		return ready, passing(faults[0])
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
				if s.settle(term, ref) {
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

// settle writes an object's status if it differs, and says false to try again.
func (s *statusWriter) settle(ctx context.Context, ref claim.Ref) bool {
	s.mu.Lock()
	o := s.objects[ref]
	if o == nil || o.want == nil || o.want.ObservedGeneration != o.generation {
		s.mu.Unlock()
		return true
	}
	seen := *o
	s.mu.Unlock()

	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	written, err := s.write(ctx, ref, seen)
	switch {
	case apierrors.IsForbidden(err):
		s.refused.Do(func() { s.log.Warn("may not update dnsendpoints/status; carrying on without", "error", err) })
		return true
	case err != nil:
		s.log.Debug("cannot write a status yet", "object", ref, "error", err)
		return apierrors.IsNotFound(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	if o.want == seen.want {
		o.want = nil
	}
	if written != nil && o.version == seen.version {
		o.version, o.have = written.ResourceVersion, written.Status
	}
	return true
}

// write returns nil if there was nothing to write.
func (s *statusWriter) write(ctx context.Context, ref claim.Ref, o statusOf) (*dnsendpoint.DNSEndpoint, error) {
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
	gv := dnsendpoint.Resource.GroupVersion()
	body, err := json.Marshal(dnsendpoint.DNSEndpoint{
		TypeMeta:   metav1.TypeMeta{APIVersion: gv.String(), Kind: string(claim.DNSEndpoint)},
		ObjectMeta: metav1.ObjectMeta{Namespace: ref.Namespace, Name: ref.Name, ResourceVersion: o.version},
		Status:     status,
	})
	if err != nil {
		return nil, err
	}
	// An update, since external-dns's role may not patch. The server takes only the status from it.
	body, err = s.client.REST().Put().AbsPath(listwatch.Path(gv)).Namespace(ref.Namespace).Resource(dnsendpoint.Resource.Resource).
		Name(ref.Name).SubResource("status").SetHeader("Content-Type", "application/json").Body(body).DoRaw(ctx)
	if err != nil {
		return nil, err
	}
	written := &dnsendpoint.DNSEndpoint{}
	return written, json.Unmarshal(body, written)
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
