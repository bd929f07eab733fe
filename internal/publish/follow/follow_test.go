package follow

import (
	"errors"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/signpost-dev/signpost/internal/api/dnsendpoint"
)

func TestNodesAreIgnoredOnlyWhereTheyAreForbidden(t *testing.T) {
	e := &dnsendpoint.DNSEndpoint{}
	e.Spec.Endpoints = []dnsendpoint.Endpoint{{RecordType: "A"}}
	f := &follower{Config: Config{DNSEndpoint: "e"}}
	f.pods.current, f.endpoints.current = true, true
	f.endpoints.objects = map[string]*dnsendpoint.DNSEndpoint{"e": e}

	f.nodes.err = errors.New("timed out")
	if _, _, err := f.desired(); !errors.Is(err, f.nodes.err) {
		t.Errorf("a failed read of the nodes gives %v, so a node that is down would count again", err)
	}
	f.nodes.err = apierrors.NewForbidden(schema.GroupResource{Resource: "nodes"}, "", errors.New("no role"))
	if _, _, err := f.desired(); err != nil {
		t.Errorf("without the right to read nodes: %v", err)
	}
}
