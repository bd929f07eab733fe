package install

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
)

// The forecast is held to what a run then does.
func TestPlanAndDryRunForetellWhatHappensToCertificates(t *testing.T) {
	t.Parallel()
	c := cluster.New(t)
	c.InstallCRDs(t)
	c.Apply(t, load(t, "forecast.yaml", "CLOSED", lab.FreeAddr(t)))
	reader := c.NewUser(t)
	flags := []string{"--enable=certificates", "--owner=home", "--http01-address="}
	plan := func(args ...string) lab.Result {
		return lab.Exec(t, lab.SignpostCommand(t, []string{"KUBECONFIG=" + reader.Kubeconfig}, append(append([]string{"plan"}, flags...), args...)...))
	}
	check := func(want map[string]string) {
		t.Helper()
		var p struct {
			Certificates []struct{ Name, Action, Reason string }
		}
		r := plan("-o", "json")
		if err := json.Unmarshal([]byte(r.Stdout), &p); err != nil || r.Code != 0 {
			t.Fatalf("exit code %d, %v: %s", r.Code, err, r.Stderr)
		}
		got := map[string]string{}
		for _, c := range p.Certificates {
			got[c.Name] = strings.TrimSpace(c.Action + " " + c.Reason)
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
	}
	want := map[string]string{
		"root": "issue DoesNotExist", "leaf": "issue DoesNotExist", "shop-tls": "issue DoesNotExist",
		"orphan": "blocked IssuerNotFound", "second": "blocked SecretInUse", "no-zone": "blocked NoZone", "no-port": "blocked NoSolverAddress",
	}
	check(want)
	if r := plan("--exit-code"); r.Code != 3 || !strings.Contains(r.Stdout, "3 certificates to issue, 0 to keep; 4 problems") {
		t.Errorf("exit code %d:\n%s", r.Code, r.Stdout)
	}
	dry := lab.SignpostEnv(t, []string{"KUBECONFIG=" + reader.Kubeconfig}, append([]string{"run", "--dry-run"}, flags...)...)
	dry.AwaitLog(t, "would be issued, because the Secret shop-tls does not exist")
	dry.Stop(t)

	run := lab.SignpostEnv(t, []string{"KUBECONFIG=" + c.AdminKubeconfig}, append([]string{"run"}, flags...)...)
	c.Kubectl(t, "wait", "--timeout=80s", "--for=create", "certificate/shop-tls")
	c.Kubectl(t, "wait", "--timeout=80s", "--for=condition=Ready", "certificate/root", "certificate/leaf", "certificate/shop-tls")
	c.AwaitEvent(t, "default", "orphan", "IssuerNotFound")
	c.AwaitEvent(t, "default", "second", "SecretInUse")
	run.Stop(t)

	c.Kubectl(t, "patch", "ingress/shop", "--type=json", `--patch=[{"op":"add","path":"/spec/tls/0/hosts/-","value":"new.example.com"}]`)
	want["root"], want["leaf"], want["shop-tls"] = "keep", "keep", "reissue RequestChanged"
	check(want)
	if writes := c.Writes(t, reader.Name); len(writes) > 0 {
		t.Errorf("plan or the dry run wrote: %v", writes)
	}
}
