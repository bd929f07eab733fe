package shim

import (
	"fmt"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/controller-runtime/pkg/client"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/flagtype"
)

const (
	kindIngress     = "Ingress"
	kindGateway     = "Gateway"
	kindListenerSet = "ListenerSet"
)

// kind is a kind of parent: an object that can ask for certificates.
type kind struct {
	schema.GroupVersionKind
	resource string
	empty    func() client.Object
	read     func(client.Object, annotations) request
}

// request is what a parent asks for.
type request struct {
	// hosts and listeners are by the name of the Secret.
	hosts     map[string][]string
	listeners map[string][]gatewayv1.Listener
	// annotations go on each Certificate.
	annotations map[string]string
	// problems are the parts of the parent that get no certificate.
	problems []error
}

var gatewayAPI = schema.GroupVersion{Group: gatewayv1.GroupName, Version: "v1"}

var kinds = []kind{
	{networkingv1.SchemeGroupVersion.WithKind(kindIngress), "ingresses", func() client.Object { return &networkingv1.Ingress{} }, readIngress},
	{gatewayAPI.WithKind(kindGateway), "gateways", func() client.Object { return &gatewayv1.Gateway{} }, readGateway},
	{gatewayAPI.WithKind(kindListenerSet), "listenersets", func() client.Object { return &gatewayv1.ListenerSet{} }, readListenerSet},
}

// passedOn are the annotations of a Certificate that its parent decides.
var passedOn = []string{
	certmanager.AnnotationTemporary, certmanager.AnnotationIngressName, certmanager.AnnotationIngressClass,
	certmanager.AnnotationIngressClassName, certmanager.AnnotationParentKind, certmanager.AnnotationParentName, leftOutKey,
}

func readIngress(o client.Object, a annotations) request {
	ingress, _ := o.(*networkingv1.Ingress)
	r := request{hosts: map[string][]string{}, annotations: map[string]string{
		certmanager.AnnotationIngressClass:     a[ingressClass],
		certmanager.AnnotationIngressClassName: a[ingressClassName],
	}}
	for _, tls := range ingress.Spec.TLS {
		r.hosts[tls.SecretName] = append(r.hosts[tls.SecretName], tls.Hosts...)
	}
	if a.is(editInPlace) {
		r.annotations[certmanager.AnnotationIngressName], r.annotations[certmanager.AnnotationTemporary] = ingress.Name, "true"
	}
	return r
}

func readGateway(o client.Object, a annotations) request {
	gateway, _ := o.(*gatewayv1.Gateway)
	return readListeners(kindGateway, o, a, gateway.Spec.Listeners)
}

func readListenerSet(o client.Object, a annotations) request {
	set, _ := o.(*gatewayv1.ListenerSet)
	var listeners []gatewayv1.Listener
	for _, entry := range set.Spec.Listeners {
		listeners = append(listeners, gatewayv1.Listener(entry))
	}
	return readListeners(kindListenerSet, o, a, listeners)
}

func readListeners(kind string, parent client.Object, a annotations, listeners []gatewayv1.Listener) request {
	r := request{
		hosts: map[string][]string{}, listeners: map[string][]gatewayv1.Listener{},
		annotations: map[string]string{certmanager.AnnotationParentKind: kind, certmanager.AnnotationParentName: parent.GetName()},
	}
	ignored := flagtype.Split(a[ignoreListeners])
	for _, name := range ignored {
		if !slices.ContainsFunc(listeners, func(l gatewayv1.Listener) bool { return string(l.Name) == name }) {
			r.problems = append(r.problems, fmt.Errorf("%s names %.80q, which is no listener", ignoreListeners, name))
		}
	}
	for _, listener := range listeners {
		tls := listener.TLS
		if tls == nil || ptr.Deref(tls.Mode, gatewayv1.TLSModeTerminate) != gatewayv1.TLSModeTerminate || slices.Contains(ignored, string(listener.Name)) {
			continue
		}
		for _, ref := range tls.CertificateRefs {
			group, namespace := ptr.Deref(ref.Group, ""), string(ptr.Deref(ref.Namespace, ""))
			if ptr.Deref(ref.Kind, "Secret") != "Secret" || group != "" && group != "core" || namespace != "" && namespace != parent.GetNamespace() {
				r.problems = append(r.problems, fmt.Errorf("the listener %s gets no certificate in %s, which is not a Secret of this namespace; if that is meant, list the listener in %s",
					listener.Name, ref.Name, ignoreListeners))
				continue
			}
			name := string(ref.Name)
			r.listeners[name] = append(r.listeners[name], listener)
			if r.hosts[name] = slices.Clip(r.hosts[name]); listener.Hostname != nil {
				r.hosts[name] = append(r.hosts[name], string(*listener.Hostname))
			}
		}
	}
	return r
}
