package hooks_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
)

// The package has a network of its own, since the API server calls webhooks on port 443.
func TestMain(m *testing.M) { lab.Isolated(m) }

// fixture is a namespace, a folder of hooks, and a folder ($OUT) in which they record their runs.
type fixture struct {
	*cluster.Cluster
	t            *testing.T
	ns, dir, out string
	user         cluster.User
}

func newFixture(t *testing.T) *fixture {
	t.Parallel()
	c := cluster.Shared(t)
	return &fixture{Cluster: c, t: t, ns: c.Namespace(t), dir: t.TempDir(), out: t.TempDir(), user: c.NewUser(t)}
}

// hook writes a hook that keeps the contexts of each run as a line in $OUT/NAME, and then runs body. $NS works in both texts.
func (r *fixture) hook(name, config, body string) {
	lab.WriteFile(r.t, r.dir, name, fmt.Sprintf(`#!/usr/bin/env bash
if [ "$1" = --config ]; then cat <<CONFIG
configVersion: v1
%s
CONFIG
exit; fi
cat "$BINDING_CONTEXT_PATH" >> "$OUT/%s"
%s
`, config, filepath.Base(name), body))
}

func (r *fixture) start(args ...string) *lab.Operator { return r.startWith(nil, args...) }

func (r *fixture) startWith(env []string, args ...string) *lab.Operator {
	r.t.Helper()
	env = append(env, "NS="+r.ns, "OUT="+r.out, "TMPDIR="+r.t.TempDir(), pathWithKubectl(r.t))
	o := lab.SignpostEnv(r.t, env, append([]string{"hooks", "--hooks-dir", r.dir, "--kubeconfig", r.user.Kubeconfig}, args...)...)
	// A kill would leave a running hook to write into folders that are being removed.
	r.t.Cleanup(func() { o.Stop(r.t) })
	return o
}

func pathWithKubectl(t *testing.T) string {
	return "PATH=" + filepath.Dir(lab.Tool(t, "kubectl")) + ":" + os.Getenv("PATH")
}

func (r *fixture) apply(manifests string) {
	r.t.Helper()
	r.ApplyIn(r.t, r.ns, manifests)
}

// lines returns the complete lines of a file in $OUT, once there are at least n.
func (r *fixture) lines(name string, n int) (lines []string) {
	r.t.Helper()
	lab.Eventually(r.t, func() error {
		text, _ := os.ReadFile(filepath.Join(r.out, name)) // it is missing until the first run
		lines = strings.Split(string(text), "\n")
		if lines = lines[:len(lines)-1]; len(lines) < n {
			return fmt.Errorf("%s has %d lines, want %d: %q", name, len(lines), n, lines)
		}
		return nil
	})
	return lines
}

// seen waits until a hook has had n contexts, and returns them as "TYPE EVENT RESULTS".
func (r *fixture) seen(name string, n int) (seen []string) {
	r.t.Helper()
	type item struct{ FilterResult string }
	for runs := 1; len(seen) < n; runs++ {
		var contexts []struct {
			item
			Type, WatchEvent string
			Objects          []item
		}
		lab.Must(r.t, json.Unmarshal([]byte(r.lines(name, runs)[runs-1]), &contexts))
		for _, c := range contexts {
			words := []string{c.Type, c.WatchEvent, c.FilterResult}
			for _, o := range c.Objects {
				words = append(words, o.FilterResult)
			}
			seen = append(seen, strings.Join(strings.Fields(strings.Join(words, " ")), " "))
		}
	}
	return seen
}

func (r *fixture) awaitValue(want string, get ...string) {
	r.t.Helper()
	lab.Eventually(r.t, func() error {
		if got := lab.Exec(r.t, r.Command("kubectl", append([]string{"-n", r.ns, "get"}, get...)...)); got.Stdout != want {
			return fmt.Errorf("kubectl get %s: %+v, want %q", get, got, want)
		}
		return nil
	})
}

func wantLines(t *testing.T, got []string, want ...string) {
	t.Helper()
	if fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
		t.Errorf("got  %q\nwant %q", got, want)
	}
}

// awaitLine waits for a line of the log that has all the texts.
func awaitLine(t *testing.T, o *lab.Operator, texts ...string) {
	t.Helper()
	o.Await(t, func() error {
	lines:
		for line := range strings.Lines(o.Logs()) {
			for _, text := range texts {
				if !strings.Contains(line, text) {
					continue lines
				}
			}
			return nil
		}
		return fmt.Errorf("no line of the log has all of %q", texts)
	})
}

func configMap(name, value string) string {
	return fmt.Sprintf("{apiVersion: v1, kind: ConfigMap, metadata: {name: %s}, data: {v: %q}}\n---\n", name, value)
}
