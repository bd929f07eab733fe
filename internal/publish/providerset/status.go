package providerset

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/api/dnsprovider"
	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/problem"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/kube"
	"github.com/signpost-dev/signpost/internal/publish/watch"
)

const (
	// statusInterval is the least time between two writes of one status.
	statusInterval = time.Second
	writeTimeout   = 10 * time.Second

	maxZonesListed = 100
	maxZonesNamed  = 3
	maxMessage     = 1000
)

const (
	// ReasonProviderReady means that all zones of a provider can be read, and no write to them is failing.
	ReasonProviderReady = "ProviderReady"
	// ReasonConnecting means that a new or changed provider has not read all its zones yet.
	ReasonConnecting = "Connecting"
)

// health is a provider's status before it becomes conditions.
type health struct {
	zones []engine.ZoneStatus
	// err is why it is not ready. Without one, it is ready unless it is connecting.
	err        error
	connecting bool
	// holds has a warning for each group of held removals, whose own objects are often gone.
	holds []kube.Warning
}

func healthOf(p engine.ProviderStatus) health {
	s := health{zones: p.Zones, err: p.Err, connecting: !p.Listed}
	if p.Listed && len(p.Zones) == 0 && p.Err == nil {
		s.err = fault.NeedsPerson(string(claim.ReasonNoZone), "the provider lists no zone; create one there, or give the credentials access to it")
	}
	for _, z := range p.Zones {
		s.err, s.connecting = cmp.Or(s.err, z.Err), s.connecting || !z.Synced && z.Err == nil
	}
	return s
}

// report is the leader's memory of one object.
type report struct {
	ref kube.Ref
	// written is the status that this replica last worked out. A new one is compared with it, and not with
	// the cluster's, so that two installs which share a DNSProvider do not keep overwriting each other.
	written  *dnsprovider.Status
	failures int
	retry    time.Time
}

// Report keeps the objects' status and warnings current until the term ends.
func (c *Cluster) Report(term context.Context) {
	reports := map[types.UID]*report{}
	for tick := time.Tick(statusInterval); ; {
		select {
		case <-term.Done():
			return
		case <-tick:
		}
		objects, healthByName := c.snapshot()
		for uid, r := range reports {
			if !slices.ContainsFunc(objects, func(o object) bool { return o.UID == uid }) {
				c.env.Events.Forget(r.ref)
				delete(reports, uid)
			}
		}
		for _, o := range objects {
			if reports[o.UID] == nil {
				reports[o.UID] = &report{ref: kube.RefTo(dnsprovider.Kind, o)}
			}
			if !o.waiting {
				c.report(term, reports[o.UID], o.DNSProvider, healthByName[o.Name])
			}
		}
	}
}

// snapshot returns the objects that the engine has, and the health of each provider at that moment.
func (c *Cluster) snapshot() ([]object, map[string]health) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if len(c.applied) == 0 {
		return nil, nil
	}
	healthByName := map[string]health{}
	for _, p := range c.set.config.Engine.Providers() {
		healthByName[p.Name] = healthOf(p)
		if err := c.set.refusal(p.Name); err != nil {
			healthByName[p.Name] = health{err: err}
		} else if s := healthByName[p.Name]; s.err == nil {
			s.err = c.set.ignoredRule(p.Name)
			healthByName[p.Name] = s
		}
	}
	for _, h := range c.set.config.Engine.Holds() {
		s := healthByName[h.Provider]
		s.holds = append(s.holds, kube.Warning{Reason: string(h.Reason()), Message: h.Explain("names in " + cmp.Or(string(h.Zone), "its zone"))})
		healthByName[h.Provider] = s
	}
	return c.applied, healthByName
}

func (c *Cluster) report(ctx context.Context, r *report, o *dnsprovider.DNSProvider, s health) {
	if s.err != nil {
		c.env.Events.SetWarnings(r.ref, "provider", kube.Warning{Reason: reasonOf(s.err), Message: messageOf(s.err)})
	} else if !s.connecting && c.env.Events.SetWarnings(r.ref, "provider") {
		c.env.Events.Normal(r.ref, ReasonProviderReady, "the provider works again")
	}
	// Under this key, the status does not list the holds a second time.
	c.env.Events.SetWarnings(r.ref, watch.WarningsKey, s.holds...)
	last := r.written
	if last == nil || len(o.Status.Conditions) == 0 {
		last = o.Status.DeepCopy()
		last.Conditions = slices.DeleteFunc(last.Conditions, func(c metav1.Condition) bool { return !isOwnCondition(c) })
	}
	// After a restart or a new credential, the old status stays until the zones have been read or have failed.
	if s.connecting && s.err == nil && last.ObservedGeneration == o.Generation || time.Now().Before(r.retry) {
		return
	}
	status := describe(o, s, last)
	if equality.Semantic.DeepEqual(status, last) {
		r.written = status
		return
	}
	if err := c.write(ctx, o, status); err != nil {
		if r.failures++; r.failures == 2 {
			c.env.Log.Warn("cannot write the status of a DNSProvider", "provider", o.Name, "error", err)
		}
		r.retry = time.Now().Add(fault.Backoff(statusInterval, time.Minute, r.failures))
		return
	}
	r.written, r.failures = status, 0
}

func (c *Cluster) write(ctx context.Context, o *dnsprovider.DNSProvider, status *dnsprovider.Status) error {
	ctx, cancel := context.WithTimeout(ctx, writeTimeout)
	defer cancel()
	// Conditions that others have set stay. The version guards them against a change that has not been seen yet.
	whole := status.DeepCopy()
	whole.Conditions = append(whole.Conditions, slices.DeleteFunc(slices.Clone(o.Status.Conditions), isOwnCondition)...)
	patch, err := json.Marshal([]map[string]any{
		{"op": "test", "path": "/metadata/resourceVersion", "value": o.ResourceVersion},
		{"op": "add", "path": "/status", "value": whole},
	})
	if err != nil {
		return err
	}
	target := &unstructured.Unstructured{}
	target.SetGroupVersionKind(dnsprovider.Kind)
	target.SetName(o.Name)
	return c.env.Client.Status().Patch(ctx, target, client.RawPatch(types.JSONPatchType, patch))
}

func isOwnCondition(c metav1.Condition) bool {
	return c.Type == "Ready" || c.Type == "Reconciling" || c.Type == "Stalled"
}

// describe works out the new status. It takes transition times, and the counts of unread zones, from last.
func describe(o *dnsprovider.DNSProvider, s health, last *dnsprovider.Status) *dnsprovider.Status {
	status := &dnsprovider.Status{
		ObservedGeneration: o.Generation, Type: strings.Join(o.Spec.Types(), ","), Conditions: conditions(s, o.Generation, last.Conditions),
	}
	var names []string
	var failing, working []dnsprovider.ZoneStatus
	for _, z := range s.zones {
		zone := dnsprovider.ZoneStatus{Name: cmp.Or(string(z.Name), "."), ID: z.ID, Records: z.Owned}
		// A zone that cannot be read still holds what it held.
		if i := slices.IndexFunc(last.Zones, func(l dnsprovider.ZoneStatus) bool { return l.Name == zone.Name }); i >= 0 && !z.Synced {
			zone.Records = last.Zones[i].Records
		}
		if z.Err != nil {
			zone.Message = messageOf(z.Err)
			failing = append(failing, zone)
		} else {
			working = append(working, zone)
		}
		names, status.Records = append(names, zone.Name), status.Records+zone.Records
	}
	status.Zones = slices.Concat(failing, working)[:min(len(names), maxZonesListed)]
	if names = slices.Compact(names); len(names) > maxZonesNamed {
		names = append(names[:maxZonesNamed], fmt.Sprintf("+%d", len(names)-maxZonesNamed))
	}
	status.ZoneSummary = strings.Join(names, ",")
	return status
}

// conditions has Ready and, while that is not true, Stalled if a person must act, else Reconciling.
func conditions(s health, generation int64, last []metav1.Condition) []metav1.Condition {
	ready := metav1.Condition{Type: "Ready", Status: metav1.ConditionTrue, ObservedGeneration: generation, Reason: ReasonProviderReady, Message: "all zones have been read"}
	otherType := "Reconciling"
	switch {
	case s.err != nil:
		ready.Status, ready.Reason, ready.Message = metav1.ConditionFalse, reasonOf(s.err), messageOf(s.err)
		if fault.Of(s.err, "").Kind == fault.Person {
			otherType = "Stalled"
		}
	case s.connecting:
		ready.Status, ready.Reason, ready.Message = metav1.ConditionUnknown, ReasonConnecting, "reading the zones"
	default:
		otherType = ""
	}
	all := slices.DeleteFunc(slices.Clone(last), func(c metav1.Condition) bool { return c.Type != ready.Type && c.Type != otherType })
	meta.SetStatusCondition(&all, ready)
	if otherType != "" {
		ready.Type, ready.Status = otherType, metav1.ConditionTrue
		meta.SetStatusCondition(&all, ready)
	}
	return all
}

func reasonOf(err error) string { return fault.Of(err, string(claim.ReasonProviderError)).Reason }

func messageOf(err error) string {
	return fmt.Sprintf("%.*s", maxMessage, problem.WithoutLocalPort(err.Error()))
}
