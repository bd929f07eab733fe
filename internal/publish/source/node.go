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

func newNode(o *corev1.Node) *node {
	n := &node{cordoned: o.Spec.Unschedulable}
	for _, a := range o.Status.Addresses {
		switch a.Type {
		case corev1.NodeExternalIP:
			n.external = append(n.external, parseHostData(a.Address)...)
		case corev1.NodeInternalIP:
			n.internal = append(n.internal, parseHostData(a.Address)...)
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

// externalAddresses is what counts as the node's external addresses.
func (r *Reader) externalAddresses(n *node) []record.Datum {
	if r.ExposeInternalIPv6 {
		return slices.Concat(n.external, n.internalIPv6())
	}
	return n.external
}

// usable says whether a node port's traffic may be sent to the node.
func (r *Reader) usable(n *node) bool {
	return (!n.cordoned || r.IncludeUnschedulable) && (!n.down || r.IncludeNotReadyNodes)
}

func (n *node) claim(b *builder) bool {
	// Of external-dns's annotations, only these have a meaning on a Node.
	annotations := without(b.annotations, func(a annotation) bool {
		return a.family != own && a.setting != "target" && a.setting != "ttl" && a.setting != "controller" && a.setting != misspelt
	})
	if !b.read(annotations) {
		return b.optedOut
	}
	if n.cordoned && !b.IncludeUnschedulable {
		b.optedOut = true
		return true
	}
	var hosts []string
	if b.NameTemplate == nil && b.PairTemplate == nil || b.CombineTemplate {
		hosts = []string{b.Name}
	}
	b.claimAll(b.names(hosts...), func() claim.Target {
		if len(n.external) == 0 {
			return b.targetOf("the node's address", n.internal)
		}
		return b.targetOf("the node's address", b.externalAddresses(n))
	})
	return true
}
