package hook

import (
	"net/http/httptest"
	"slices"
	"strconv"
	"strings"
	"testing"
)

const patchStream = `
---
operation: CreateOrUpdate
object: "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, namespace: x1}}"
---
# nothing
---
{operation: MergePatch, kind: cm, name: a, subresource: /status, ignoreHookError: true, mergePatch: "data: {a: b}"}
`

func TestPatchesComeAsYAMLOrAsJSON(t *testing.T) {
	yaml, err := parsePatches([]byte(patchStream))
	equal(t, "error", err, nil)
	json, err := parsePatches([]byte(`{"operation":"CreateOrUpdate","object":{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a","namespace":"x1"}}}
		{"operation":"MergePatch","kind":"cm","name":"a","subresource":"status","ignoreHookError":true,"mergePatch":{"data":{"a":"b"}}}`))
	equal(t, "error", err, nil)
	equal(t, "patches", yaml, json)
	equal(t, "parsed", []any{len(json), json[0].String(), json[1].applyIfHookFails}, []any{2, "CreateOrUpdate ConfigMap x1/a", true})
}

func TestBrokenPatchRefusesTheWholeFile(t *testing.T) {
	for text, want := range map[string]string{
		`operation: Remove`:                                             `document 3: operation "Remove"`,
		`{operation: Delete, kind: Pod}`:                                "needs kind and name",
		`{operation: Create}`:                                           "object is missing",
		`{operation: Create, object: {kind: Pod}}`:                      "needs apiVersion",
		`{operation: JQPatch, kind: Pod, name: a}`:                      "needs jqFilter",
		`{operation: JSONPatch, kind: Pod, name: a, jsonPatch: {a: b}}`: "jsonPatch is missing, or is not of the right form",
		`{operation: [`:                                                 "document 3",
	} {
		patches, err := parsePatches([]byte(patchStream + "---\n" + text))
		wantError(t, err, want)
		equal(t, "patches", len(patches), 0)
	}
}

func FuzzPatches(f *testing.F) {
	f.Add([]byte(patchStream))
	f.Add([]byte(`{"operation":"JQPatch","kind":"a","name":"b","jqFilter":"."}{"operation":"Delete"}`))
	f.Fuzz(func(t *testing.T, text []byte) {
		patches, _ := parsePatches(text)
		for _, p := range patches {
			if p.kind == "" || p.name == "" && p.object == nil {
				t.Errorf("%s is about no object", p)
			}
		}
	})
}

func write(m *hookMetrics, hook, text string) error {
	operations, err := parseMetricOperations([]byte(text))
	if err != nil {
		return err
	}
	return m.record(hook, operations)
}

func scrape(m *hookMetrics) []string {
	response := httptest.NewRecorder()
	m.handler().ServeHTTP(response, httptest.NewRequest("GET", "/", nil))
	return slices.DeleteFunc(strings.Split(response.Body.String(), "\n"), func(l string) bool { return l == "" || l[0] == '#' })
}

const metricLines = `{"name":"c","action":"add","value":2,"labels":{"k":"a\"b"}}
{"name":"g","set":7} {"name":"h","action":"observe","value":3,"buckets":[5,1]}
`

func TestMetricsAddUpAndGroupsAreReplaced(t *testing.T) {
	m := newHookMetrics()
	equal(t, "error", write(m, "one", metricLines+`{"group":"x","name":"p","set":1,"labels":{"pod":"old"}} {"group":"y","name":"q","set":1}`), nil)
	equal(t, "error", write(m, "one", metricLines+`{"group":"x","name":"p","set":1,"labels":{"pod":"new"}} {"group":"y","action":"expire"}`), nil)
	equal(t, "error", write(m, "two", `{"name":"c","add":1}`), nil)
	equal(t, "series", scrape(m), []string{
		`c{hook="two"} 1`, `c{hook="one",k="a\"b"} 4`, `g{hook="one"} 7`,
		`h_bucket{hook="one",le="1"} 0`, `h_bucket{hook="one",le="5"} 2`, `h_bucket{hook="one",le="+Inf"} 2`, `h_sum{hook="one"} 6`, `h_count{hook="one"} 2`,
		`p{hook="one",pod="new"} 1`,
	})
}

func TestBadMetricRecordsNothingOfItsRun(t *testing.T) {
	for text, want := range map[string]string{
		`{"name":"c","set":1}`:                                  "was written with add",
		`{"name":"c","add":-1}`:                                 "cannot go down",
		`{"name":"a-b","set":1}`:                                "not a metric's name",
		`{"name":"d","set":1,"labels":{"a-b":"c"}}`:             "cannot be a label's name",
		`{"name":"d","action":"set"}`:                           "needs a value",
		`{"name":"d","value":1}`:                                "use add, set, observe or expire",
		`{"action":"expire"}`:                                   "needs a group",
		`{"name":"d","group":"g","action":"observe","value":1}`: "cannot be used in a group",
		`oops`: "entry 4",
	} {
		m := newHookMetrics()
		wantError(t, write(m, "one", metricLines+text), want)
		equal(t, "series", len(scrape(m)), 0)
	}
}

func FuzzMetrics(f *testing.F) {
	f.Add(metricLines)
	f.Fuzz(func(t *testing.T, text string) {
		m := newHookMetrics()
		if write(m, "hook", text) != nil {
			return
		}
		for _, s := range m.byHook["hook"] {
			if _, err := s.metric(); err != nil {
				t.Errorf("an accepted series cannot be served: %v", err)
			}
		}
	})
}

// Python writes an emoji as a surrogate pair, and PHP escapes slashes.
func TestPatchesMayUseEveryJSONEscape(t *testing.T) {
	const body = `{"data":	{"a": "\ud83d\ude00 \/ \\/ \\ud83d"}}`
	for _, value := range []string{body, strconv.Quote(body)} {
		patches, err := parsePatches([]byte(`{"operation":"MergePatch","kind":"cm","name":"a","mergePatch":` + value + `}`))
		if err != nil {
			t.Fatal(err)
		}
		equal(t, "patch", string(patches[0].body), `{"data":{"a":"😀 / \\/ \\ud83d"}}`)
	}
}

func TestPatchYAMLKeepsWordsDatesAndKeysAsText(t *testing.T) {
	const body = `{labels: {copy: yes, on: off, n: y, 1: 2030-01-02}, real: true, count: 3}`
	for _, value := range []string{body, strconv.Quote(body)} {
		patches, err := parsePatches([]byte("operation: MergePatch\nkind: cm\nname: 2030\nignoreMissingObject: yes\nnote: x\nmergePatch: " + value))
		if err != nil {
			t.Fatal(err)
		}
		p := patches[0]
		equal(t, "patch", string(p.body), `{"count":3,"labels":{"1":"2030-01-02","copy":"yes","n":"y","on":"off"},"real":true}`)
		equal(t, "name and switch", []any{p.name, p.ignoreMissing}, []any{"2030", true})
		wantError(t, p.unknownKey, `"note"`)
	}
}

func TestMetricGroupsExpireAcrossHooks(t *testing.T) {
	m := newHookMetrics()
	equal(t, "error", write(m, "one", `{"group":"x","name":"a","set":1} {"group":"y","name":"b","set":1} {"name":"c","set":1}`), nil)
	wantError(t, write(m, "two", `{"group":"x","action":"expire"} {"name":"c","add":1}`), "was written with set")
	equal(t, "series after a failed run", len(scrape(m)), 3)
	equal(t, "error", write(m, "two", `{"group":"x","name":"a","set":2} {"group":"y","action":"expire"}`), nil)
	equal(t, "series", scrape(m), []string{`a{hook="two"} 2`, `c{hook="one"} 1`})
}
