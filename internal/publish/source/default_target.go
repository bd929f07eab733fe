package source

import (
	"fmt"

	corev1 "k8s.io/api/core/v1"

	"github.com/signpost-dev/signpost/internal/dns/record"
)

// ServiceAddress is where a Service that is a provider's default target can be reached: at its
// external IPs or its load balancer. It is empty while the Service has neither.
func ServiceAddress(o *corev1.Service) ([]record.Datum, error) {
	data := sortedData(gatewayServiceAddress(o))
	if len(data) > 0 && data[0].Type == unparsable {
		return nil, fmt.Errorf("%.80q is neither an address nor a host name", data[0].Value)
	}
	return addressesOrOneHost(data), nil
}
