package install

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signpost-dev/signpost/test/lab"
)

// checkStatusWritesOwnOnlyTheStatus looks at each kind whose status signpost writes. A write
// that owned any other field would keep a server-side apply from changing or removing it.
func (r *release) checkStatusWritesOwnOnlyTheStatus(t *testing.T) {
	t.Helper()
	for _, resource := range []string{"certificates", "issuers", "clusterissuers", "dnsproviders", "publicaddresses", "podsets", "mykinds"} {
		var list metav1.PartialObjectMetadataList
		lab.Must(t, json.Unmarshal([]byte(r.Kubectl(t, "get", resource, "-A", "-o", "json", "--show-managed-fields")), &list))
		writes := 0
		for _, o := range list.Items {
			for _, entry := range o.ManagedFields {
				if entry.Subresource != "status" || !strings.HasPrefix(entry.Manager, "signpost") {
					continue
				}
				var fields map[string]any
				lab.Must(t, json.Unmarshal(entry.FieldsV1.GetRawBytes(), &fields))
				if writes++; len(fields) != 1 || fields["f:status"] == nil {
					t.Errorf("writing the status of %s/%s took %v", resource, o.Name, fields)
				}
			}
		}
		if writes == 0 {
			t.Errorf("signpost has written the status of no %s", resource)
		}
	}
}

// checkAnotherConditionStays has signpost write a DNSProvider's status after someone else has added a condition.
func (r *release) checkAnotherConditionStays(t *testing.T, name string) {
	t.Helper()
	const condition = `{"type": "Audited", "status": "True", "reason": "Seen", "message": "", "lastTransitionTime": "2026-01-01T00:00:00Z"}`
	r.Kubectl(t, "patch", name, "--subresource=status", "--type=json", fmt.Sprintf(`--patch=[{"op": "add", "path": "/status/conditions/-", "value": %s}]`, condition))
	r.Kubectl(t, "patch", name, "--type=merge", `--patch={"spec": {"zones": ["example.org."]}}`)
	r.await(t, "default", "jsonpath={.status.observedGeneration}=2", name)
	if got := r.Kubectl(t, "get", name, "-o", "jsonpath={.status.conditions[*].type}"); !strings.Contains(got, "Audited") {
		t.Errorf("the conditions are %s", got)
	}
}
