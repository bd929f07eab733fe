package source

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// pod is all that is kept of each pod in the cluster, so it is small.
type pod struct {
	node, hostname string
	// target is the text of the pod's target annotation.
	target                      string
	hostIPs                     [2]string
	running, ready, terminating bool
}

func (r *Reader) newPod(o *corev1.Pod) *pod {
	p := &pod{
		node: intern(o.Spec.NodeName), hostname: o.Spec.Hostname, hostIPs: [2]string{intern(o.Status.HostIP)},
		running: o.Status.Phase == corev1.PodRunning, terminating: o.DeletionTimestamp != nil,
	}
	for i, ip := range o.Status.HostIPs[:min(len(o.Status.HostIPs), len(p.hostIPs))] {
		p.hostIPs[i] = intern(ip.IP)
	}
	p.ready = !finished(o) && slices.ContainsFunc(o.Status.Conditions, func(c corev1.PodCondition) bool {
		return c.Type == corev1.PodReady && c.Status == corev1.ConditionTrue
	})
	// A status that is written in a file may have no phase.
	p.running = p.running || p.ready && o.Status.Phase == ""
	annotations := r.readAnnotations(o.Annotations)
	if i := slices.IndexFunc(annotations, func(n annotation) bool { return n.setting == "target" }); i >= 0 {
		p.target = annotations[i].value
	}
	return p
}

func finished(o *corev1.Pod) bool {
	return o.Status.Phase == corev1.PodSucceeded || o.Status.Phase == corev1.PodFailed
}

func (p *pod) serving() bool { return p.ready && !p.terminating }

func (r *Reader) hostAddresses(p *pod) []record.Datum {
	if r.PrimaryFamilyOnly {
		return parseHostData(p.hostIPs[0])
	}
	return parseHostData(p.hostIPs[:]...)
}

// ServingHost returns the host IPs of a pod that is ready and not terminating,
// and the name of its node. For any other pod it returns no addresses.
func (r *Related) ServingHost() (addresses []record.Datum, node string) {
	if p, ok := detailsOf[*pod](r); ok && p.serving() {
		return parseHostData(p.hostIPs[:]...), p.node
	}
	return nil, ""
}

// NodeIsDown says whether r is a node that is known not to be ready.
func (r *Related) NodeIsDown() bool {
	n, ok := detailsOf[*node](r)
	return ok && n.down
}

// readyPodNodes is the target `pods`.
func (b *builder) readyPodNodes(selector labels.Selector) claim.Target {
	var data []record.Datum
	if b.view.Has(claim.Pod, claim.Node) {
		for _, p := range b.view.Select(claim.Pod, b.Namespace, selector) {
			hostIPs, name := p.ServingHost()
			if name == "" && len(hostIPs) == 0 {
				continue
			}
			if n := b.view.Get(claim.Node, "", name); !n.NodeIsDown() && (n != nil || !b.wouldExpose(hostIPs)) {
				data = append(data, b.nodeOrHostAddresses(n, hostIPs)...)
			}
		}
	}
	if len(data) == 0 {
		return waitingFor("a ready pod with the labels " + selector.String())
	}
	return b.targetOf("the nodes of the ready pods", data)
}

// wouldExpose says whether host IPs are private in a cluster that is reached at
// external addresses. A pod stays ready for a while after its node was deleted.
func (b *builder) wouldExpose(hostIPs []record.Datum) bool {
	private := slices.ContainsFunc(hostIPs, func(d record.Datum) bool {
		addr, _ := addressOf(d)
		return addr.IsPrivate()
	})
	return private && slices.ContainsFunc(b.view.Select(claim.Node, "", labels.Everything()), func(related *Related) bool {
		n, _ := detailsOf[*node](related)
		return len(n.external) > 0
	})
}

// nodeOrHostAddresses is the external address of a node, if it has one, else the host IPs.
func (b *builder) nodeOrHostAddresses(related *Related, hostIPs []record.Datum) []record.Datum {
	n, ok := detailsOf[*node](related)
	switch {
	case ok && len(n.external) > 0:
		return b.externalAddresses(n)
	case ok && len(hostIPs) == 0:
		return n.internal
	}
	return hostIPs
}

// podRequest is a Pod as a source of names.
type podRequest struct {
	*pod
	podIPs []record.Datum
}

func (r *Reader) newPodRequest(o *corev1.Pod) spec {
	if r.IgnoreNonHostNetworkPods && !o.Spec.HostNetwork || finished(o) && !r.IncludeFinishedPods {
		return nil
	}
	p := &podRequest{pod: r.newPod(o), podIPs: parseData(o.Status.PodIP)}
	for _, ip := range o.Status.PodIPs {
		if ip.IP != o.Status.PodIP {
			p.podIPs = append(p.podIPs, parseData(ip.IP)...)
		}
	}
	return p
}

func (p *podRequest) claim(b *builder) bool {
	const origin = "the pod's address"
	if !b.read(b.annotations) {
		return b.optedOut
	}
	host := func() claim.Target { return b.targetOf("the address of the pod's node", p.nodeAddress(b)) }
	b.pods = host
	b.claimAll(slices.Clone(b.hostname.value), host)

	internal, podIPs := b.internal.value, p.podIPs
	if name, err := record.ParseName(b.Name + "." + string(b.PodDomain)); b.PodDomain != "" && err == nil {
		internal = sortedSet(append(slices.Clone(internal), name))
	}
	if b.PrimaryFamilyOnly {
		podIPs = podIPs[:min(len(podIPs), 1)]
	}
	b.claimInternal(internal, func() claim.Target { return b.targetOf(origin, podIPs) })

	if len(b.claims) == 0 || b.CombineTemplate || b.TemplateForPodsWithoutAddress && b.givesNoRecords() {
		if b.TemplateNamesIgnoreTarget {
			b.target = parsed[targetValue]{}
		}
		b.claimNames(b.templateNames(), func() claim.Target { return b.targetOf(origin, p.podIPs) })
	}
	return true
}

func (p *podRequest) nodeAddress(b *builder) []record.Datum {
	if !b.view.Has(claim.Node) {
		return nil
	}
	related := b.view.Get(claim.Node, "", p.node)
	if !b.PodsAtExternalAddresses {
		return b.nodeOrHostAddresses(related, b.hostAddresses(p.pod))
	}
	if n, ok := detailsOf[*node](related); ok {
		return slices.Concat(n.external, n.internalIPv6())
	}
	return nil
}
