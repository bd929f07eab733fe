package hook

import (
	"reflect"
	"strings"
	"testing"
	"time"
)

const fullConfig = `
configVersion: v1
onStartup: -3
schedule:
- {crontab: "*/5 * * * *", includeSnapshotsFrom: [pods]}
- {name: fast, crontab: "*/10 * * * * *", group: all, queue: q, allowFailure: true}
kubernetes:
- name: pods
  kind: po
  executeHookOnEvent: [Added]
  nameSelector: {matchNames: [b, a]}
  labelSelector: {matchLabels: {app: web}, matchExpressions: [{key: tier, operator: NotIn, values: [db]}]}
  fieldSelector: {matchExpressions: [{field: status.phase, operator: "!=", value: Failed}]}
  namespace: {nameSelector: {matchNames: [x1]}, labelSelector: {matchLabels: {env: prod}}}
  jqFilter: .metadata.labels
  resynchronizationPeriod: 1h
- {kind: ConfigMap, group: all, watchEvent: [], executeHookOnSynchronization: false, keepFullObjectsInMemory: false}
settings: {executionMinInterval: 2s, executionBurst: 4}
`

func mustParse(t *testing.T, text string) *config {
	t.Helper()
	c, err := parseConfig([]byte(text))
	if err != nil {
		t.Fatal(err)
	}
	return c
}

func equal[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Errorf("%s:\n got %+v\nwant %+v", what, got, want)
	}
}

func wantError(t *testing.T, err error, text string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), text) {
		t.Errorf("got error %v, want one with %q", err, text)
	}
}

func TestConfigIsReadWithItsDefaults(t *testing.T) {
	c := mustParse(t, fullConfig)
	pods, maps := c.watches[0], c.watches[1]
	equal(t, "order, rate, burst", []any{*c.startupOrder, float64(c.rate), c.burst}, []any{-3, 0.5, 4})
	equal(t, "scope", pods.scope, scope{
		labels: "app=web,tier notin (db)", namespaces: []string{"x1"}, namespaceLabels: "env=prod",
		fields: []string{"status.phase!=Failed,metadata.name=a", "status.phase!=Failed,metadata.name=b"},
	})
	equal(t, "events", [][]watchEvent{pods.events, maps.events}, [][]watchEvent{{added}, nil})
	equal(t, "switches", []bool{pods.runOnSync, pods.holdEvents, pods.keepObjects, maps.runOnSync, maps.holdEvents, maps.keepObjects}, []bool{true, true, true, false, false, false})
	equal(t, "unnamed watch", maps.name, "kubernetes")
	equal(t, "first schedule", c.schedules[0].binding, binding{name: "schedule", queue: "main", snapshots: []*watchBinding{pods}})
	equal(t, "second schedule", c.schedules[1].binding, binding{name: "fast", queue: "q", group: "all", allowFailure: true, snapshots: []*watchBinding{maps}})
	noon := time.Date(2030, 1, 1, 12, 0, 0, 0, time.UTC)
	equal(t, "five fields", c.schedules[0].schedule.Next(noon).Sub(noon), 5*time.Minute)
	equal(t, "six fields", c.schedules[1].schedule.Next(noon).Sub(noon), 10*time.Second)
}

func TestConfigAsPeopleWriteItEqualsTheCleanOne(t *testing.T) {
	want := mustParse(t, `
configVersion: v1
kubernetes:
- {name: p, kind: Pod, executeHookOnEvent: [Added], includeSnapshotsFrom: [p], namespace: {nameSelector: {matchNames: [a]}}, labelSelector: {matchLabels: {v: "1"}}}`)
	for _, text := range []string{
		"---\r\nconfigVersion: v1\r\nkubernetes:\r\n- {name: p, kind: Pod, watchEvent: [added], includeSnapshotsFrom: p, namespace: {nameSelector: [a, a]}, labelSelector: {matchLabels: {v: '1'}}}\r\n",
		"\t{\n\t\"configVersion\": \"v1\",\n\t\"kubernetes\": [{\"name\": \"p\", \"kind\": \"Pod\", \"executeHookOnEvent\": \"Added\", \"includeSnapshotsFrom\": [\"p\"],\n\t\t\"namespace\": {\"nameSelector\": [\"a\"]}, \"labelSelector\": {\"matchLabels\": {\"v\": \"1\"}}}]}",
	} {
		equal(t, text, mustParse(t, text), want)
	}
}

func TestEventsAreHeldUnlessABindingWithItsOwnQueueSaysNot(t *testing.T) {
	c := mustParse(t, `{configVersion: v1, kubernetes: [{kind: Pod, waitForSynchronization: false}, {kind: Pod, waitForSynchronization: false, queue: q}]}`)
	equal(t, "held", []bool{c.watches[0].holdEvents, c.watches[1].holdEvents}, []bool{true, false})
}

var brokenConfigs = map[string]string{
	``: "it is empty",
	`{configVersion: v1, kubernetes: [{kind: a, labelSelector: {matchLabels: {v: 1.10}}}]}`: "put the value in quotes",
	`hello`:                             "not a YAML or JSON mapping",
	`onKubernetesEvent: []`:             "configVersion is missing",
	`{configVersion: v2, onStartup: 1}`: `configVersion is "v2"`,
	`configVersion: v1`:                 "no binding",
	`{configVersion: v1, onStartup: 1, onStartup: 2}`:                                                                                             "already set",
	`{configVersion: v1, onStartup: soon}`:                                                                                                        "onStartup cannot be of type string",
	`{configVersion: v1, onStartup: 1, shedule: []}`:                                                                                              `unknown field "shedule"`,
	`{"configVersion": "v1", "onStartup": 1, "onStartup": 2}`:                                                                                     "duplicate field",
	`{configVersion: v1, kubernetesValidating: [{name: a.b}]}`:                                                                                    "at least three parts",
	`{configVersion: v1, kubernetesMutating: [{name: a.b.c}]}`:                                                                                    "kubernetesMutating[0]: rules is required",
	`{configVersion: v1, kubernetesMutating: [{name: a.b.c, rules: [{}]}]}`:                                                                       "rules[0] needs",
	`{configVersion: v1, kubernetesValidating: [{name: a.b.c, timeoutSeconds: 31}]}`:                                                              "use 1 to 30",
	`{configVersion: v1, kubernetesValidating: [{name: a.b.c, failurePolicy: Never}]}`:                                                            "use Fail or Ignore",
	`{configVersion: v1, kubernetesCustomResourceConversion: [{name: a}]}`:                                                                        "crdName",
	`{configVersion: v1, kubernetesCustomResourceConversion: [{name: a, crdName: a.b, conversions: [{toVersion: v1}]}]}`:                          "needs fromVersion",
	`{configVersion: v1, onStartup: 1, settings: {executionMinInterval: 3}}`:                                                                      "executionMinInterval",
	`{configVersion: v1, onStartup: 1, settings: {executionBurst: -1}}`:                                                                           "executionBurst",
	`{configVersion: v1, schedule: [{name: a}]}`:                                                                                                  "schedule[0]: crontab",
	`{configVersion: v1, schedule: [{crontab: TZ=UTC}]}`:                                                                                          "needs five fields",
	`{configVersion: v1, schedule: [{crontab: "61 * * * *"}]}`:                                                                                    "above maximum",
	`{configVersion: v1, schedule: [{crontab: "0 0 30 2 *"}]}`:                                                                                    "never comes",
	`{configVersion: v1, schedule: [{crontab: "@daily", includeSnapshotsFrom: [a]}]}`:                                                             "names 0",
	`{configVersion: v1, kubernetes: [{kind: a}, {kind: b, includeSnapshotsFrom: [kubernetes]}]}`:                                                 "names 2",
	`{configVersion: v1, kubernetes: [{name: a}]}`:                                                                                                "kubernetes[0]: kind is required",
	`{configVersion: v1, kubernetes: [{kind: a, jqFilter: ".["}]}`:                                                                                "jqFilter",
	`{configVersion: v1, kubernetes: [{kind: a, jqFilter: "nope(1)"}]}`:                                                                           "function not defined",
	`{configVersion: v1, kubernetes: [{kind: a, executeHookOnEvent: [Created]}]}`:                                                                 "use Added, Modified or Deleted",
	`{configVersion: v1, kubernetes: [{kind: a, labelSelector: {app: web}}]}`:                                                                     `unknown field "app"`,
	`{configVersion: v1, kubernetes: [{kind: a, labelSelector: {matchExpressions: [{key: a, operator: In}]}}]}`:                                   "labelSelector",
	`{configVersion: v1, kubernetes: [{kind: a, nameSelector: {matchName: [a]}}]}`:                                                                `unknown field "matchName"`,
	`{configVersion: v1, kubernetes: [{kind: a, namespace: {nameSelector: {matchNames: [""]}}}]}`:                                                 "not a namespace's name",
	`{configVersion: v1, kubernetes: [{kind: a, fieldSelector: {matchExpressions: [{field: a, operator: In}]}}]}`:                                 "use Equals or NotEquals",
	`{configVersion: v1, kubernetes: [{kind: a, nameSelector: [a], fieldSelector: {matchExpressions: [{field: metadata.name, operator: "="}]}}]}`: "not both",
}

func TestBrokenConfigSaysWhatIsWrong(t *testing.T) {
	for text, want := range brokenConfigs {
		_, err := parseConfig([]byte(text))
		wantError(t, err, want)
	}
}

func FuzzConfig(f *testing.F) {
	f.Add([]byte(fullConfig))
	for text := range brokenConfigs {
		f.Add([]byte(text))
	}
	f.Fuzz(func(t *testing.T, text []byte) {
		c, err := parseConfig(text)
		if err != nil {
			return
		}
		if c.burst < 1 || c.rate <= 0 {
			t.Errorf("the hook could never run: rate %v, burst %d", c.rate, c.burst)
		}
		for _, w := range c.watches {
			if w.name == "" || w.queue == "" || w.kind == "" || len(w.scope.fields) == 0 {
				t.Errorf("incomplete binding %+v", w)
			}
		}
		for _, s := range c.schedules {
			if now := time.Now(); !s.schedule.Next(now).After(now) {
				t.Error("the schedule would fire without pause")
			}
		}
	})
}
