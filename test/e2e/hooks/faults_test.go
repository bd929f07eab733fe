package hooks_test

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signpost-dev/signpost/test/lab"
)

func TestBrokenConfigsStopTheStartAndNameTheirHooks(t *testing.T) {
	r := newFixture(t)
	r.hook("good", "onStartup: 1", "")
	r.hook("sub/typo", "shedule: []", "")
	r.hook("webhook", "kubernetesValidating: [{name: a.example.com}]", "")
	lab.WriteFile(t, r.dir, "crash", "#!/bin/sh\necho NAMESPACE is not set >&2; exit 2")
	lab.WriteFile(t, r.dir, "flood", "#!/bin/sh\nexec yes")
	o := r.start()
	if code := o.Wait(t); code == 0 {
		t.Error("exit code 0")
	}
	awaitLine(t, o, "hook sub/typo", `unknown field "shedule"`)
	awaitLine(t, o, "hook webhook", "rules is required")
	awaitLine(t, o, "hook crash", "exit status 2: NAMESPACE is not set")
	awaitLine(t, o, "hook flood", "printed more than")
	wantLines(t, r.lines("good", 0))
}

func TestUnknownKindStopsTheStartAndNamesTheHook(t *testing.T) {
	r := newFixture(t)
	r.hook("typo", "kubernetes: [{name: pods, kind: Podd}]", "")
	o := r.start()
	if code := o.Wait(t); code == 0 {
		t.Error("exit code 0")
	}
	awaitLine(t, o, `hook typo: binding "pods"`, `no kind "Podd"`)
}

func TestFailingHookIsNamedAndRetriedUntilItSucceeds(t *testing.T) {
	r := newFixture(t)
	r.hook("flaky", "onStartup: 1", `[ -e "$OUT/tried" ] || { touch "$OUT/tried"; echo the firewall is down >&2; exit 7; }`)
	o := r.start()
	awaitLine(t, o, "level=ERROR", "hook=flaky", "exit status 7: the firewall is down")
	o.AwaitReady(t)
	for _, result := range []string{`result="failed"`, `result="succeeded"`} {
		if n := o.Metric(t, "signpost_hook_runs_total", `hook="flaky"`, result); n != 1 {
			t.Errorf("%v runs with %s, want 1", n, result)
		}
	}
}

// stubborn leaves a child that ignores SIGTERM, and waits for it.
const stubborn = `(trap '' TERM; exec sleep 600) >/dev/null 2>&1 & echo $! >> "$OUT/pid"; wait`

func (r *fixture) awaitChildGone() {
	r.t.Helper()
	path := "/proc/" + r.lines("pid", 1)[0] + "/stat"
	lab.Eventually(r.t, func() error {
		if stat, err := os.ReadFile(path); err == nil && !strings.Contains(string(stat), ") Z ") {
			return fmt.Errorf("the hook's child lives: %s", stat)
		}
		return nil
	})
}

func TestHangingHookIsNamedAndKilledWithItsChildren(t *testing.T) {
	r := newFixture(t)
	r.hook("hangs", "kubernetes: [{kind: cm, allowFailure: true, "+here+"}]", stubborn)
	r.hook("next", "kubernetes: [{kind: cm, "+here+"}]", "")
	awaitLine(t, r.start("--hook-timeout=3s"), "hook=hangs", "timed out after 3s")
	r.awaitChildGone()
	r.lines("next", 1)
}

func TestHookThatHangsOnConfigIsNamed(t *testing.T) {
	r := newFixture(t)
	lab.WriteFile(t, r.dir, "hangs", "#!/bin/sh\nsleep 600")
	awaitLine(t, r.start("--hook-timeout=100ms"), "hook hangs: --config: timed out")
}

func TestStopEndsTheRunningHook(t *testing.T) {
	r := newFixture(t)
	r.hook("hangs", "onStartup: 1", stubborn)
	o := r.start()
	r.lines("pid", 1)
	if code := o.Stop(t); code != 0 {
		t.Errorf("exit code %d", code)
	}
	r.awaitChildGone()
}

// grant gives a new ServiceAccount's identity to the fixture, and returns a function that sets its rules.
func (r *fixture) grant(kind string) func(rules string) {
	r.user = r.ServiceAccount(r.t, r.ns, "hooks")
	return func(rules string) {
		r.apply(fmt.Sprintf(`{apiVersion: rbac.authorization.k8s.io/v1, kind: %[1]s, metadata: {name: %[2]s}, rules: %[3]s}
---
{apiVersion: rbac.authorization.k8s.io/v1, kind: %[1]sBinding, metadata: {name: %[2]s},
 roleRef: {apiGroup: rbac.authorization.k8s.io, kind: %[1]s, name: %[2]s}, subjects: [{kind: ServiceAccount, name: hooks, namespace: %[2]s}]}`, kind, r.ns, rules))
		r.AwaitRBAC(r.t)
	}
}

func TestHookWithoutRightsHoldsUpOnlyItselfAndStartsOnceItHasThem(t *testing.T) {
	r := newFixture(t)
	allow := r.grant("Role")
	allow(`[{apiGroups: [""], resources: [configmaps], verbs: [list, watch]}]`)
	r.hook("a-pods", "kubernetes: [{kind: Pod, "+here+"}]", "")
	r.hook("b-maps", "kubernetes: [{kind: ConfigMap, "+here+"}]", "")
	o := r.start()
	awaitLine(t, o, "hook=a-pods", "allow the hooks' ServiceAccount", "pods is forbidden")
	r.lines("b-maps", 1)
	if _, err := lab.Get(o.URL + "/readyz"); err == nil || !strings.Contains(err.Error(), "a-pods") {
		t.Errorf("/readyz gave %v, want a failure that names the hook", err)
	}
	wantLines(t, r.lines("a-pods", 0))
	allow(`[{apiGroups: [""], resources: [configmaps, pods], verbs: [list, watch]}]`)
	r.lines("a-pods", 1)
	o.AwaitReady(t)
}

func TestLargeEditsBehindAFailingHookStayUnder200MiBAndEndInOneSynchronization(t *testing.T) {
	r := newFixture(t)
	lab.WriteFile(t, r.dir, "stuck", `#!/bin/sh
[ "$1" = --config ] && exec echo "{configVersion: v1, kubernetes: [{kind: cm, jqFilter: .data.edit, `+here+`}]}"
[ -e "$OUT/broken" ] && exit 1
jq -c 'map([.type, .objects[]?.filterResult] | join(" "))' "$BINDING_CONTEXT_PATH" >> "$OUT/runs"`)
	o := r.start()
	r.lines("runs", 1)
	broken := lab.WriteFile(t, r.out, "broken", "")
	large := &corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "large"}, Data: map[string]string{"text": strings.Repeat("x", 200_000)}}
	configMaps := r.Clientset.CoreV1().ConfigMaps(r.ns)
	_, err := configMaps.Create(t.Context(), large, metav1.CreateOptions{})
	lab.Must(t, err)
	for i := range 600 {
		large.Data["edit"] = fmt.Sprint(i + 1)
		_, err := configMaps.Update(t.Context(), large, metav1.UpdateOptions{})
		lab.Must(t, err)
	}
	lab.Must(t, os.Remove(broken))
	if run := r.lines("runs", 2)[1]; !regexp.MustCompile(`^\["Synchronization \d+"\]$`).MatchString(run) {
		t.Errorf("the mended hook got %.100s, want one Synchronization", run)
	}
	_, peak, _ := strings.Cut(lab.ReadFile(t, fmt.Sprintf("/proc/%d/status", o.PID())), "VmHWM:")
	var kiB int
	_, err = fmt.Sscan(peak, &kiB)
	lab.Must(t, err)
	if t.Logf("the peak was %d MiB", kiB>>10); kiB>>10 >= 200 {
		t.Errorf("the process took %d MiB", kiB>>10)
	}
}
