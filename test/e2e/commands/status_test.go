package commands_test

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"testing"

	"github.com/miekg/dns"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/tools/portforward"
	"k8s.io/streaming/pkg/httpstream"
	"k8s.io/streaming/pkg/httpstream/spdy"

	"github.com/signpost-dev/signpost/internal/status/view"
	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
)

func awaitStatus(t *testing.T, o *lab.Operator, text string) {
	t.Helper()
	o.Await(t, func() error {
		if status := o.Get(t, "/api/v1/status"); !strings.Contains(status, text) {
			return errors.New("the status is " + status)
		}
		return nil
	})
}

func TestStatusAndExplainShowTheChainForAName(t *testing.T) {
	t.Parallel()
	bind, echo := lab.BIND(t, "example.com"), lab.Echo(t, "203.0.113.7")
	bind.Add(t, "shop.example.com 300 CNAME elsewhere.example.net.", `home.example.com 300 TXT "\027[2Jtext"`)
	file := lab.WriteFile(t, t.TempDir(), "all.yaml", service("home", "public-ip")+service("shop", "192.0.2.3")+
		strings.Replace(service("pages", "192.0.2.4"), "pages.example.com", `"*.pages.example.com"`, 1))
	o := lab.SignpostEnv(t, bind.Env(), append([]string{"run", "-f", file, "--owner=home", "--public-ip-source=" + echo.URL, "--resync-interval=1h", "--status-page-host=dns.example.com"}, bind.Flags()...)...)
	awaitStatus(t, o, `"Failed":1,"Pending":0,"Published":2`)
	ask := func(args ...string) lab.Result { return signpost(t, nil, append(args, "--server", o.URL)...) }
	for host, want := range map[string]int{"dns.example.com": http.StatusOK, "other.example.com": http.StatusForbidden} {
		req, err := http.NewRequestWithContext(t.Context(), http.MethodGet, o.URL, nil)
		lab.Must(t, err)
		req.Host = host
		resp, err := http.DefaultClient.Do(req)
		lab.Must(t, err)
		if _ = resp.Body.Close(); resp.StatusCode != want {
			t.Errorf("the page as %s: status %d", host, resp.StatusCode)
		}
	}

	expect(t, ask("status"), 0, "IPv4 203.0.113.7 Confirmed", "default Ready example.com (2 names)",
		"shop.example.com Failed - default Service default/shop *.pages.example.com Published A 192.0.2.4", "Conflict:", "1 name failed, 2 names published; 1 problem.")
	expect(t, ask("status", "--exit-code"), 3)
	if s := decode[view.Status](t, ask("status", "HOME.example.com.", "-o", "json")); len(s.Names) != 1 || len(s.Recent) != 1 {
		t.Errorf("searched status: %+v", s)
	}
	expect(t, ask("explain", "Home.Example.com.", "--exit-code"), 0, "Claimed by Service default/home at default", "Target A 203.0.113.7 From the public address",
		"Held by Service default/home of this install", "The provider has A 203.0.113.7 (ttl 60)", bind.Addr+" answers A 203.0.113.7", "Nothing to do: the name is published")
	expect(t, ask("explain", "shop.example.com", "--exit-code"), 3, "the records have no mark", "CNAME elsewhere.example.net", "--adopt-from")
	expect(t, ask("explain", "*.nobody.example.com"), 0, "Unclaimed", "Held by nobody", "signpost.dev/hostname=*.nobody.example.com")
	expect(t, ask("explain", "a.b.pages.example.com"), 0, "answers A 192.0.2.4", "one claims *.pages.example.com")

	// The server's answer is its own, not a copy of what signpost believes.
	bind.Remove(t, "home.example.com 60 A 203.0.113.7")
	lab.AwaitDNS(t, bind.Addr, "home.example.com", dns.TypeA)
	expect(t, ask("explain", "home.example.com"), 0, "does not answer what provider default holds")

	lab.WriteFile(t, filepath.Dir(file), "all.yaml", "kind: {")
	awaitStatus(t, o, "all.yaml")
	expect(t, ask("status"), 0, "! not read: SourceUnreadable: "+file, "2 problems")
}

// kubelet stands in for the one part of a kubelet that a port-forward needs. Its pods are processes on loopback.
func kubelet(w http.ResponseWriter, r *http.Request) {
	if _, err := httpstream.Handshake(r, w, []string{portforward.PortForwardProtocolV1Name}); err != nil {
		return
	}
	conn := spdy.NewResponseUpgrader().UpgradeResponse(w, r, func(stream httpstream.Stream, replied <-chan struct{}) error {
		go func() {
			<-replied
			defer stream.Close()
			if stream.Headers().Get(corev1.StreamType) != corev1.StreamTypeData {
				return
			}
			if pod, err := net.Dial("tcp", "127.0.0.1:"+stream.Headers().Get(corev1.PortHeader)); err == nil {
				go func() {
					_, _ = io.Copy(pod, stream)
					_ = pod.Close()
				}()
				_, _ = io.Copy(stream, pod)
			}
		}()
		return nil
	})
	if conn != nil {
		<-conn.CloseChan()
	}
}

func portOf(url string) string { return url[strings.LastIndexByte(url, ':')+1:] }

func pod(name, instance string, o *lab.Operator) string {
	return fmt.Sprintf(`---
apiVersion: v1
kind: Pod
metadata:
  name: %s
  labels: {app.kubernetes.io/name: signpost, app.kubernetes.io/component: operator, app.kubernetes.io/instance: %s}
spec:
  nodeName: node
  containers: [{name: signpost, image: signpost, ports: [{name: http, containerPort: %s}]}]
status: {phase: Running}
`, name, instance, portOf(o.URL))
}

func TestCommandsFindTheLeaderThroughTheKubeconfig(t *testing.T) {
	t.Parallel()
	c, node := cluster.Shared(t), httptest.NewTLSServer(http.HandlerFunc(kubelet))
	t.Cleanup(node.Close)
	ns := c.Namespace(t)
	t.Cleanup(func() { c.Kubectl(t, "delete", "pods", "--all", "--force", "-n", ns) })
	env := []string{"KUBECONFIG=" + c.Kubeconfig}
	expect(t, signpost(t, env, "status"), 1, "no running signpost pod")

	c.ApplyIn(t, ns, service("app", "192.0.2.1")+fmt.Sprintf(`---
apiVersion: v1
kind: Node
metadata: {name: node}
status: {addresses: [{type: InternalIP, address: 127.0.0.1}], daemonEndpoints: {kubeletEndpoint: {Port: %s}}}`, portOf(node.URL)))
	replica := func() *lab.Operator {
		address := lab.FreeAddr(t)
		return lab.SignpostEnv(t, append(env, "POD_NAMESPACE="+ns), "run", "--namespace="+ns, "--owner=home", "--leader-elect",
			"--provider=builtin", "--zone=example.com", "--builtin-address="+address, "--dns01-recursive-nameservers="+address, "--dns01-recursive-nameservers-only")
	}
	leader := replica()
	awaitStatus(t, leader, `"leader":true`)
	awaitStatus(t, leader, `"Published":1`)
	standby := replica().AwaitReady(t)
	c.ApplyIn(t, ns, pod("a-standby", "one", standby)+pod("b-leader", "one", leader))

	if s := decode[view.Status](t, signpost(t, env, "status", "-o", "json")); !s.Leader || len(s.Names) != 1 {
		t.Errorf("status: %+v", s)
	}
	expect(t, signpost(t, env, "explain", "app.example.com", "-n", ns), 0, "Service "+ns+"/app", "answers A 192.0.2.1")
	expect(t, signpost(t, env, "doctor", "-n", ns), 0, "Checked from pod "+ns+"/b-leader", "ok RBAC")

	c.ApplyIn(t, ns, pod("other", "two", standby))
	expect(t, signpost(t, env, "status"), 1, "several installs", "app.kubernetes.io/instance=two")
	expect(t, signpost(t, env, "status", "-l", "app.kubernetes.io/instance=two"), 0, "stands by")
}
