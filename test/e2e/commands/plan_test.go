package commands_test

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"
	"sigs.k8s.io/yaml"

	"github.com/signpost-dev/signpost/internal/status/view"
	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
)

func TestMain(m *testing.M) { lab.Main(m) }

// service claims NAME.example.com.
func service(name, target string) string {
	return fmt.Sprintf(`---
apiVersion: v1
kind: Service
metadata:
  name: %s
  annotations: {signpost.dev/hostname: %[1]s.example.com, signpost.dev/target: %q}
spec: {ports: [{port: 443}]}
`, name, target)
}

func signpost(t *testing.T, env []string, args ...string) lab.Result {
	t.Helper()
	return lab.Exec(t, lab.SignpostCommand(t, env, args...))
}

// expect checks the exit code, and that the output has each text, however it is spaced.
func expect(t *testing.T, r lab.Result, code int, texts ...string) {
	t.Helper()
	all := strings.Join(strings.Fields(r.Stdout+r.Stderr), " ")
	missing := slices.DeleteFunc(texts, func(text string) bool { return strings.Contains(all, text) })
	if r.Code != code || len(missing) > 0 || strings.Contains(all, "\x1b") {
		t.Errorf("exit code %d, want %d; missing %q in:\n%s%s", r.Code, code, missing, r.Stdout, r.Stderr)
	}
}

func decode[T any](t *testing.T, r lab.Result) (v T) {
	t.Helper()
	if err := yaml.UnmarshalStrict([]byte(r.Stdout), &v); err != nil || r.Stdout == "" {
		t.Fatalf("%v in:\n%s%s", err, r.Stdout, r.Stderr)
	}
	return v
}

func TestPlanForetellsARunAndWritesNothing(t *testing.T) {
	t.Parallel()
	bind, dir := lab.BIND(t, "example.com"), t.TempDir()
	bind.Add(t, "shop.example.com 300 CNAME elsewhere.example.net.")
	flags := append(bind.Flags(), "--owner=home", "-f", dir, "--public-ip-source=fixed:203.0.113.7")
	plan := func(more ...string) lab.Result {
		return signpost(t, bind.Env(), slices.Concat([]string{"plan"}, flags, more)...)
	}
	runUntil := func(name string, want ...string) {
		o := lab.SignpostEnv(t, bind.Env(), append([]string{"run"}, flags...)...)
		lab.AwaitDNS(t, bind.Addr, name, dns.TypeA, want...)
		o.Await(t, func() error {
			if r := plan(); !strings.Contains(r.Stdout, "No changes") {
				return fmt.Errorf("the plan is:\n%s%s", r.Stdout, r.Stderr)
			}
			return nil
		})
		o.Stop(t)
	}
	lab.WriteFile(t, dir, "all.yaml", service("moved", "192.0.2.1")+service("gone", "192.0.2.1"))
	expect(t, plan("--exit-code"), 2, "2 to create")
	runUntil("gone.example.com", "192.0.2.1")
	expect(t, plan("--exit-code"), 0, "No changes.")

	lab.WriteFile(t, dir, "all.yaml", service("moved", "192.0.2.2")+service("new", "public-ip")+service("shop", "192.0.2.3"))
	updates := bind.Updates(t)
	expect(t, plan(), 0, "- gone.example.com A 192.0.2.1 (ttl 60) held", "~ moved.example.com A 192.0.2.1 → 192.0.2.2 (ttl 60)", "+ new.example.com A 203.0.113.7",
		"shop.example.com (Service default/shop at default): Conflict", "1 to create, 1 to update, 1 to delete")
	expect(t, plan("--exit-code"), 3)
	for _, format := range []string{"json", "YAML"} {
		p := decode[view.Plan](t, plan("-o", format))
		p.Changes = slices.DeleteFunc(p.Changes, func(c view.Change) bool { return c.Mark })
		if len(p.Changes) != 3 || p.Changes[1].New.Values[0] != "192.0.2.2" || len(p.Blocked) != 1 {
			t.Errorf("%s: %+v", format, p)
		}
	}

	// What cannot be read is not planned away, and fails the command.
	broken := lab.WriteFile(t, dir, "gone.yaml", "kind: Service\nmetadata: {name: gone")
	if r := plan(); r.Code != 1 || r.Stdout != "" || !strings.Contains(r.Stderr, "gone.yaml: line 1") {
		t.Errorf("with a broken file: %+v", r)
	}
	lab.Must(t, os.Remove(broken))
	expect(t, signpost(t, []string{"SIGNPOST_RFC2136_TSIG_SECRET=d3Jvbmc="}, append([]string{"plan"}, flags...)...), 1, "provider default", "incomplete")

	if got := bind.Updates(t); got != updates {
		t.Errorf("plans sent %d updates", got-updates)
	}
	flags = append(flags, "--approve-deletions")
	runUntil("gone.example.com")
}

func TestPlanOnAClusterWritesNothingThereAndOpensNoPort(t *testing.T) {
	t.Parallel()
	c, address := cluster.Shared(t), lab.FreeAddr(t)
	c.InstallCRDs(t, lab.Path(t, "deploy", "crds", "signpost.dev_publicaddresses.yaml"))
	ns, user := c.Namespace(t), c.NewUser(t)
	c.ApplyIn(t, ns, service("app", "public-ip")+service("odd", "not a target!"))
	flags := []string{"--provider=builtin", "--zone=example.com", "--builtin-address=" + address, "--owner=home"}
	live := lab.Signpost(t, append([]string{"run", "-f", lab.WriteFile(t, t.TempDir(), "all.yaml", service("app", "192.0.2.1"))}, flags...)...).AwaitReady(t)

	expect(t, signpost(t, nil, append([]string{"plan", "--kubeconfig=" + user.Kubeconfig, "--namespace=" + ns, "--leader-elect",
		"--http-address=" + strings.TrimPrefix(live.URL, "http://"), "--public-ip-source=" + lab.Echo(t, "203.0.113.7").URL}, flags...)...),
		0, "+ app.example.com A 203.0.113.7", "Service "+ns+"/odd")
	for _, r := range c.Requests(t, user.Name) {
		if !slices.Contains([]string{"get", "list", "watch"}, r.Verb) {
			t.Errorf("plan sent %s", r)
		}
	}
}

func TestMistakesInACommandLineAreExplained(t *testing.T) {
	t.Parallel()
	down := lab.WriteFile(t, t.TempDir(), "kubeconfig", `{current-context: x, contexts: [{name: x, context: {cluster: x}}], clusters: [{name: x, cluster: {server: "http://`+lab.FreeAddr(t)+`"}}]}`)
	for want, args := range map[string][]string{
		"write text, json or yaml": {"status", "-o", "xml"},
		"or pass --server":         {"status"},
		"is it running":            {"status", "--server", lab.FreeAddr(t)},
		"not answer as signpost":   {"status", "--server", lab.Echo(t, "<html>").URL},
		"cannot reach the cluster": {"plan", "--kubeconfig", down},
		"give one name":            {"explain"},
		"empty label":              {"explain", "a..example.com"},
		"source 1: it must start":  {"plan", "-f", t.TempDir(), "--public-ip-source=example.com"},
	} {
		expect(t, signpost(t, nil, args...), 1, want)
	}
}
