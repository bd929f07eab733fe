package externaldns

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/api/equality"
	"sigs.k8s.io/yaml"

	"github.com/signpost-dev/signpost/internal/api/dnsprovider"
	"github.com/signpost-dev/signpost/test/lab"
)

func TestFiltersAndTheProxyBecomeFieldsOfThePrintedProvider(t *testing.T) {
	const public = "labelSelector: {matchExpressions: [{key: dns, operator: NotIn, values: [lan]}]}"
	for flags, want := range map[string]string{
		"--source=service": "",
		"--source=gateway-httproute --source=crd --gateway-name=external":                       "select: [{kinds: [HTTPRoute], gateways: ['*/external']}, {kinds: [DNSEndpoint]}]",
		"--source=gateway-httproute --gateway-namespace=network --gateway-label-filter=outside": "select: [{kinds: [HTTPRoute], gateways: ['network/*'], gatewayLabelSelector: {matchExpressions: [{key: outside, operator: Exists}]}}]",
		"--source=ingress --source=service --ingress-class=external --label-filter=dns!=lan":    "select: [{kinds: [Ingress], ingressClasses: [external], " + public + "}, {kinds: [Service], " + public + "}]",
		"--source=service --annotation-filter=dns=public":                                       "select: [{kinds: [Service], annotationSelector: {matchExpressions: [{key: dns, operator: In, values: [public]}]}}]",
	} {
		s, err := Parse(strings.Fields("--provider=cloudflare --cloudflare-proxied --txt-prefix=k8s. "+flags), func(name string) string {
			return map[string]string{"CF_API_TOKEN": "token"}[name]
		})
		lab.Must(t, err)
		var out strings.Builder
		lab.Must(t, s.WriteNative(&out))
		var printed dnsprovider.DNSProvider
		var wanted dnsprovider.Spec
		lab.Must(t, yaml.UnmarshalStrict([]byte(out.String()), &printed))
		lab.Must(t, yaml.UnmarshalStrict([]byte("adoptFrom: [{owner: default, txtPrefix: k8s.}]\n"+want), &wanted))
		got := dnsprovider.Spec{Select: printed.Spec.Select, AdoptFrom: printed.Spec.AdoptFrom}
		if proxied := printed.Spec.Cloudflare.Proxied; !equality.Semantic.DeepEqual(got, wanted) || proxied == nil || !*proxied || strings.Contains(out.String(), "-filter") {
			t.Errorf("%s gave:\n%s", flags, &out)
		}
	}
}
