package watch

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/kube/listwatch"
	"github.com/signpost-dev/signpost/internal/publish/source"
)

// readabilityLog is an Engine that notes what it is told about kinds.
type readabilityLog struct {
	Engine
	calls []string
}

func (l *readabilityLog) SetReadable(_ claim.Kind, ok bool) {
	l.calls = append(l.calls, fmt.Sprint(ok))
}
func (l *readabilityLog) ForgetKind(claim.Kind) { l.calls = append(l.calls, "forget") }

func TestAKindThatIsNotInstalledIsNeitherReadableNorFailing(t *testing.T) {
	type result struct {
		group group
		err   error
	}
	missing, failure := listwatch.ErrNotServed, errors.New("forbidden")
	for name, c := range map[string]struct {
		groups  int
		results []result
		want    []string
	}{
		"not installed":                   {1, []result{{0, missing}, {0, missing}}, nil},
		"a failure counts at once":        {1, []result{{0, failure}, {0, nil}}, []string{"false", "true"}},
		"an outage hid that it is absent": {1, []result{{0, failure}, {0, missing}, {0, missing}}, []string{"false", "forget"}},
		"two groups wait for each other":  {2, []result{{0, nil}, {1, nil}}, []string{"true"}},
		"one of two is not installed":     {2, []result{{0, nil}, {1, missing}}, []string{"true"}},
		"one of two fails":                {2, []result{{1, failure}, {0, nil}}, []string{"false", "false"}},
	} {
		engine := &readabilityLog{}
		w := &watcher{engine: engine}
		for g := range c.groups {
			w.informers[g] = map[claim.Kind]*informerState{claim.IngressRoute: {}}
		}
		for _, r := range c.results {
			state := w.informers[r.group][claim.IngressRoute]
			w.reportReadable(claim.IngressRoute, r.group, state, r.err)
			state.hasResult, state.err = true, r.err
		}
		if !slices.Equal(engine.calls, c.want) {
			t.Errorf("%s: the engine got %q, want %q", name, engine.calls, c.want)
		}
	}
}

// putLog is an Engine that notes how many objects each call brings.
type putLog struct {
	Engine
	sizes []int
}

func (l *putLog) Put(*claim.Object, bool)        { l.sizes = append(l.sizes, 1) }
func (l *putLog) PutAll(objects []*claim.Object) { l.sizes = append(l.sizes, len(objects)) }

func TestAGatewaysNewAddressReachesTheEngineForAllItsRoutesAtOnce(t *testing.T) {
	decode := func(kind claim.Kind, manifest string) metav1.Object {
		o := source.APIOf(kind).New()
		if err := yaml.Unmarshal([]byte(manifest), o); err != nil {
			t.Fatal(err)
		}
		return o
	}
	engine, reader := &putLog{}, source.NewReader(source.Options{PublishAll: true, AssumeAccepted: true})
	w := &watcher{engine: engine}
	w.index = source.NewIndex(reader, groupSink{w, usualGroup}, nil)
	w.index.Loaded(source.Gateway, nil)
	moveGateway := func(address string) {
		gateway := decode(source.Gateway, `{metadata: {namespace: web, name: edge}, spec: {listeners: [{name: web, protocol: HTTP}]}, status: {addresses: [{value: `+address+`}]}}`)
		w.setRelated(source.RefTo(source.Gateway, gateway), reader.Relate(gateway))
	}
	moveGateway("192.0.2.1")
	for _, name := range []string{"a", "b", "c"} {
		route := decode(claim.HTTPRoute, `{metadata: {namespace: web, name: `+name+`}, spec: {parentRefs: [{name: edge}], hostnames: [`+name+`.example.com]}}`)
		w.index.Set(source.RefTo(claim.HTTPRoute, route), reader.Read(claim.HTTPRoute, route, nil))
	}
	if moveGateway("192.0.2.2"); !slices.Equal(engine.sizes, []int{1, 1, 1, 3}) {
		t.Errorf("the engine got calls with %v objects, want each new route alone and then all three", engine.sizes)
	}
}
