package install

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/miekg/dns"
	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/standin/cloudflare"
)

// load reads a file of testdata, with ${NAME} replaced: pairs are a name and its value in turn.
func load(t *testing.T, file string, pairs ...string) string {
	for i := 0; i < len(pairs); i += 2 {
		pairs[i] = "${" + pairs[i] + "}"
	}
	return strings.NewReplacer(pairs...).Replace(lab.ReadFile(t, "testdata/"+file))
}

func (r *release) secret(t *testing.T, name string, variables []string) {
	args := []string{"create", "secret", "generic", name, "-n", home}
	for _, variable := range variables {
		args = append(args, "--from-literal="+variable)
	}
	r.Kubectl(t, args...)
}

// await runs `kubectl wait`. A refusal is the likely cause of a failure, so it names those too.
func (r *release) await(t *testing.T, namespace, condition string, objects ...string) {
	t.Helper()
	result := lab.Exec(t, r.Command("kubectl", append([]string{"wait", "-n", namespace, "--timeout=80s", "--for=" + condition}, objects...)...))
	if result.Code != 0 {
		r.checkNothingForbidden(t)
		t.Fatalf("waiting for %s: %s%s", condition, result.Stderr, r.Kubectl(t, "get", "events", "-A"))
	}
}

func (r *release) awaitCount(t *testing.T, want int, kinds, selector string) {
	t.Helper()
	lab.Eventually(t, func() error {
		if got := strings.Fields(r.Kubectl(t, "get", kinds, "-A", "-l", selector, "-o", "name")); len(got) != want {
			return fmt.Errorf("%s selects %q, want %d objects", selector, got, want)
		}
		return nil
	})
}

func TestEachPartRunsAsItsServiceAccountWithNothingForbidden(t *testing.T) {
	t.Parallel()
	r := newRelease(t)
	public, lan, echo := cloudflare.Start(t, "example.com"), lab.BIND(t, "example.org"), lab.Echo(t, "203.0.113.7")
	ca := lab.Pebble(t, public.DNS)
	r.InstallCRDs(t, "testdata/other-crds.yaml")
	r.InstallGatewayCRDs(t)
	r.secret(t, "cloudflare", public.Env())
	r.install(t, load(t, "every-part.yaml", "ECHO", echo.URL, "RESOLVER", public.DNS))
	r.InstallCRDs(t) // waits until the chart's are served
	r.Apply(t, load(t, "objects.yaml", "SERVER", lan.Addr, "TSIG", lan.Key.Secret)+"---\n"+ca.ClusterIssuer("pebble"))
	operator := r.start(t, "signpost")
	r.start(t, "signpost-workloads")
	hooks := r.start(t, "signpost-hooks")

	// DNS, through the provider from the Secret and through a DNSProvider.
	r.await(t, "default", "condition=Ready", "dnsprovider/lan", "dnsendpoint/mail")
	lab.AwaitDNS(t, public.DNS, "home.example.com", dns.TypeA, "203.0.113.7")
	lab.AwaitDNS(t, lan.Addr, "proxy.example.org", dns.TypeA, "192.0.2.21")
	lab.AwaitDNS(t, lan.Addr, "db.example.org", dns.TypeA, "192.0.2.31")
	lab.AwaitDNS(t, public.DNS, "shop.example.com", dns.TypeA, "192.0.2.41")
	lab.AwaitDNS(t, lan.Addr, "blog.example.org", dns.TypeA, "192.0.2.51")
	r.AwaitEvent(t, "default", "stray", "NoZone")
	r.await(t, "default", "create", "publicaddress/default")
	r.await(t, "default", "condition=Ready", "publicaddress/default")
	r.Apply(t, "{apiVersion: signpost.dev/v1alpha1, kind: PublicAddress, metadata: {name: default, annotations: {a: b}}}") // From now on its fields have owners.
	echo.Set("203.0.113.8")
	hooks.AwaitLog(t, "the address is 203.0.113.8")
	lab.AwaitDNS(t, public.DNS, "home.example.com", dns.TypeA, "203.0.113.8")

	// Certificates: by DNS-01 for an Ingress, self-signed for a Gateway, and injected.
	r.await(t, "default", "create", "certificate/shop-tls")
	r.await(t, "default", "create", "certificate/edge-tls")
	r.await(t, "default", "condition=Ready", "certificate/shop-tls", "certificate/edge-tls", "certificate/webhook")
	r.await(t, "default", "jsonpath={.webhooks[0].clientConfig.caBundle}", "validatingwebhookconfiguration/webhook")

	// The routes for HTTP-01 come and go. Nothing serves them here, so no certificate results.
	r.Apply(t, ca.ClusterIssuer("http")+load(t, "http01.yaml"))
	r.awaitCount(t, 8, "service,endpoints,endpointslice,ingress,httproute", "acme.cert-manager.io/http01-solver")
	r.Kubectl(t, "patch", "certificate/http", "--type=merge", `--patch={"spec":{"issuerRef":{"kind":"Issuer","name":"self"}}}`)
	r.awaitCount(t, 0, "service,endpoints,endpointslice,ingress,httproute", "acme.cert-manager.io/http01-solver")
	r.await(t, "default", "condition=Ready", "certificate/http")

	// Workloads, made, changed and removed.
	r.await(t, "default", "create", "deployment/first")
	r.await(t, "default", "jsonpath={.status.replicas}=2", "podset/sleepers")
	r.Kubectl(t, "patch", "mykind/web", "--type=merge", `--patch={"spec":{"deploymentName":"second"}}`)
	r.await(t, "default", "delete", "deployment/first")
	r.Kubectl(t, "scale", "mykind/web", "--replicas=3")
	r.await(t, "default", "jsonpath={.spec.replicas}=3", "deployment/second")
	r.checkAnotherConditionStays(t, "dnsprovider/lan")
	r.checkStatusWritesOwnOnlyTheStatus(t)
	r.Kubectl(t, "delete", "podset/sleepers", "--timeout=80s")

	checkMonitoredMetricsExist(t, operator, hooks)
	r.checkNothingForbidden(t)
	r.checkDenied(t, "signpost", "create pods", "create apps/deployments", "update apps/deployments", "create serviceaccounts")
	r.checkDenied(t, "signpost-workloads", "get secrets", "list secrets", "list services")
	r.checkDenied(t, "signpost-hooks", "get secrets", "list pods", "create events")

	// Uninstalling deletes no record, Secret or CRD, though the operator outlives its rights.
	state := func() string {
		return fmt.Sprintln(slices.DeleteFunc(public.Records("example.com"), isChallenge), lan.Records(t, "example.org"),
			r.Kubectl(t, "get", "crd,secret,certificate", "-A", "-o", "name", "-l", "owner!=helm,!signpost.dev/order"))
	}
	before := state()
	r.helm(t, "uninstall", "signpost")
	if code := operator.Stop(t); code != 0 {
		t.Errorf("the operator stopped with code %d", code)
	}
	if after := state(); after != before {
		t.Errorf("before the uninstall:\n%s\nafter it:\n%s", before, after)
	}
}

func isChallenge(r cloudflare.Record) bool { return strings.HasPrefix(r.Name, "_acme-challenge.") }

// checkDenied takes rights as "VERB [GROUP/]RESOURCE", and asks about a namespace that is not signpost's.
func (r *release) checkDenied(t *testing.T, account string, rights ...string) {
	t.Helper()
	for _, right := range rights {
		verb, resource, _ := strings.Cut(right, " ")
		asked := authorizationv1.ResourceAttributes{Namespace: "kube-system", Verb: verb, Resource: resource}
		if group, name, ok := strings.Cut(resource, "/"); ok {
			asked.Group, asked.Resource = group, name
		}
		review, err := r.Clientset.AuthorizationV1().SubjectAccessReviews().Create(t.Context(), &authorizationv1.SubjectAccessReview{
			Spec: authorizationv1.SubjectAccessReviewSpec{User: "system:serviceaccount:" + home + ":" + account, ResourceAttributes: &asked},
		}, metav1.CreateOptions{})
		lab.Must(t, err)
		if review.Status.Allowed {
			t.Errorf("%s may %s: %s", account, right, review.Status.Reason)
		}
	}
}

const foreignCRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: dnsendpoints.externaldns.k8s.io, annotations: {api-approved.kubernetes.io: unapproved}}
spec:
  group: externaldns.k8s.io
  names: {kind: DNSEndpoint, plural: dnsendpoints}
  scope: Namespaced
  versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]
`

func TestDefaultsStartWithNoProviderAndLeaveAnotherToolsCRDAlone(t *testing.T) {
	t.Parallel()
	r := newRelease(t)
	r.ApplyCRDs(t, foreignCRD)
	foreign := func() string {
		return r.Kubectl(t, "get", "crd/dnsendpoints.externaldns.k8s.io", "-o", "jsonpath={.metadata.generation} {.metadata.annotations} {.metadata.labels}")
	}
	before := foreign()

	r.install(t, "")
	operator := r.start(t, "signpost")
	r.checkNothingForbidden(t)
	r.checkDenied(t, "signpost", "get secrets", "list secrets", "patch services", "create networking.k8s.io/ingresses")
	operator.Stop(t)

	// The CRDs that an uninstall keeps are still the chart's own when it comes back.
	r.helm(t, "uninstall", "signpost")
	r.install(t, "")
	if !strings.Contains(r.helm(t, "get", "manifest", "signpost"), "name: dnsproviders.signpost.dev") {
		t.Error("the chart no longer upgrades its own CRDs")
	}
	if after := foreign(); after != before {
		t.Errorf("the other tool's CRD was %s, and is now %s", before, after)
	}
}

func TestManifestsForOneNamespaceNeedNoRightsInOthers(t *testing.T) {
	t.Parallel()
	r := newRelease(t)
	team := r.Namespace(t)
	apply := r.Command("kubectl", "apply", "-f", "-")
	apply.Stdin = lab.Output(t, lab.SignpostCommand(t, nil, "manifests", "--set=provider=builtin,zones=example.com,replicas=2",
		"--set=certificates.enabled=true,certificates.http01=false,workloads.enabled=true,watchNamespace="+team))
	lab.Output(t, apply)
	r.InstallCRDs(t) // waits until they are served
	r.ApplyIn(t, team, load(t, "team.yaml"))

	for _, replica := range []part{r.start(t, "signpost"), r.start(t, "signpost")} {
		lab.AwaitDNS(t, replica.addresses["--builtin-address"], "team.example.com", dns.TypeA, "192.0.2.1")
	}
	r.start(t, "signpost-workloads")
	r.await(t, team, "create", "certificate/team")
	r.await(t, team, "condition=Ready", "certificate/team")
	r.await(t, team, "create", "deployment/team")
	r.checkNothingForbidden(t)
	r.checkDenied(t, "signpost", "list services", "get secrets", "create events")
	r.checkDenied(t, "signpost-workloads", "create pods")

	// The way to uninstall that docs/install.md gives leaves only the namespace and the CRDs.
	r.Kubectl(t, "delete", "-A", "-l", "app.kubernetes.io/name=signpost,app.kubernetes.io/instance=signpost", "--wait=false",
		"deployment,pdb,service,configmap,serviceaccount,role,rolebinding,clusterrole,clusterrolebinding,validatingadmissionpolicy,validatingadmissionpolicybinding")
	left := r.Command("kubectl", "get", "-f", "-", "--ignore-not-found", "-o", "name")
	left.Stdin = apply.Stdin
	for name := range strings.FieldsSeq(lab.Output(t, left)) {
		if name != "namespace/"+home && !strings.HasPrefix(name, "customresourcedefinition.") {
			t.Errorf("%s is left", name)
		}
	}
}

var metricName = regexp.MustCompile(`\b(signpost|certmanager)_\w+`)

// checkMonitoredMetricsExist holds the alerts and the dashboard to what running parts really serve.
func checkMonitoredMetricsExist(t *testing.T, parts ...part) {
	t.Helper()
	var served string
	for _, p := range parts {
		served += p.Get(t, "/metrics")
	}
	for _, file := range []string{"alerts.yaml", "dashboard.json"} {
		for _, name := range metricName.FindAllString(lab.ReadFile(t, lab.Path(t, "deploy", "chart", "files", file)), -1) {
			if !strings.Contains(served, "\n"+name+"{") && !strings.Contains(served, "\n"+name+" ") {
				t.Errorf("%s uses %s, which no part serves", file, name)
			}
		}
	}
}
