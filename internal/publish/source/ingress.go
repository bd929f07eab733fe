package source

import (
	"cmp"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

type ingress struct {
	hosts   []string
	address []record.Datum
}

func (r *Reader) newIngress(o *networkingv1.Ingress) spec {
	if !admits(r.IngressClasses, ingressClass(o)) {
		return nil
	}
	in := &ingress{address: ingressAddress(o)}
	if !r.IgnoreIngressRules {
		for _, rule := range o.Spec.Rules {
			in.hosts = append(in.hosts, rule.Host)
		}
	}
	if !r.IgnoreIngressTLS {
		for _, tls := range o.Spec.TLS {
			in.hosts = append(in.hosts, tls.Hosts...)
		}
	}
	in.hosts = slices.DeleteFunc(in.hosts, func(host string) bool { return host == "" })
	return in
}

// ingressClass is an Ingress's class, or the one that another kind's annotation names.
func ingressClass(o metav1.Object) string {
	var inSpec string
	if in, ok := o.(*networkingv1.Ingress); ok {
		inSpec = ptr.Deref(in.Spec.IngressClassName, "")
	}
	return intern(cmp.Or(inSpec, o.GetAnnotations()["kubernetes.io/ingress.class"]))
}

func ingressAddress(o *networkingv1.Ingress) []record.Datum {
	var data []record.Datum
	for _, in := range o.Status.LoadBalancer.Ingress {
		data = append(data, parseData(in.IP, in.Hostname)...)
	}
	return data
}

func (in *ingress) claim(b *builder) bool {
	if !b.read(b.annotations) {
		return b.optedOut
	}
	hosts := in.hosts
	switch from := b.hostnameSource("ingress-hostname-source"); {
	case from.invalid:
		return false
	case from.value == annotationOnly:
		hosts = nil
	case from.value == definedHostsOnly:
		b.hostname = parsed[[]record.Name]{}
	}
	b.claimAll(b.names(hosts...), func() claim.Target { return b.targetOf(loadBalancerOrigin, in.address) })
	return true
}
