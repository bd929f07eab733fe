package hooks_test

import (
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/signpost-dev/signpost/test/lab"
)

func TestBinaryNamedShellOperatorTakesItsFlagsAndVariables(t *testing.T) {
	r := newFixture(t)
	address, certDir := newLoopbackAddress(), t.TempDir()
	r.writeCertificate(certDir, "shell-operator-validating-svc")
	r.hook("a-good", "onStartup: 1\nkubernetesValidating: ["+admission("policy.example.com", "")+"]", `echo '{"msg": "hello", "level": "warn", "n": 1}'`)
	r.hook("b-bad", `schedule: [{name: often, queue: slow, crontab: "@every 1s"}]`, `printf 'no\033[2J route' >&2; exit 3`)
	command := lab.SignpostCommand(t, []string{
		"NS=" + r.ns, "OUT=" + r.out, "SHELL_OPERATOR_HOOKS_DIR=" + r.dir, "SHELL_OPERATOR_TMP_DIR=" + t.TempDir(), "SHELL_OPERATOR_NAMESPACE=" + r.ns,
		"SHELL_OPERATOR_LISTEN_ADDRESS=" + address, "KUBE_CONFIG=" + r.user.Kubeconfig, "KUBE_SERVER=" + r.Config.Host, "KUBE_CLIENT_QPS=50",
		"LOG_TYPE=text", "LOG_LEVEL=Info", "LOG_PROXY_HOOK_JSON=true", "VALIDATING_WEBHOOK_FAILURE_POLICY=Ignore",
		"VALIDATING_WEBHOOK_LISTEN_ADDRESS=" + address, "VALIDATING_WEBHOOK_CONFIGURATION_NAME=" + r.ns,
		"VALIDATING_WEBHOOK_SERVER_CERT=" + certDir + "/tls.crt", "VALIDATING_WEBHOOK_SERVER_KEY=" + certDir + "/tls.key", "VALIDATING_WEBHOOK_CA=" + certDir + "/ca.crt",
	}, "--log-no-time", "--log-type", "json")
	link := filepath.Join(t.TempDir(), "shell-operator")
	lab.Must(t, os.Symlink(command.Name, link))
	command.Name = link
	o := &lab.Operator{Process: lab.Start(t, command), URL: "http://" + address + ":9115"}
	t.Cleanup(func() { o.Stop(t) })
	o.AwaitReady(t)

	awaitLine(t, o, `"level":"WARN"`, `"msg":"hello"`, `"hook":"a-good"`, `"fields":{"n":1}`)
	if n := strings.Count(o.Logs(), `"flags":"--kube-client-qps --log-no-time"`); n != 1 {
		t.Errorf("the flags without effect were logged %d times", n)
	}
	r.awaitValue("Ignore "+r.ns+" shell-operator-validating-svc /hooks/policy-example-com", "validatingwebhookconfiguration", r.ns+"-hooks",
		"-o", "jsonpath={.webhooks[0].failurePolicy} {.webhooks[0].clientConfig.service['namespace', 'name', 'path']}")
	if status, _, err := post(r.client(certDir, "shell-operator-validating-svc"), "https://"+address+":9680/healthz", ""); status != http.StatusOK {
		t.Errorf("the webhooks' /healthz: status %d, %v", status, err)
	}

	awaitLine(t, o, "hook failed", "b-bad")
	for name, labels := range map[string][]string{
		"hook_run_success_total": {`hook="a-good"`, `binding="onStartup"`, `queue="main"`},
		"hook_run_errors_total":  {`hook="b-bad"`, `binding="often"`, `queue="slow"`},
		"hook_run_seconds_count": {`hook="b-bad"`},
		"tasks_queue_length":     {`queue="slow"`},
	} {
		if o.Metric(t, "shell_operator_"+name, labels...) < 1 {
			t.Errorf("shell_operator_%s%s is missing or zero", name, labels)
		}
	}

	command.Args = []string{"queue", "list"}
	table := lab.Output(t, command)
	for _, row := range []string{
		`main +0 +empty +-`, `slow +\d +(waiting|running) +b-bad: often Schedule`,
		`a-good +\w+ ago +onStartup +[\d.]+m?s +succeeded +-`, `b-bad +\w+ ago +often +[\d.]+m?s +failed +exit status 3: no \[2J route`,
	} {
		if !regexp.MustCompile("(?m)^" + row + "$").MatchString(table) {
			t.Errorf("no row matches %s:\n%s", row, table)
		}
	}
}

func TestStartWaitsForAKindThatIsInstalledLater(t *testing.T) {
	r := newFixture(t)
	group := r.ns + ".example.com"
	r.hook("things", "kubernetes: [{apiVersion: "+group+"/v1, kind: Thing}]", "")
	process := lab.Start(t, lab.SignpostCommand(t, []string{"OUT=" + r.out},
		"start", "--hooks-dir="+r.dir, "--tmp-dir="+t.TempDir(), "--kube-config="+r.user.Kubeconfig, "--listen-address="+newLoopbackAddress()))
	t.Cleanup(func() { process.Stop(t) })
	process.AwaitLog(t, "serves no kind")
	r.ApplyCRDs(t, thingsCRD(group, "v1"))
	wantLines(t, r.seen("things", 1), "Synchronization")
}
