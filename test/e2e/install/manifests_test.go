package install

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
)

func byName(t *testing.T, manifests string) map[string]map[string]any {
	t.Helper()
	objects, err := cluster.Decode(manifests)
	lab.Must(t, err)
	named := map[string]map[string]any{}
	for _, o := range objects {
		name := o.GetKind() + " " + o.GetNamespace() + "/" + o.GetName()
		if named[name] != nil {
			t.Errorf("%s is there twice", name)
		}
		named[name] = o.Object
	}
	return named
}

func TestManifestsPrintsWhatHelmRenders(t *testing.T) {
	t.Parallel()
	for _, values := range []string{lab.WriteFile(t, t.TempDir(), "empty.yaml", ""), "testdata/every-value.yaml"} {
		ours := byName(t, lab.Output(t, lab.SignpostCommand(t, nil, "manifests", "-n", "dns", "-f", values)))
		helms := byName(t, lab.Output(t, lab.Command{Name: "helm", Args: []string{"template", "signpost", lab.Path(t, "deploy", "chart"), "-n", "dns", "-f", values}}))
		delete(ours, "Namespace /dns")
		if diff := cmp.Diff(helms, ours); diff != "" || len(ours) == 0 {
			t.Errorf("with %s (-helm +signpost):\n%s", values, diff)
		}
	}
}

func TestEveryValueGivesObjectsThatTheAPIServerTakes(t *testing.T) {
	t.Parallel()
	applyStrictly(t, lab.Output(t, lab.SignpostCommand(t, nil, "manifests", "-f", "testdata/every-value.yaml")))
}

func TestHelmRefusesAMisspeltValue(t *testing.T) {
	t.Parallel()
	r := lab.Exec(t, lab.Command{Name: "helm", Args: []string{"template", lab.Path(t, "deploy", "chart"), "--set=certificates.enable=true"}})
	if r.Code == 0 || !strings.Contains(r.Stderr, "enable") {
		t.Errorf("exit code %d: %s", r.Code, r.Stderr)
	}
}

func TestCRDsFlagPrintsEveryCRDAndNothingElse(t *testing.T) {
	t.Parallel()
	want := strings.Fields(`certificates.cert-manager.io certificaterequests.cert-manager.io clusterissuers.cert-manager.io issuers.cert-manager.io dnsendpoints.externaldns.k8s.io
		mykinds.mygroup.k8s.io podsets.sample.oudishen.net dnsproviders.signpost.dev publicaddresses.signpost.dev`)
	got := byName(t, lab.Output(t, lab.SignpostCommand(t, nil, "manifests", "--crds")))
	for _, name := range want {
		if got["CustomResourceDefinition /"+name] == nil {
			t.Errorf("%s is missing", name)
		}
	}
	if len(got) != len(want) {
		t.Errorf("it printed %d objects, want %d", len(got), len(want))
	}
}
