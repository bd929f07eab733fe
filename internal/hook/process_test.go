package hook

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/signpost-dev/signpost/test/lab"
)

func TestDiscoveryFollowsShellOperatorsRules(t *testing.T) {
	dir := t.TempDir()
	for _, name := range []string{"b.sh", "a/z", "a.py", ".hidden", "lib/x", "a/lib/x", "x.yaml", "x.json", "x.md", "x.txt", "..2030_01/mounted", "..2030_01/sub/deep"} {
		lab.WriteFile(t, dir, name, "#!/bin/sh")
	}
	lab.WriteFile(t, dir, "forgotten.sh", "not executable")
	for link, target := range map[string]string{"..data": "..2030_01", "mounted": "..data/mounted", "sub": "..data/sub", "a/loop": ".."} {
		lab.Must(t, os.Symlink(target, filepath.Join(dir, link)))
	}
	var log strings.Builder
	names, err := discover(dir, slog.New(slog.NewTextHandler(&log, nil)))
	lab.Must(t, err)
	equal(t, "hooks", names, []string{"a.py", "a/z", "b.sh", "mounted", "sub/deep"})
	equal(t, "warnings", []int{strings.Count(log.String(), "\n"), strings.Count(log.String(), "file=forgotten.sh")}, []int{1, 1})
}

func runScript(t *testing.T, script string) (log string, err error) {
	var out strings.Builder
	err = process{path: lab.WriteFile(t, t.TempDir(), "hook", script), timeout: lab.Patience, log: slog.New(slog.NewTextHandler(&out, nil))}.run(t.Context())
	return out.String(), err
}

func TestOutputIsBoundedAndTheLastErrorLineSurvives(t *testing.T) {
	log, err := runScript(t, "#!/bin/sh\nhead -c 5000000 /dev/zero | tr '\\0' x; seq 50000 >&2; printf 'the cause' >&2; exit 3")
	wantError(t, err, "exit status 3: the cause")
	equal(t, "lines", strings.Count(log, "\n"), 1+maxOutputLines+1)
	equal(t, "bytes of the long line", strings.Count(log, "xx")*2, maxLineBytes)
}

func TestMissingInterpreterIsExplained(t *testing.T) {
	_, err := runScript(t, "#!/bin/sh\r\ntrue\r\n")
	wantError(t, err, "carriage return")
}

// shell runs a script that uses the library on the given contexts.
func shell(t *testing.T, script, contexts string, args ...string) lab.Result {
	dir := t.TempDir()
	path := lab.WriteFile(t, dir, "hook.sh", "source "+lab.WriteFile(t, dir, "shell_lib.sh", ShellLib)+"\n"+script+"\nhook::run \"$@\"\n")
	return lab.Exec(t, lab.Command{Name: "bash", Args: append([]string{path}, args...), Env: []string{contextVariable + "=" + lab.WriteFile(t, dir, "contexts", contexts)}})
}

func TestShellLibCallsTheMostSpecificHandler(t *testing.T) {
	script := `
for name in __config__ __on_startup __on_schedule::s __on_group::g __main__ __on_kubernetes::a \
  __on_kubernetes::{a::added,a::added_or_modified,b::synchronization,b::modified,b::deleted}; do
  eval "$name() { echo $name \${BINDING_CONTEXT_CURRENT_INDEX:-}; exit 0; }"
done`
	equal(t, "config", shell(t, script, "", "--config"), lab.Result{Stdout: "__config__\n"})
	equal(t, "handlers", shell(t, script, `[{"binding":"onStartup"}, {"binding":"s","type":"Schedule"}, {"binding":"a","type":"Group","groupName":"g"},
		{"binding":"a","type":"Event","watchEvent":"Added"}, {"binding":"a","type":"Event","watchEvent":"Modified"}, {"binding":"a","type":"Event","watchEvent":"Deleted"},
		{"binding":"b","type":"Synchronization"}, {"binding":"b","type":"Event","watchEvent":"Modified"}, {"binding":"b","type":"Event","watchEvent":"Deleted"},
		{"binding":"two words *","type":"Schedule"}]`), lab.Result{Stdout: `__on_startup 0
__on_schedule::s 1
__on_group::g 2
__on_kubernetes::a::added 3
__on_kubernetes::a::added_or_modified 4
__on_kubernetes::a 5
__on_kubernetes::b::synchronization 6
__on_kubernetes::b::modified 7
__on_kubernetes::b::deleted 8
__main__ 9
`})
}

func TestShellLibReadsTheContext(t *testing.T) {
	got := shell(t, `__main__() {
  context::get "labels.'a.b/c'"; context::get 'labels."a.b/c"'; context::get list.1; context::get --required '.list[0]'; context::get absent
  context::jq -r .binding; context::global::jq length
  for check in "has empty" "has absent" "has absent.deep" "has list.2" "is_true on" "is_true off" "is_false off" "is_false empty" "is_null empty" "is_null off"; do
    if context::$check; then echo "$check"; fi
  done
}`, `[{"binding":"b","type":"Schedule","labels":{"a.b/c":"$(text)"},"list":[4,5],"empty":null,"on":true,"off":false}]`)
	equal(t, "result", got, lab.Result{Stdout: "$(text)\n$(text)\n5\n4\nnull\nb\n1\nhas empty\nis_true on\nis_false off\nis_null empty\n"})
}

func TestShellLibStopsAtTheFirstFailureAndSaysWhere(t *testing.T) {
	for script, want := range map[string]string{
		"__main__() {\nfalse\necho after\n}":                       "hook.sh:3: exit status 1\n",
		"__main__() { context::get --required nope; echo after; }": "has no nope",
		"": "define one of: __on_schedule::s __main__",
	} {
		got := shell(t, script, `[{"binding":"s","type":"Schedule"},{"binding":"s","type":"Schedule"}]`)
		if got.Code != 1 || got.Stdout != "" || strings.Count(got.Stderr, want) != 1 {
			t.Errorf("%q gave %+v, want exit status 1 and %q once", script, got, want)
		}
	}
}

func TestShellLibLeavesBracketsToJQAndExitsAfterTheConfig(t *testing.T) {
	got := shell(t, `__main__() { context::get 'objects[].object.my-name'; context::get 'objects[-1].object.my-name'; context::get 'objects | length'; }`,
		`[{"binding":"b","type":"Synchronization","objects":[{"object":{"my-name":"a"}},{"object":{"my-name":"b"}}]}]`)
	equal(t, "paths", got, lab.Result{Stdout: "a\nb\nb\n2\n"})
	equal(t, "config", shell(t, "__config__() { echo config; }\nhook::run \"$@\"\necho later", "", "--config"), lab.Result{Stdout: "config\n"})
}

func TestShellLibCallsWebhookHandlers(t *testing.T) {
	got := shell(t, `for name in __on_validating::a.b.c __on_mutating::a.b.c __on_conversion::c __on_conversion::c::example.com.v1::v2; do eval "$name() { echo $name; }"; done`,
		`[{"binding":"a.b.c","type":"Validating"}, {"binding":"a.b.c","type":"Mutating"},
		{"binding":"c","type":"Conversion","fromVersion":"example.com/v1","toVersion":"v2"}, {"binding":"c","type":"Conversion","fromVersion":"v2","toVersion":"v3"}]`)
	equal(t, "handlers", got, lab.Result{Stdout: "__on_validating::a.b.c\n__on_mutating::a.b.c\n__on_conversion::c::example.com.v1::v2\n__on_conversion::c\n"})
}
