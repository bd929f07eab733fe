package hooks_test

import (
	"encoding/json"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signpost-dev/signpost/test/lab"
)

var update = flag.Bool("update", false, "rewrite the golden files")

const here = "namespace: {nameSelector: {matchNames: [$NS]}}"

func TestContextsHaveTheDocumentedShapes(t *testing.T) {
	r := newFixture(t)
	r.apply(configMap("b", "2") + configMap("a", "1"))
	r.hook("startup", "onStartup: 1", "")
	r.hook("schedule", `schedule: [{crontab: "* * * * * *"}]`, "")
	r.hook("plain", "kubernetes: [{kind: ConfigMap, "+here+"}]", "")
	r.hook("filtered", `kubernetes: [{name: values, apiVersion: v1, kind: cm, jqFilter: "{value: .data.v}", keepFullObjectsInMemory: false, `+here+"}]", "")
	r.hook("empty", `kubernetes: [{name: none, kind: SECRETS, includeSnapshotsFrom: [none], `+here+"}]", "")
	settings := `{name: settings, kind: configmaps, nameSelector: {matchNames: [a]}, jqFilter: .data.v, executeHookOnEvent: [], executeHookOnSynchronization: false, ` + here + "}"
	r.hook("schedule-snapshots", `schedule: [{name: tick, crontab: "@every 1s", includeSnapshotsFrom: [settings]}]`+"\nkubernetes: ["+settings+"]", "")
	r.hook("event-snapshots", `kubernetes: [`+settings+`, {name: new, kind: cm, jqFilter: .absent, executeHookOnEvent: [Added], executeHookOnSynchronization: false, includeSnapshotsFrom: [settings], `+here+"}]", "")
	r.hook("group", `kubernetes:
- {name: secrets, kind: Secret, group: all, `+here+`}
- {name: maps, kind: ConfigMap, group: all, jqFilter: ".metadata.name, .data.v", keepFullObjectsInMemory: false, `+here+"}", "")
	r.start().AwaitReady(t)

	c := configMap("c", "3")
	for i, step := range []func(){func() {}, func() { r.apply(c) }, func() { r.apply(configMap("c", "4")) }, func() { r.Delete(t, r.ns, c) }} {
		step()
		for _, name := range []string{"plain", "filtered", "group"} {
			r.lines(name, i+1)
		}
	}
	for name, runs := range map[string]int{"startup": 1, "schedule": 1, "plain": 4, "filtered": 4, "empty": 1, "schedule-snapshots": 1, "event-snapshots": 1, "group": 4} {
		r.compareGolden(name, r.lines(name, runs)[:runs])
	}

	// Eight bindings ask for three different things. A client may try a streamed list before each watch.
	lab.Eventually(t, func() error {
		watches := map[bool]int{}
		for _, q := range r.Requests(t, r.user.Name) {
			if q.Verb == "watch" {
				watches[strings.Contains(q.URI, "sendInitialEvents=true")]++
			}
		}
		if max(watches[true], watches[false]) != 3 {
			return fmt.Errorf("want 3 watches, got %v", r.Requests(t, r.user.Name))
		}
		return nil
	})
	if writes := r.Writes(t, r.user.Name); len(writes) > 0 {
		t.Errorf("hooks that ask for nothing led to writes: %v", writes)
	}
}

// compareGolden compares runs, one a line, with what differs between clusters taken out.
func (r *fixture) compareGolden(name string, runs []string) {
	var got strings.Builder
	for _, run := range runs {
		var contexts any
		lab.Must(r.t, json.Unmarshal([]byte(strings.ReplaceAll(run, r.ns, "test")), &contexts))
		dropVolatile(contexts)
		lab.Must(r.t, json.NewEncoder(&got).Encode(contexts))
	}
	path := filepath.Join("testdata", name+".jsonl")
	if *update {
		lab.Must(r.t, os.WriteFile(path, []byte(got.String()), 0o644))
	}
	if diff := cmp.Diff(lab.ReadFile(r.t, path), got.String()); diff != "" {
		r.t.Errorf("%s (-want +got):\n%s", path, diff)
	}
}

func dropVolatile(value any) {
	switch v := value.(type) {
	case []any:
		for _, element := range v {
			dropVolatile(element)
		}
	case map[string]any:
		for _, key := range []string{"uid", "resourceVersion", "creationTimestamp", "managedFields"} {
			delete(v, key)
		}
		for _, field := range v {
			dropVolatile(field)
		}
	}
}

func TestObjectsEnterAndLeaveSelectors(t *testing.T) {
	r := newFixture(t)
	other := r.Namespace(t)
	labelled := func(name, label string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s, labels: {app: %s}}}\n---\n", name, label)
	}
	namespace := func(name, label string) string {
		return fmt.Sprintf("{apiVersion: v1, kind: Namespace, metadata: {name: %s, labels: {team: %s}}}", name, label)
	}
	r.apply(namespace(r.ns, r.ns))
	r.apply(labelled("in", "web") + labelled("out", "db") + labelled("excluded", "web"))
	r.ApplyIn(t, other, labelled("far", "web"))
	r.hook("watch", `kubernetes:
- kind: ConfigMap
  jqFilter: .metadata.name
  labelSelector: {matchLabels: {app: web}}
  fieldSelector: {matchExpressions: [{field: metadata.name, operator: NotEquals, value: excluded}]}
  namespace: {labelSelector: {matchLabels: {team: $NS}}}`, "")
	r.start()
	for i, change := range []string{labelled("out", "web"), labelled("in", "db"), namespace(other, r.ns)} {
		r.seen("watch", i+1)
		r.apply(change)
	}
	wantLines(t, r.seen("watch", 4), "Synchronization in", "Event Added out", "Event Deleted in", "Event Added far")

	// A namespace that stops matching reports nothing. Its object is Added when it matches again, so it had left the snapshot.
	r.apply(namespace(r.ns, "none"))
	r.apply(namespace(r.ns, r.ns))
	wantLines(t, r.seen("watch", 5)[4:], "Event Added out")

	// A namespace that is deleted does report its objects, even if their own events never come.
	r.Kubectl(t, "delete", "namespace", other, "--wait=false")
	terminating, err := r.Clientset.CoreV1().Namespaces().Get(t.Context(), other, metav1.GetOptions{})
	lab.Must(t, err)
	terminating.Spec.Finalizers = nil
	_, err = r.Clientset.CoreV1().Namespaces().Finalize(t.Context(), terminating, metav1.UpdateOptions{})
	lab.Must(t, err)
	wantLines(t, r.seen("watch", 6)[5:], "Event Deleted far")
}

func TestKindThatCannotBeWatchedIsListed(t *testing.T) {
	r := newFixture(t)
	r.hook("status", "kubernetes: [{kind: ComponentStatus, jqFilter: .kind, nameSelector: [etcd-0]}]", "")
	r.start()
	wantLines(t, r.seen("status", 1), "Synchronization ComponentStatus")
}

func TestHookGetsItsFolderKubectlAndNoneOfSignpostsSettings(t *testing.T) {
	r := newFixture(t)
	r.apply(configMap("a", "$(touch $OUT/ran)"))
	r.hook("sub/env", "kubernetes: [{kind: cm, "+here+"}]", `
echo "$# $(basename "$PWD") $MINE $(env | grep -c -e hunter2 -e touch) $(kubectl -n "$NS" get cm -o name)" >> "$OUT/facts"
echo "$BINDING_CONTEXT_PATH" >> "$OUT/facts"; echo hello`)
	o := r.startWith([]string{"MINE=kept", "SIGNPOST_RFC2136_TSIG_SECRET=hunter2"}, "--context=lab")
	facts := r.lines("facts", 2)
	wantLines(t, facts[:1], "0 sub kept 0 configmap/a")
	awaitLine(t, o, "msg=hello", "hook=sub/env")
	lab.Eventually(t, func() error {
		if _, err := os.Stat(facts[1]); err == nil {
			return fmt.Errorf("%s outlives the run", facts[1])
		}
		return nil
	})
}

func TestOnlyTheLeaderRunsHooksAndItsSuccessorStartsAfresh(t *testing.T) {
	r := newFixture(t)
	r.hook("watch", "onStartup: 1\nkubernetes: [{kind: cm, jqFilter: .metadata.name, "+here+"}]", "")
	env := []string{"POD_NAMESPACE=" + r.ns}
	leader := r.startWith(env, "--leader-elect")
	r.seen("watch", 2)
	r.startWith(env, "--leader-elect").AwaitReady(t).AwaitLog(t, "standing by")
	r.apply(configMap("a", "1"))
	r.seen("watch", 3)
	if code := leader.Stop(t); code != 0 {
		t.Errorf("exit code %d", code)
	}
	wantLines(t, r.seen("watch", 5), "", "Synchronization", "Event Added a", "", "Synchronization a")
}
