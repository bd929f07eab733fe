// Package upgrade_test starts signpost on what a release has stored. The fixtures were
// taken from that release's binary, with the cluster's hash replaced by INSTALL.
package upgrade_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/signpost-dev/signpost/internal/api/dnsprovider"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/test/e2e/site"
	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
	"github.com/signpost-dev/signpost/test/standin/cloudflare"
)

func TestMain(m *testing.M) { lab.Main(m) }

func TestMarksAndStatusOfTheReleaseAreTakenUpWithNoWrite(t *testing.T) {
	c, bind, cf := cluster.Shared(t), lab.BIND(t, site.Zone), cloudflare.Start(t, site.Zone)
	c.InstallCRDs(t)
	install := mark.NewIdentity("home", c.Kubectl(t, "get", "namespace", "kube-system", "-o", "jsonpath={.metadata.uid}")).Install
	fill := strings.NewReplacer("${TSIG}", bind.Key.Secret, "${SERVER}", bind.Addr, "INSTALL", install).Replace
	read := func(name string) string { return fill(lab.ReadFile(t, "testdata/"+name)) }
	c.Apply(t, read("objects.yaml"))

	var records []cloudflare.Record
	var statuses map[string]json.RawMessage
	lab.Must(t, json.Unmarshal([]byte(read("6554169/cloudflare.json")), &records))
	lab.Must(t, json.Unmarshal([]byte(read("6554169/status.json")), &statuses))
	cf.Add(t, records...)
	bind.Add(t, strings.Split(strings.TrimSpace(read("6554169/bind.zone")), "\n")...)
	c.Apply(t, "{apiVersion: signpost.dev/v1alpha1, kind: PublicAddress, metadata: {name: default}}")
	for object, status := range statuses {
		c.Kubectl(t, "patch", object, "--namespace=default", "--subresource=status", "--field-manager=signpost", "--type=merge", `--patch={"status":`+string(status)+"}")
	}
	before := bind.Records(t, site.Zone)

	s := site.New(t, c, site.Backend{DNS: bind.Addr})
	op := lab.SignpostEnv(t, append(cf.Env(), "POD_NAMESPACE=default"), "run", "--kubeconfig="+c.Kubeconfig, "--owner=home", "--public-ip-source=fixed:203.0.113.7")
	op.Await(t, func() error {
		if published := op.Metric(t, "signpost_names", `state="published"`); published != 6 {
			return fmt.Errorf("%v names are published, want 6", published)
		}
		return nil
	})
	if writes := bind.Updates(t) + cf.Count(cloudflare.Write); writes > 0 {
		t.Errorf("%d writes to DNS:\n%s", writes, cmp.Diff(before, bind.Records(t, site.Zone)))
	}
	// Removing a name takes longer than a status write, so whatever was due has happened by then.
	s.Point("marker", "192.0.2.254")
	s.Await("192.0.2.254", site.Host("marker"))
	s.Delete("marker")
	s.Await("203.0.113.7", site.Host("marker")) // the wildcard answers again
	writes := slices.DeleteFunc(c.Writes(t, cluster.DefaultUser), func(r cluster.Request) bool {
		return r.Namespace == s.Namespace || r.Resource == "dnsproviders/status" // the marker's event, and its count
	})
	if len(writes) > 0 {
		t.Errorf("writes to the API server: %v", writes)
	}
	if diff := cmp.Diff(before, bind.Records(t, site.Zone)); diff != "" {
		t.Error(diff)
	}
	var was, is dnsprovider.Status
	lab.Must(t, json.Unmarshal(statuses["dnsprovider/lan"], &was))
	lab.Must(t, json.Unmarshal([]byte(c.Kubectl(t, "get", "dnsprovider/lan", "-o", "jsonpath={.status}")), &is))
	if diff := cmp.Diff(was.Conditions, is.Conditions); diff != "" {
		t.Error(diff)
	}
}
