package shim

import (
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/flagtype"
)

// kind is a kind of object that can ask for certificates.
type kind struct {
	schema.GroupVersionKind
	resource string
	empty    func() client.Object
	// read gives the hosts of each Secret, and the annotations that its Certificate gets.
	read func(client.Object, annotations) (hosts map[string][]string, passOn map[string]string)
}

var kinds = []kind{
	{networkingv1.SchemeGroupVersion.WithKind("Ingress"), "ingresses", func() client.Object { return &networkingv1.Ingress{} }, readIngress},
	{schema.GroupVersionKind{Group: gatewayv1.GroupName, Version: "v1", Kind: "Gateway"}, "gateways", func() client.Object { return &gatewayv1.Gateway{} }, readGateway},
}

// passedOn are the annotations of a Certificate that follow its parent's.
var passedOn = []string{
	certmanager.AnnotationTemporary, certmanager.AnnotationIngressName, certmanager.AnnotationIngressClass,
	certmanager.AnnotationIngressClassName, certmanager.AnnotationParentKind, certmanager.AnnotationParentName,
}

func readIngress(o client.Object, a annotations) (map[string][]string, map[string]string) {
	ingress, _ := o.(*networkingv1.Ingress)
	hosts := map[string][]string{}
	for _, tls := range ingress.Spec.TLS {
		hosts[tls.SecretName] = append(hosts[tls.SecretName], tls.Hosts...)
	}
	passOn := map[string]string{
		certmanager.AnnotationIngressClass:     a[acmePrefix+"http01-ingress-class"],
		certmanager.AnnotationIngressClassName: a[acmePrefix+"http01-ingress-ingressclassname"],
		certmanager.AnnotationTemporary:        a[certmanager.AnnotationTemporary],
	}
	if a.is(acmePrefix + "http01-edit-in-place") {
		passOn[certmanager.AnnotationIngressName], passOn[certmanager.AnnotationTemporary] = ingress.Name, "true"
	}
	return hosts, passOn
}

func readGateway(o client.Object, a annotations) (map[string][]string, map[string]string) {
	gateway, _ := o.(*gatewayv1.Gateway)
	hosts, ignored := map[string][]string{}, flagtype.Split(a[prefix+"ignore-tls-listeners"])
	for _, listener := range gateway.Spec.Listeners {
		tls := listener.TLS
		if tls == nil || ptr.Deref(tls.Mode, gatewayv1.TLSModeTerminate) != gatewayv1.TLSModeTerminate || slices.Contains(ignored, string(listener.Name)) {
			continue
		}
		for _, ref := range tls.CertificateRefs {
			group, namespace := ptr.Deref(ref.Group, ""), string(ptr.Deref(ref.Namespace, ""))
			if ptr.Deref(ref.Kind, "Secret") != "Secret" || group != "" && group != "core" || namespace != "" && namespace != gateway.Namespace {
				continue
			}
			name := string(ref.Name)
			if hosts[name] = slices.Clip(hosts[name]); listener.Hostname != nil {
				hosts[name] = append(hosts[name], string(*listener.Hostname))
			}
		}
	}
	return hosts, map[string]string{certmanager.AnnotationParentKind: "Gateway", certmanager.AnnotationParentName: gateway.Name}
}
