package exam

import (
	"context"
	"log/slog"
	"maps"
	"sync"
	"testing"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/lab"
)

// settleTimeout leaves room for a real backend's rate limit.
const settleTimeout = 5 * time.Minute

// install is one owner: a running engine and the objects that it has been given.
type install struct {
	*harness
	owner   string
	engine  *engine.Engine
	objects map[claim.Ref]*claim.Object
}

func (h *harness) newInstall(t *testing.T, owner string) *install {
	in := &install{harness: h, owner: owner}
	in.engine = in.start(t, false)
	return in
}

// start runs an engine on a new client, until t ends.
func (in *install) start(t *testing.T, dryRun bool) *engine.Engine {
	cfg := engine.Config{Log: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn}))}
	// Once spares the wait before a removal. No resync hides a copy of the zone that has gone wrong.
	cfg.Identity, cfg.DryRun, cfg.Once, cfg.Resync = mark.NewIdentity(in.owner, in.owner), dryRun, true, time.Hour
	cfg.AdoptUnowned = in.caps.Marks == provider.MarksNowhere
	e := engine.New(cfg)
	e.SetProvider(engine.ProviderSpec{
		Name: "exam", Provider: struct{ provider.Provider }{in.New(t)}, Zones: []record.Name{in.Zone},
		Allow: []engine.AllowRule{{Namespaces: []string{"*"}, Names: []record.Name{"*"}}},
	})
	e.SetReadable(claim.DNSEndpoint, true)
	for _, object := range in.objects {
		e.Put(object, true)
	}
	e.Synced()
	var running sync.WaitGroup
	running.Go(func() { e.Run(t.Context()) })
	running.Go(func() { e.Lead(t.Context()) })
	t.Cleanup(running.Wait)
	settle(t, e)
	return e
}

func settle(t *testing.T, e *engine.Engine) {
	t.Helper()
	ctx, cancel := context.WithTimeout(t.Context(), settleTimeout)
	defer cancel()
	if err := e.Settle(ctx); err != nil {
		t.Fatalf("the engine does not settle: %v", err)
	}
	for _, p := range e.Providers() {
		lab.Must(t, p.Err)
		for _, z := range p.Zones {
			lab.Must(t, z.Err)
		}
	}
}

// claim replaces the install's objects, one for each name, and waits for the result.
func (in *install) claim(t *testing.T, wants ...wanted) {
	t.Helper()
	objects := map[claim.Ref]*claim.Object{}
	for _, a := range wants {
		set := in.set(t, a)
		ref := claim.Ref{Kind: claim.DNSEndpoint, Namespace: "exam", Name: string(set.Name)}
		if objects[ref] == nil {
			objects[ref] = &claim.Object{Ref: ref, Complete: true}
		}
		target := claim.Target{Kind: claim.Fixed}
		for _, v := range set.Values() {
			target.Data = append(target.Data, record.Datum{Type: a.typ, Value: v})
		}
		objects[ref].Claims = append(objects[ref].Claims, claim.Claim{Name: set.Name, Target: target, Options: a.Options, Shared: a.shared})
	}
	// Removals come first, so that a step fits a zone with a small quota.
	for ref := range in.objects {
		if objects[ref] == nil {
			in.engine.Delete(ref, true)
		}
	}
	settle(t, in.engine)
	in.approveHolds()
	settle(t, in.engine)
	for _, object := range objects {
		in.engine.Put(object, true)
	}
	in.objects = objects
	settle(t, in.engine)
	in.approveHolds()
	settle(t, in.engine)
}

func (in *install) approveHolds() {
	for _, h := range in.engine.Holds() {
		in.engine.Approve(h.IDs...)
	}
}

// expectFailures checks that exactly these names are not published.
func (in *install) expectFailures(t *testing.T, want map[record.Name]claim.Reason) {
	t.Helper()
	got := map[record.Name]claim.Reason{}
	for _, n := range in.engine.Names() {
		if n.State != claim.Published {
			got[n.Name] = n.Reason
			t.Logf("%s: %s", n.Name, n.Message)
		}
	}
	if !maps.Equal(got, want) {
		t.Errorf("not published: %v, want %v", got, want)
	}
}

// expectNoFailedCall finds the mistakes that the engine mends in silence, such as a wrong record id.
func (in *install) expectNoFailedCall(t *testing.T) {
	t.Helper()
	registry := prometheus.NewRegistry()
	lab.Must(t, registry.Register(in.engine))
	families, err := registry.Gather()
	lab.Must(t, err)
	results := map[string]bool{}
	for _, family := range families {
		for _, series := range family.GetMetric() {
			for _, label := range series.GetLabel() {
				if family.GetName() == "signpost_provider_calls_total" && label.GetName() == "result" {
					results[label.GetValue()] = true
				}
			}
		}
	}
	if delete(results, "throttled"); len(results) != 1 || !results["ok"] {
		t.Errorf("the results of the calls so far are %v, want only ok", results)
	}
}

// expectNothingToDo makes the second plan.
func (in *install) expectNothingToDo(t *testing.T) {
	t.Helper()
	if _, unreadable := in.zone.(provider.Rememberer); unreadable {
		return // a new engine cannot know what is there
	}
	second := in.start(t, true)
	for _, planned := range second.Preview() {
		t.Errorf("a second plan for %s would %s", in.owner, planned.Change)
	}
	for _, n := range second.Names() {
		if n.State != claim.Published {
			t.Errorf("in a second plan for %s, %s is %s: %s", in.owner, n.Name, n.Reason, n.Message)
		}
	}
}
