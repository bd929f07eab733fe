package source

import (
	"errors"
	"flag"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/signpost-dev/signpost/internal/dns/claim"
)

func init() {
	_ = flag.Set("rapid.seed", "1") // The command line may name another.
}

const follower = "Deployment web {s/hostname: a.x, s/target: pods} spec: {selector: {matchLabels: {app: web}}}"

func TestOnlyChangesReachTheSink(t *testing.T) {
	w := newWorld(t, native)
	w.apply(balanced(`unrelated: "1"`)...).expectCalls()
	w.apply(balanced("s/hostname: a.x")...).expectCalls("put web seen=true")
	w.apply(balanced("s/hostname: a.x")[0] + `, metadata: {generation: 2}`).expectCalls()
	// A provider may select by labels.
	w.apply(balanced("s/hostname: a.x")[0] + `, metadata: {labels: {a: b}}`).expectCalls("put web seen=true")
	w.apply(balanced("")...).expectCalls("delete web seen=true")
	if n := len(w.index.entries[claim.Service]); n != 0 {
		t.Errorf("%d entries are left", n)
	}
}

func TestOnlyACompleteListingRemoves(t *testing.T) {
	const stays, goes = "Service stays {d/hostname: a.x} ", "Service goes {d/hostname: b.x} "
	w := newWorld(t, native).apply(stays, goes)
	w.calls = nil
	w.index.BeginListing(claim.Service)
	w.apply(goes) // This listing breaks off.
	w.index.BeginListing(claim.Service)
	w.apply(stays).expectCalls()
	w.index.EndListing(claim.Service)
	w.expectCalls("delete goes seen=false")
}

func TestRelatedKindsAreKeptOnlyWhileNeeded(t *testing.T) {
	w, needed := newWorld(t, native), map[claim.Kind]bool{}
	w.index = NewIndex(w.reader, w, func(kind claim.Kind, on bool) { needed[kind] = on })
	w.apply("Service np {s/hostname: a.x, s/target: public-ip} spec: {type: NodePort}")
	if len(needed) > 0 {
		t.Errorf("a fixed target needs %v", needed)
	}
	w.index.Set(claim.Ref{Kind: claim.Service, Namespace: "ns", Name: "np"}, nil)

	w.apply(follower).expect("a.x ?", "!Pending+")
	if want := (map[claim.Kind]bool{claim.Pod: true, claim.Node: true}); !maps.Equal(needed, want) {
		t.Errorf("needed: %v", needed)
	}
	w.apply(readyPod("p1", "n1", "10.0.0.1"), node1)
	w.index.Loaded(claim.Pod, nil)
	w.expect("a.x ?", "!Pending+") // The host IP would be wrong: the node has an external address.
	w.index.Loaded(claim.Node, nil)
	w.expect("a.x 203.0.113.1")

	w.apply(strings.Replace(follower, "pods", "edge.y", 1))
	if needed[claim.Pod] || needed[claim.Node] || len(w.index.tables[claim.Pod].objects) > 0 {
		t.Errorf("pods or nodes are still kept: %v", needed)
	}
}

func TestUnreadableRelatedKindIsUnknown(t *testing.T) {
	gw := gatewayWith("", "protocol: HTTP")
	w := newWorld(t, native).apply(gw, routeTo("HTTPRoute r", wish, "a.x", "name: gw"))
	w.calls = nil
	w.index.Reload(Gateway)
	w.apply(gw).index.Loaded(Gateway, nil)
	w.expectCalls()

	w.index.Reload(Gateway)
	w.index.Loaded(Gateway, errors.New("timed out"))
	w.expect("!SourceUnreadable+")
	w.index.Reload(Gateway)
	w.apply(gw).index.Loaded(Gateway, nil)
	w.expect("a.x ~10.0.0.1")
}

func TestAPodConcernsOnlyThoseThatSelectIt(t *testing.T) {
	w := newWorld(t, native)
	for i := range 100 {
		w.apply(strings.ReplaceAll(follower, "web", fmt.Sprint("app", i)))
	}
	for app, want := range map[string]int{"app7": 1, "unrelated": 0} {
		_, o := decodeObject(t, strings.Replace(readyPod(app, "n1", "10.0.0.1"), "web", app, 1))
		if got := len(w.index.tables[claim.Pod].set(objectKey{"ns", app}, w.reader.Relate(o))); got != want {
			t.Errorf("a pod of %s concerns %d objects, want %d", app, got, want)
		}
	}
}

func TestHistoryDoesNotMatter(t *testing.T) {
	p1, p2 := readyPod("p1", "n1", "10.0.0.1"), readyPod("p2", "n2", "10.0.0.2")
	versions := list{
		follower, strings.Replace(follower, "app: web", "tier: db", 1), strings.Replace(follower, "pods", "edge.y", 1),
		"Service np {s/hostname: np.x} spec: {type: NodePort}", "Service np {s/hostname: np.x} spec: {type: NodePort, externalTrafficPolicy: Local, selector: {app: web}}",
		p1, unready(p1), strings.Replace(p1, "app: web", "tier: db", 1), p2, terminating(p2), node1, node2, unready(node2),
		gatewayWith("", "protocol: HTTP"), gatewayWith("s/target: edge.y", "protocol: HTTP"), routeTo("HTTPRoute r", "", "r.x", "name: gw"),
	}
	rapid.Check(t, func(r *rapid.T) {
		w, latest := newWorld(t, native), map[claim.Ref]string{}
		for _, text := range rapid.SliceOfN(rapid.SampledFrom(versions), 1, 20).Draw(r, "history") {
			ref := RefTo(decodeObject(t, text))
			if latest[ref] = text; rapid.IntRange(0, 4).Draw(r, "fate") > 0 {
				w.apply(text)
				continue
			}
			if delete(latest, ref); slices.Contains(RelatedKinds(), ref.Kind) {
				w.index.SetRelated(ref, nil)
			}
			w.index.Set(ref, nil)
		}
		if fresh := newWorld(t, native).apply(slices.Sorted(maps.Values(latest))...); !slices.Equal(w.lines(), fresh.lines()) {
			r.Fatalf("step by step %q, afresh %q", w.lines(), fresh.lines())
		}
	})
}

// BenchmarkNewService is the work for one new Service, up to the sink.
func BenchmarkNewService(b *testing.B) {
	w := newWorld(b, native)
	kind, o := decodeObject(b, balanced("a/hostname: web.example.com")[0])
	for i := 0; b.Loop(); i++ {
		o.SetName(strconv.Itoa(i % 100_000))
		w.index.Set(RefTo(kind, o), w.reader.Read(kind, o, nil))
	}
}
