package hooks_test

import (
	"crypto/tls"
	"encoding/base64"
	"fmt"
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/signpost-dev/signpost/test/lab"
)

const refuseAll = `echo '{"allowed": false, "message": "not today"}' > "$VALIDATING_RESPONSE_PATH"`

func TestAPIServerCallsValidatingAndMutatingHooksOnEveryReplica(t *testing.T) {
	r := newFixture(t)
	r.apply("{apiVersion: v1, kind: Secret, metadata: {name: reserved}}")
	r.hook("validate", "kubernetes: [{name: secrets, kind: Secret, jqFilter: .metadata.name, executeHookOnEvent: [], executeHookOnSynchronization: false, "+here+"}]\n"+
		"kubernetesValidating: ["+admission("names.example.com", "includeSnapshotsFrom: [secrets], timeoutSeconds: 30")+"]", `
jq '.[0] | . as $c | if any(.snapshots.secrets[]; .filterResult == $c.review.request.name)
  then {allowed: false, message: "a Secret has that name"} else {allowed: true, warnings: ["\(.type) \(.binding)"]} end' "$BINDING_CONTEXT_PATH" > "$VALIDATING_RESPONSE_PATH"
`+patches("{operation: CreateOrUpdate, object: {apiVersion: v1, kind: ServiceAccount, metadata: {name: side-effect, namespace: $NS}}}"))
	r.hook("mutate", "kubernetesMutating: ["+admission("defaults.example.com", "timeoutSeconds: 30")+"]",
		`jq '{allowed: true, patch: ([{op: "add", path: "/data/by", value: .[0].type}] | @base64)}' "$BINDING_CONTEXT_PATH" > "$ADMISSION_RESPONSE_PATH"`)
	leader := r.startWebhooks("", "--leader-elect")
	r.awaitAnswer(configMap("free", "1"), `admitted {"by":"Mutating","v":"1"}`, "Warning: Validating names.example.com")
	r.awaitAnswer(configMap("reserved", "1"), `"names.example.com" denied the request: a Secret has that name`)

	// The requests so far were dry runs, for which a hook's patches are not applied.
	r.awaitValue("", "serviceaccounts", "-o", "name")
	r.apply(configMap("stored", "1"))
	r.awaitValue("serviceaccount/side-effect\n", "serviceaccounts", "-o", "name")

	standby := r.startWebhooks(leader.certDir, "--leader-elect")
	standby.AwaitLog(t, "standing by")
	r.routeService("webhook", standby.address)
	r.apply("{apiVersion: v1, kind: Secret, metadata: {name: later}}")
	// The API server keeps its connections, so ask the standby directly.
	lab.Eventually(t, func() error {
		status, body, err := post(r.client(leader.certDir, "webhook"), "https://"+standby.address+"/hooks/names-example-com", `{"request": {"uid": "1", "name": "later"}}`)
		if err != nil || !strings.Contains(body, "a Secret has that name") {
			return fmt.Errorf("the standby answered %d %q, %v", status, body, err)
		}
		return nil
	})

	// The successor finds the registration as it should be, and writes nothing.
	leader.Stop(t)
	standby.AwaitLog(t, "msg=leading")
	standby.AwaitReady(t)
	r.awaitAnswer(configMap("later", "1"), "a Secret has that name")
	var writes []string
	for _, write := range r.Writes(t, r.user.Name) {
		if strings.HasSuffix(write.Resource, "webhookconfigurations") {
			writes = append(writes, write.Verb)
		}
	}
	wantLines(t, writes, "create", "create")
}

func post(client *http.Client, url, body string) (int, string, error) {
	response, err := client.Post(url, "application/json", strings.NewReader(body))
	if err != nil {
		return 0, "", err
	}
	defer response.Body.Close()
	text, err := io.ReadAll(response.Body)
	return response.StatusCode, string(text), err
}

func TestBrokenAdmissionHookGivesARefusalThatNamesIt(t *testing.T) {
	r := newFixture(t)
	labelled := func(label string) string {
		return "{apiVersion: v1, kind: ConfigMap, metadata: {name: a, labels: {hook: " + label + "}}}"
	}
	cases := []struct{ name, fields, body, want string }{
		{"fails", "", "echo hunter2 >&2; exit 1", "denied the request: hook fails failed"},
		{"silent", "", "", "denied the request: hook silent wrote no valid response"},
		{"nonsense", "", `echo hunter2 > "$VALIDATING_RESPONSE_PATH"`, "denied the request: hook nonsense wrote no valid response"},
		{"hangs", "timeoutSeconds: 3", stubborn, "denied the request: hook hangs did not answer in time"},
		{"optional", "timeoutSeconds: 2, failurePolicy: Ignore", "sleep 600", "admitted Warning: hook optional did not answer in time"},
	}
	for _, c := range cases {
		r.hook(c.name, "kubernetesValidating: ["+admission(c.name+".example.com", "labelSelector: {matchLabels: {hook: "+c.name+"}}, "+c.fields)+"]", c.body)
	}
	s := r.startWebhooks("")
	for _, c := range cases {
		if answer := r.awaitAnswer(labelled(c.name), c.want); strings.Contains(answer, "hunter2") {
			t.Errorf("the hook's output reached the client: %s", answer)
		}
	}
	awaitLine(t, s.Operator, "level=ERROR", "hook=fails", "exit status 1: hunter2")
	r.awaitChildGone()
}

func TestRenewedCertificateIsServedAndItsCARegistered(t *testing.T) {
	r := newFixture(t)
	r.hook("refuse", "kubernetesValidating: ["+admission("refuse.example.com", "")+"]", refuseAll)
	s := r.startWebhooks("")
	r.awaitAnswer(configMap("a", "1"), "not today")

	lab.WriteFile(t, s.certDir, "tls.key", "half written")
	if status, _, err := post(r.client(s.certDir, "webhook"), "https://"+s.address+"/healthz", ""); status != http.StatusOK {
		t.Errorf("with a broken key on disk: status %d, %v", status, err)
	}
	r.writeCertificate(s.certDir, "webhook")
	bundle := base64.StdEncoding.EncodeToString([]byte(lab.ReadFile(t, filepath.Join(s.certDir, "ca.crt"))))
	r.awaitValue(bundle, "validatingwebhookconfiguration", r.ns, "-o", "jsonpath={.webhooks[0].clientConfig.caBundle}")
	if status, _, err := post(r.client(s.certDir, "webhook"), "https://"+s.address+"/healthz", ""); status != http.StatusOK {
		t.Errorf("with the new CA: status %d, %v", status, err)
	}
	r.awaitAnswer(configMap("a", "1"), "not today")

	// Without the hook, its webhook would block ConfigMaps for good.
	s.Stop(t)
	lab.Must(t, os.Remove(filepath.Join(r.dir, "refuse")))
	r.startWebhooks(s.certDir)
	r.awaitAnswer(configMap("a", "1"), "admitted")
}

func TestClientCAKeepsOtherCallersFromTheHooks(t *testing.T) {
	r := newFixture(t)
	r.hook("refuse", "kubernetesValidating: ["+admission("refuse.example.com", "")+"]", refuseAll)
	dir := t.TempDir()
	r.writeCertificate(dir, "client")
	certificate, err := tls.LoadX509KeyPair(filepath.Join(dir, "tls.crt"), filepath.Join(dir, "tls.key"))
	lab.Must(t, err)
	s := r.startWebhooks("", "--webhook-client-ca="+filepath.Join(dir, "ca.crt"))
	for want, certificates := range map[int][]tls.Certificate{http.StatusUnauthorized: nil, http.StatusOK: {certificate}} {
		if status, body, err := post(r.client(s.certDir, "webhook", certificates...), "https://"+s.address+"/hooks/refuse-example-com", `{"request": {}}`); status != want {
			t.Errorf("got %d %q, %v; want %d", status, body, err, want)
		}
	}
}

// thingsCRD has the versions v1 to v4 in the group of a namespace's name.
func thingsCRD(group, storage string) string {
	var versions []string
	for _, v := range []string{"v1", "v2", "v3", "v4"} {
		versions = append(versions, fmt.Sprintf("{name: %s, served: true, storage: %t, schema: {openAPIV3Schema: {type: object, properties: {trail: {type: string}}}}}", v, v == storage))
	}
	return fmt.Sprintf(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: things.%[1]s},
  spec: {group: %[1]s, scope: Namespaced, names: {kind: Thing, plural: things}, versions: [%s]}}`, group, strings.Join(versions, ", "))
}

// appendToTrail converts objects, and notes the step in each.
const appendToTrail = `jq '.[0] | . as $c | {convertedObjects: [.review.request.objects[] | .apiVersion = $c.review.request.desiredAPIVersion | .trail += " \($c.binding):\($c.toVersion)"]}' "$BINDING_CONTEXT_PATH" > "$CONVERSION_RESPONSE_PATH"`

func TestAPIServerConvertsThroughAChainOfHooks(t *testing.T) {
	r := newFixture(t)
	group := r.ns + ".example.com"
	r.ApplyCRDs(t, thingsCRD(group, "v1"))
	r.apply("{apiVersion: " + group + "/v1, kind: Thing, metadata: {name: old}, trail: old}")
	conversion := func(name, rules string) string {
		return "kubernetesCustomResourceConversion: [{name: " + name + ", crdName: things." + group + ", conversions: " + rules + "}]"
	}
	r.hook("first", conversion("a", "[{fromVersion: "+group+"/v1, toVersion: v2}]"), appendToTrail)
	r.hook("second", conversion("b", "[{fromVersion: v2, toVersion: v3}]"), appendToTrail)
	r.hook("third", conversion("c", "[{fromVersion: v3, toVersion: v4}]"), `echo '{"failedMessage": "v4 is not ready"}' > "$CONVERSION_RESPONSE_PATH"`)
	s := r.startWebhooks("")
	r.awaitValue("old a:v2 b:v3", "things.v3."+group, "old", "-o", "jsonpath={.trail}")
	if got := lab.Exec(t, r.Command("kubectl", "-n", r.ns, "get", "things.v4."+group, "old")); !strings.Contains(got.Stderr, "hook third: v4 is not ready") {
		t.Errorf("got %+v, want the hook's message", got)
	}

	// A list can mix stored versions.
	mixed := fmt.Sprintf(`{"request": {"desiredAPIVersion": "%[1]s/v3", "objects": [{"apiVersion": "%[1]s/v2"}, {"apiVersion": "%[1]s/v1"}, {"apiVersion": "%[1]s/v3", "trail": "none"}]}}`, group)
	_, body, err := post(r.client(s.certDir, "webhook"), "https://"+s.address+"/things."+group, mixed)
	lab.Must(t, err)
	wantLines(t, regexp.MustCompile(`"trail":"[^"]*"`).FindAllString(body, -1), `"trail":" b:v3"`, `"trail":" a:v2 b:v3"`, `"trail":"none"`)

	// A restart finds the CRD as it should be.
	s.Stop(t)
	r.startWebhooks(s.certDir)
	if writes := r.Writes(t, r.user.Name); len(writes) != 1 {
		t.Errorf("want one write to the CRD, got %v", writes)
	}
}
