package certs

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"regexp"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
)

// The CA of testdata/first-release.json, which holds objects exactly as commit 6554169 left them.
// Its certificates last for decades, and its keys were made for this test alone.
const (
	releasedNamespace = "first-release"
	releasedCA        = "127.0.3.1:14000"
	// releasedAdvice is when that CA wanted the Certificate "public" renewed.
	releasedAdvice = "2043-08-27T15:21:06Z"
)

// restore writes objects straight into etcd, the only way to keep their UIDs, on which stored digests depend.
func restore(t *testing.T, c *cluster.Cluster, objects []map[string]any) {
	etcd := regexp.MustCompile(`--listen-client-urls=(\S+)`).FindStringSubmatch(c.Etcd.String())[1]
	for _, object := range objects {
		metadata, _ := object["metadata"].(map[string]any)
		delete(metadata, "resourceVersion")
		resource := strings.ToLower(fmt.Sprint(object["kind"])) + "s"
		if resource != "secrets" {
			resource = "cert-manager.io/" + resource
		}
		value, err := json.Marshal(object)
		lab.Must(t, err)
		body, err := json.Marshal(map[string][]byte{"key": fmt.Appendf(nil, "/registry/%s/%s/%s", resource, releasedNamespace, metadata["name"]), "value": value})
		lab.Must(t, err)
		response, err := http.Post(etcd+"/v3/kv/put", "application/json", bytes.NewReader(body))
		lab.Must(t, err)
		if _ = response.Body.Close(); response.StatusCode != http.StatusOK {
			t.Fatalf("etcd answered %s", response.Status)
		}
	}
}

// postponed moves the end of the fixture's rate limit, which has long passed, to tomorrow.
func postponed(t *testing.T, fixture string) string {
	stored := regexp.MustCompile(`"state.json": "(.*?)"`).FindStringSubmatch(fixture)[1]
	state, err := base64.StdEncoding.DecodeString(stored)
	lab.Must(t, err)
	next := regexp.MustCompile(`"next":"(.*?)"`).FindStringSubmatch(string(state))[1]
	tomorrow := time.Now().AddDate(0, 0, 1).UTC().Format(time.RFC3339)
	return strings.NewReplacer(next, tomorrow, stored, base64.StdEncoding.EncodeToString(bytes.ReplaceAll(state, []byte(next), []byte(tomorrow)))).Replace(fixture)
}

func TestWhatTheFirstReleaseStoredIsTakenUpWithNoWriteAndNoOrder(t *testing.T) {
	t.Parallel()
	c := sharedCluster(t)
	w := &world{t: t, cluster: c, namespace: releasedNamespace, user: c.NewUser(t), dns: lab.BIND(t, zone)}
	c.Apply(t, "{apiVersion: v1, kind: Namespace, metadata: {name: "+releasedNamespace+"}}")
	var fixture struct{ Items []map[string]any }
	lab.Must(t, json.Unmarshal([]byte(postponed(t, lab.ReadFile(t, "testdata/first-release.json"))), &fixture))
	restore(t, c, fixture.Items)

	listener, err := net.Listen("tcp", releasedCA)
	lab.Must(t, err)
	ca := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(reply http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet {
			t.Errorf("the CA was sent %s %s", r.Method, r.URL)
		}
		// This is the directory, and the advice on renewal, in one.
		fmt.Fprintf(reply, `{"newNonce":"https://%s/nonce","newOrder":"https://%[1]s/order","renewalInfo":"https://%[1]s/advice","suggestedWindow":{"start":%q,"end":%q}}`,
			releasedCA, releasedAdvice, strings.Replace(releasedAdvice, "Z", ".5Z", 1))
	})}}
	ca.StartTLS()
	defer ca.Close()

	w.start("--allow=*=*.example.com")
	// Each barrier is issued only once every Secret has been read. The second gives the passes time to end.
	for _, name := range []string{"barrier-1", "barrier-2"} {
		w.certify(name, "issuerRef: {name: self}, commonName: barrier, "+ecKey)
		w.issued(name, 1)
	}
	// The standing warning is repeated, which shows that the order Secret was read whole.
	c.AwaitEvent(t, w.namespace, "limited", "RateLimited")
	w.operator.Stop(t)
	writes := slices.DeleteFunc(c.Writes(t, w.user.Name), func(r cluster.Request) bool {
		return strings.HasPrefix(r.Name, "barrier") || strings.HasPrefix(r.Name, "limited.") || r.Resource != "secrets" && r.Resource != "events" && r.Group != "cert-manager.io"
	})
	if len(writes) > 0 {
		t.Errorf("it wrote %v", writes)
	}

	// The old keystores still follow their password.
	w.start("--allow=*=*.example.com").barrier("barrier-3")
	before := w.secret("keystores").Data["keystore.p12"]
	w.credential("password", "another")
	lab.Eventually(t, func() error {
		if bytes.Equal(w.secret("keystores").Data["keystore.p12"], before) {
			return fmt.Errorf("the keystore has the old password")
		}
		return nil
	})
	w.operator.Stop(t)
}
