package install

import (
	"io/fs"
	"path/filepath"
	"strings"
	"testing"

	"k8s.io/client-go/util/jsonpath"

	"github.com/signpost-dev/signpost/test/lab"
)

// GitOps tools refuse a link in a chart, or copy it without what it leads to.
func TestTheChartHasNoLinks(t *testing.T) {
	t.Parallel()
	lab.Must(t, filepath.WalkDir(lab.Path(t, "deploy", "chart"), func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type()&fs.ModeSymlink != 0 {
			t.Errorf("%s is a link", path)
		}
		return err
	}))
}

func TestEverydayValuesReachTheirFields(t *testing.T) {
	t.Parallel()
	objects := byName(t, lab.Output(t, lab.Command{Name: "helm", Args: []string{"template", "signpost", chartPackage(t), "-n", "dns", "-f", "testdata/every-value.yaml"}}))
	const (
		operator, workloads, hooks = "Deployment dns/signpost-names", "Deployment dns/signpost-names-workloads", "Deployment dns/signpost-names-hooks"
		pod, container             = ".spec.template.spec", ".spec.template.spec.containers[0]"
	)
	for _, c := range [][3]string{
		{operator, `.metadata.annotations.reloader\.stakater\.com/auto`, "true"},
		{operator, `.metadata.labels.app\.kubernetes\.io/name`, "signpost"},
		{operator, ".spec.selector.matchLabels.cost-centre", ""},
		{operator, ".spec.template.metadata.labels.cost-centre", "42"},
		{operator, container + ".image", "registry.example.com/signpost:1.10@sha256:" + strings.Repeat("0123456789abcdef", 4)},
		{operator, container + ".envFrom[*].*.name", "credentials proxy"},
		{operator, container + ".securityContext.readOnlyRootFilesystem", "true"},
		{operator, pod + ".securityContext.runAsUser", ""},
		{operator, pod + ".dnsPolicy", "None"},
		{operator, pod + ".serviceAccountName", "dns"},
		{operator, pod + `.topologySpreadConstraints[0].labelSelector.matchLabels.app\.kubernetes\.io/component`, "operator"},
		{"ClusterRoleBinding /dns:signpost-names:cluster", ".subjects[0].name", "dns"},
		{workloads, pod + ".nodeSelector.*", "batch"},
		{workloads, pod + ".dnsConfig.nameservers[0]", "192.0.2.53"},
		{workloads, pod + ".serviceAccountName", "made-elsewhere"},
		{workloads, container + ".volumeMounts[*].mountPath", "/scratch"},
		{hooks, container + ".securityContext.readOnlyRootFilesystem", "false"},
		{hooks, container + ".envFrom", ""},
		{hooks, pod + ".volumes[-1:].name", "data"},
		{"Service dns/signpost-names-dns", ".spec.loadBalancerIP", "192.0.2.53"},
		{"Service dns/signpost-names-dns", ".spec.externalTrafficPolicy", "Local"},
		{"NetworkPolicy dns/signpost-names-hooks", ".spec.policyTypes[*]", "Ingress Egress"},
		{"ConfigMap /proxy", ".data.text", "{{ stays }}"},
		{"DNSProvider /lan", `.metadata.annotations.helm\.sh/hook`, ""},
	} {
		path := jsonpath.New("").AllowMissingKeys(true)
		lab.Must(t, path.Parse("{"+c[1]+"}"))
		var got strings.Builder
		if err := path.Execute(&got, objects[c[0]]); err != nil || objects[c[0]] == nil || got.String() != c[2] {
			t.Errorf("%s %s is %q, want %q (error: %v)", c[0], c[1], &got, c[2], err)
		}
	}
	for _, name := range []string{"ServiceAccount dns/made-elsewhere", "NetworkPolicy dns/signpost-names-workloads"} {
		if objects[name] != nil {
			t.Errorf("the chart makes %s, which its values turn off", name)
		}
	}
}

func TestDeclaredObjectsInstallWithTheirCRDsAndThenBelongToTheRelease(t *testing.T) {
	t.Parallel()
	r := newRelease(t)
	values := func(zone, issuers string) string {
		return "replicas: 0\nfullnameOverride: dns\ndnsProviders: {definitions: {lan: {zones: [" + zone + "], builtin: {}}}}\ncertificates: {enabled: true, clusterIssuers: {" + issuers + "}}"
	}
	provider := func(path string) string { return r.Kubectl(t, "get", "dnsprovider/lan", "-o", "jsonpath={"+path+"}") }

	r.StartControllerManager(t, "deployment", "replicaset") // for --wait, which with no replicas needs no kubelet
	r.install(t, values("a.example", "self: {selfSigned: {}}"), "--wait", "--timeout=80s")
	uid := provider(".metadata.uid")
	r.Kubectl(t, "get", "clusterissuer/self", "deployment/dns", "-n", home)

	r.install(t, values("b.example", "self: {selfSigned: {}}"))
	if zones := provider(".spec.zones[*]"); zones != "b.example" || provider(".metadata.uid") != uid {
		t.Errorf("the upgrade made the DNSProvider anew, or left its zones at %s", zones)
	}
	r.install(t, values("b.example", ""))
	if left := r.Kubectl(t, "get", "clusterissuers", "-o", "name"); left != "" {
		t.Errorf("%s is left after it was taken out of the values", left)
	}
}
