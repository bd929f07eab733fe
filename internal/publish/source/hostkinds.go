package source

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// hostKind describes a kind that has hosts in its spec, and an address in its
// spec or status. A path is field names with dots between, and goes through lists.
type hostKind struct {
	kind                  claim.Kind
	group, name, resource string
	// source is external-dns's word for the kind.
	source string
	hosts  []string
	// addresses are alternatives: the first path that has a value counts.
	addresses []string
	// assigned, if set, must have a value before anything is published.
	assigned string
	// serviceAnnotation, if set, names the Service whose address counts.
	serviceAnnotation string
}

var loadBalancerStatus = []string{"status.loadBalancer.ingress.ip", "status.loadBalancer.ingress.hostname"}

var hostKinds = []hostKind{
	{
		kind: claim.HTTPProxy, group: "projectcontour.io", name: "HTTPProxy", resource: "httpproxies", source: "contour-httpproxy",
		hosts: []string{"spec.virtualhost.fqdn"}, addresses: loadBalancerStatus,
	},
	{
		kind: claim.TCPIngress, group: "configuration.konghq.com", name: "TCPIngress", resource: "tcpingresses", source: "kong-tcpingress",
		hosts: []string{"spec.rules.host"}, addresses: loadBalancerStatus,
	},
	{
		kind: claim.RouteGroup, group: "zalando.org", name: "RouteGroup", resource: "routegroups", source: "skipper-routegroup",
		hosts: []string{"spec.hosts"}, addresses: []string{"status.loadBalancer.routeGroup.ip", "status.loadBalancer.routeGroup.hostname"},
	},
	{
		kind: claim.AmbassadorHost, group: "getambassador.io", name: "Host", resource: "hosts", source: "ambassador-host",
		hosts: []string{"spec.hostname"}, serviceAnnotation: "external-dns.ambassador-service",
	},
	{
		kind: claim.F5VirtualServer, group: "cis.f5.com", name: "VirtualServer", resource: "virtualservers", source: "f5-virtualserver",
		hosts: []string{"spec.host", "spec.hostAliases"}, addresses: []string{"spec.virtualServerAddress", "status.vsAddress"}, assigned: "status.vsAddress",
	},
	{
		kind: claim.F5TransportServer, group: "cis.f5.com", name: "TransportServer", resource: "transportservers", source: "f5-transportserver",
		hosts: []string{"spec.host"}, addresses: []string{"spec.virtualServerAddress", "status.vsAddress"}, assigned: "status.vsAddress",
	},
}

func hostKindAPIs() (all []API) {
	for _, k := range hostKinds {
		all = append(all, API{
			Kind: k.kind, Groups: []string{k.group}, Name: k.name, Resource: k.resource, Source: k.source, Optional: true,
			New: func() metav1.Object { return &hostObject{} },
		})
	}
	return all
}

// hostObject is an object of any hostKind.
type hostObject struct {
	Head
	Spec   map[string]any `json:"spec"`
	Status map[string]any `json:"status"`
}

// textAt returns the strings at path. A field of another shape is an error.
func textAt(value any, path []string) (all []string, _ error) {
	switch value := value.(type) {
	case nil:
		return nil, nil
	case []any:
		for _, item := range value {
			texts, err := textAt(item, path)
			if err != nil {
				return nil, err
			}
			all = append(all, texts...)
		}
		return all, nil
	case map[string]any:
		if len(path) > 0 {
			return textAt(value[path[0]], path[1:])
		}
	case string:
		if len(path) == 0 {
			// F5 writes None where there is no address.
			return slices.DeleteFunc([]string{value}, func(s string) bool { return s == "" || strings.EqualFold(s, "None") }), nil
		}
	}
	return nil, errWrongShape
}

var errWrongShape = errors.New("it has the wrong shape")

// hostSpec is the spec of any hostKind.
type hostSpec struct {
	hosts   []string
	address []record.Datum
	// unassigned says that the object's controller has not given it an address.
	unassigned bool
	// service has a name if the address is that Service's.
	service objectKey
}

func (r *Reader) newHostSpec(kind claim.Kind, o *hostObject) spec {
	k := hostKinds[slices.IndexFunc(hostKinds, func(k hostKind) bool { return k.kind == kind })]
	var firstErr error
	at := func(path string) []string {
		texts, err := textAt(map[string]any{"spec": o.Spec, "status": o.Status}, strings.Split(path, "."))
		if err != nil && firstErr == nil {
			firstErr = fmt.Errorf("%s: %w", path, err)
		}
		return texts
	}
	s := &hostSpec{unassigned: k.assigned != "" && !r.AssumeAccepted && len(at(k.assigned)) == 0}
	for _, path := range k.hosts {
		s.hosts = append(s.hosts, plainHosts(at(path))...)
	}
	for _, path := range k.addresses {
		if len(s.address) == 0 {
			s.address = parseData(at(path)...)
		}
	}
	if k.serviceAnnotation != "" {
		written, given := o.Annotations[k.serviceAnnotation]
		if !given && r.AmbassadorNeedsService {
			return nil
		}
		s.service = parseServiceReference(written)
	}
	if firstErr != nil {
		return undecodable{err: firstErr}
	}
	return s
}

// plainHosts drops the ports from a proxy's hosts, and the host that matches all.
func plainHosts(hosts []string) (plain []string) {
	for _, host := range hosts {
		if name, port, ok := strings.Cut(host, ":"); ok && strings.Trim(port, "0123456789*") == "" {
			host = name
		}
		if host != "*" && host != "" {
			plain = append(plain, host)
		}
	}
	return plain
}

// parseServiceReference reads NAMESPACE/NAME, NAME.NAMESPACE, or a NAME in the namespace default.
func parseServiceReference(s string) objectKey {
	if name, namespace, ok := strings.Cut(s, "."); ok && !strings.Contains(s, "/") {
		return objectKey{namespace, name}
	}
	namespace, name := cutNamespace(s, metav1.NamespaceDefault)
	return objectKey{namespace, name}
}

func (s *hostSpec) claim(b *builder) bool {
	if !b.read(b.annotations) {
		return b.optedOut
	}
	names := b.names(s.hosts...)
	if s.unassigned && len(names) > 0 {
		b.awaitParent("an address in the status")
		return true
	}
	b.claimAll(names, func() claim.Target {
		if s.service.name != "" {
			return b.serviceAddress(s.service)
		}
		return b.targetOf("the address of the "+string(b.Kind), s.address)
	})
	return true
}

// serviceAddress is the outside address of a Service that stands in front of a proxy.
func (b *builder) serviceAddress(service objectKey) claim.Target {
	data, _ := detailsOf[[]record.Datum](b.view.Get(claim.Service, service.namespace, service.name))
	return b.targetOf("the address of Service "+service.namespace+"/"+service.name, data)
}

// goFieldNames are those that are not just the JSON name with a capital.
var goFieldNames = map[string]string{"virtualhost": "VirtualHost", "vsAddress": "VSAddress", "ip": "IP"}

// addGoFieldNames lets a template write .Spec.Host for .Spec.host, as it does for Kubernetes' own kinds.
func addGoFieldNames(value any) any {
	switch value := value.(type) {
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = addGoFieldNames(item)
		}
		return items
	case map[string]any:
		both := make(map[string]any, 2*len(value))
		for key, member := range value {
			both[key] = addGoFieldNames(member)
			if name, ok := goFieldNames[key]; ok {
				both[name] = both[key]
			} else if key != "" {
				both[strings.ToUpper(key[:1])+key[1:]] = both[key]
			}
		}
		return both
	}
	return value
}

// forTemplate is the object as a template sees it.
func (o *hostObject) forTemplate() any {
	return struct {
		Head
		Spec, Status any
	}{o.Head, addGoFieldNames(o.Spec), addGoFieldNames(o.Status)}
}
