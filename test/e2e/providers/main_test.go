// Package providers tests DNSProvider objects, and each backend behind the built binary.
package providers

import (
	"crypto/rand"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/api/dnsprovider"
	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
)

const publicIP = "203.0.113.7"

func TestMain(m *testing.M) {
	cluster.Scheme.AddKnownTypes(dnsprovider.GroupVersion, &dnsprovider.DNSProvider{}, &dnsprovider.DNSProviderList{})
	metav1.AddToGroupVersion(cluster.Scheme, dnsprovider.GroupVersion)
	// The tests mostly wait, so more of them than there are cores can run at once. -parallel still wins.
	if err := flag.Set("test.parallel", "8"); err != nil {
		panic(err)
	}
	lab.Main(m)
}

// Every process uses every DNSProvider, so the tests share one, and each has a zone of its own.
var shared = lab.Shared(func(t lab.T) *lab.Operator {
	c := cluster.Shared(t)
	c.InstallCRDs(t)
	return lab.Signpost(t, "run", "--kubeconfig="+c.Kubeconfig, "--owner=test", "--resync-interval=500ms",
		"--public-ip-source="+lab.Echo(t, publicIP).URL).AwaitReady(t)
})

// scene is one test's part of a cluster. In its manifests, ZONE and $NS stand for its zone and namespace.
type scene struct {
	*cluster.Cluster
	t        *testing.T
	operator *lab.Operator
	ns, zone string
}

func newScene(t *testing.T) *scene {
	t.Helper()
	t.Parallel()
	s := sceneIn(t, cluster.Shared(t))
	s.operator = shared(t)
	return s
}

func sceneIn(t *testing.T, c *cluster.Cluster) *scene {
	ns := c.Namespace(t)
	return &scene{Cluster: c, t: t, ns: ns, zone: ns + ".test"}
}

func (s *scene) expand(text string) string {
	return strings.NewReplacer("ZONE", s.zone, "$NS", s.ns).Replace(text)
}

func (s *scene) apply(manifests ...string) {
	s.t.Helper()
	s.ApplyIn(s.t, s.ns, s.expand(strings.Join(manifests, "\n---\n")))
}

// provide applies a DNSProvider for the scene's zone, and returns its name.
func (s *scene) provide(label, spec string) string {
	s.t.Helper()
	name := s.ns + "-" + label
	s.apply(providerYAML(name, "zones: [ZONE], "+spec))
	s.t.Cleanup(func() { s.remove(name) })
	return name
}

func (s *scene) remove(name string) {
	s.Kubectl(s.t, "delete", "dnsprovider", name, "--ignore-not-found", "--wait=false")
}

// secret stores a value and returns the reference to it.
func (s *scene) secret(name, value string) string {
	s.t.Helper()
	s.apply(secretYAML(name, value))
	return fmt.Sprintf("{namespace: $NS, name: %s, key: value}", name)
}

func (s *scene) bind(server *lab.NameServer) string {
	return fmt.Sprintf("rfc2136: {server: %q, tsig: {keyName: %s, secretRef: %s}}", server.Addr, server.Key.Name, s.secret("bind", server.Key.Secret))
}

func (s *scene) powerDNS(server *lab.PowerDNSServer) string {
	return fmt.Sprintf("powerdns: {url: %q, apiKeySecretRef: %s}", server.URL, s.secret("powerdns", server.APIKey))
}

// await waits until a provider's Ready condition has the reason, and checks that its status agrees with itself.
func (s *scene) await(name, reason string, also ...func(dnsprovider.Status) bool) metav1.Condition {
	s.t.Helper()
	var p dnsprovider.DNSProvider
	var ready *metav1.Condition
	lab.Eventually(s.t, func() error {
		p = dnsprovider.DNSProvider{}
		lab.Must(s.t, s.Client.Get(s.t.Context(), client.ObjectKey{Name: name}, &p))
		ready = meta.FindStatusCondition(p.Status.Conditions, "Ready")
		if ready == nil || ready.Reason != reason || p.Status.ObservedGeneration != p.Generation ||
			slices.ContainsFunc(also, func(holds func(dnsprovider.Status) bool) bool { return !holds(p.Status) }) {
			return fmt.Errorf("%s is not %s: %+v", name, reason, p.Status)
		}
		return nil
	})
	if isReady := ready.Status == metav1.ConditionTrue; isReady != (reason == "ProviderReady") || isReady != (len(p.Status.Conditions) == 1) {
		s.t.Fatalf("%s contradicts itself: %+v", name, p.Status.Conditions)
	}
	return *ready
}

func records(n int) func(dnsprovider.Status) bool {
	return func(s dnsprovider.Status) bool { return s.Records == n }
}

func providerYAML(name, spec string) string {
	return fmt.Sprintf("apiVersion: signpost.dev/v1alpha1\nkind: DNSProvider\nmetadata: {name: %s}\nspec: {%s}", name, spec)
}

func secretYAML(name, value string) string {
	return fmt.Sprintf("apiVersion: v1\nkind: Secret\nmetadata: {name: %s}\nstringData: {value: %q}", name, value+"\n")
}

// ingress publishes host at the load balancer's addresses or host name, given with commas between.
func ingress(name, host, balancer string, annotations ...string) string {
	var status []string
	for target := range strings.SplitSeq(balancer, ",") {
		if strings.Trim(target, "0123456789.") == "" {
			status = append(status, "{ip: "+target+"}")
		} else {
			status = append(status, "{hostname: "+target+"}")
		}
	}
	return fmt.Sprintf(`apiVersion: networking.k8s.io/v1
kind: Ingress
metadata: {name: %s, annotations: {%s}}
spec: {rules: [{host: %q}]}
status: {loadBalancer: {ingress: [%s]}}`, name, strings.Join(append(annotations, `signpost.dev/publish: "true"`), ", "), host, strings.Join(status, ", "))
}

// folder is the manifests of a process without a cluster.
type folder struct {
	t   *testing.T
	dir string
}

func newFolder(t *testing.T, manifests ...string) folder {
	t.Helper()
	t.Parallel()
	f := folder{t, t.TempDir()}
	f.write(manifests...)
	return f
}

func (f folder) write(manifests ...string) {
	f.t.Helper()
	replaceFile(f.t, filepath.Join(f.dir, "all.yaml"), strings.Join(manifests, "\n---\n")+"\n")
}

func replaceFile(t *testing.T, path, content string) {
	t.Helper()
	lab.Must(t, os.Rename(lab.WriteFile(t, t.TempDir(), rand.Text(), content), path))
}

func (f folder) run(env []string, flags ...string) *lab.Operator {
	f.t.Helper()
	return lab.SignpostEnv(f.t, env, append([]string{"run", "-f", f.dir, "--owner=test", "--resync-interval=200ms"}, flags...)...)
}

// awaitRecords waits until list gives exactly these lines, marks aside.
func awaitRecords(t *testing.T, list func() []string, want ...string) {
	t.Helper()
	slices.Sort(want)
	lab.Eventually(t, func() error {
		if got := slices.DeleteFunc(list(), isMark); !slices.Equal(got, want) {
			return fmt.Errorf("the zone holds %q, want %q", got, want)
		}
		return nil
	})
}

func isMark(line string) bool { return strings.Contains(line, "_signpost") }

// awaitChecks waits until the zones of a provider have been read three more times.
func awaitChecks(t *testing.T, o *lab.Operator, provider string) {
	t.Helper()
	reads := func() float64 { return o.Metric(t, "signpost_provider_calls_total", `provider="`+provider+`"`) }
	want := reads() + 3
	lab.Eventually(t, func() error {
		if reads() < want {
			return fmt.Errorf("%s is not being read", provider)
		}
		return nil
	})
}
