package source

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

type node struct {
	external, internal []record.Datum
	cordoned, down     bool
}

func cutNode(o *corev1.Node) *node {
	n := &node{cordoned: o.Spec.Unschedulable}
	for _, a := range o.Status.Addresses {
		switch a.Type {
		case corev1.NodeExternalIP:
			n.external = append(n.external, parseData(a.Address)...)
		case corev1.NodeInternalIP:
			n.internal = append(n.internal, parseData(a.Address)...)
		}
	}
	n.down = slices.ContainsFunc(o.Status.Conditions, func(c corev1.NodeCondition) bool {
		return c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue
	})
	return n
}

func (n *node) internalIPv6() []record.Datum {
	return slices.DeleteFunc(slices.Clone(n.internal), func(d record.Datum) bool { return d.Type != record.AAAA })
}

// outside is what counts as the node's external addresses.
func (r *Reader) outside(n *node) []record.Datum {
	if r.ExposeInternalIPv6 {
		return slices.Concat(n.external, n.internalIPv6())
	}
	return n.external
}

// usable says whether a node port's traffic may be sent to the node.
func (r *Reader) usable(n *node) bool {
	return (!n.cordoned || r.IncludeUnschedulable) && (!n.down || r.ExternalDNS)
}

func (n *node) claim(b *builder) {
	// external-dns reads neither names nor provider options on a Node.
	notes := without(b.notes, func(n note) bool {
		return n.family != own && n.setting != "target" && n.setting != "ttl" && n.setting != "controller"
	})
	if !b.read(notes) || n.cordoned && !b.IncludeUnschedulable {
		return
	}
	var hosts []string
	if b.NameTemplate == nil || b.CombineTemplate {
		hosts = []string{b.Name}
	}
	b.claimAll(b.names(hosts...), func() claim.Target {
		if len(n.external) == 0 {
			return found("the node's address", n.internal)
		}
		return found("the node's address", b.outside(n))
	})
}
