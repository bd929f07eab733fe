package source

import (
	"cmp"
	"maps"
	"slices"

	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/utils/ptr"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// sliceEndpoint is one entry of an EndpointSlice.
type sliceEndpoint struct {
	address, pod, hostname string
	ready                  bool
}

func newSlice(o *discoveryv1.EndpointSlice) []sliceEndpoint {
	if o.AddressType == discoveryv1.AddressTypeFQDN {
		return nil
	}
	entries := make([]sliceEndpoint, 0, len(o.Endpoints))
	for _, e := range o.Endpoints {
		if len(e.Addresses) == 0 {
			continue
		}
		entry := sliceEndpoint{address: e.Addresses[0], hostname: ptr.Deref(e.Hostname, ""), ready: ptr.Deref(e.Conditions.Ready, true)}
		if e.TargetRef != nil && e.TargetRef.Kind == "Pod" {
			entry.pod = e.TargetRef.Name
		}
		entries = append(entries, entry)
	}
	return entries
}

// claimHeadless gives each name the addresses of all ready endpoints, and
// HOST.NAME those of the endpoints with that host name.
func (s *service) claimHeadless(b *builder, names []record.Name) {
	const origin = "the Service's ready endpoints"
	var byHost map[string][]record.Datum
	address := func() claim.Target {
		if byHost == nil {
			byHost = s.endpointsByHost(b)
		}
		return b.targetOf(origin, byHost[""])
	}
	b.claimAll(slices.Clone(names), address)
	if b.keepRecords || byHost != nil && len(byHost[""]) == 0 {
		b.wait("the names of single pods stay until an endpoint is ready")
	}
	if b.target.given && b.target.value.word != targetObject || !b.namesWithinLimit(len(names)*len(byHost)) {
		return
	}
	for _, host := range slices.Sorted(maps.Keys(byHost)) {
		if host == "" {
			continue
		}
		var podNames []record.Name
		for _, name := range names {
			if podName, err := record.ParseName(host + "." + string(name)); err == nil {
				podNames = append(podNames, podName)
			}
		}
		b.claimNames(podNames, func() claim.Target { return b.targetOf(origin, byHost[host]) })
	}
}

// endpointsByHost has all addresses under the empty host name.
func (s *service) endpointsByHost(b *builder) map[string][]record.Datum {
	byHost := map[string][]record.Datum{}
	choice := parseSetting(b.parser, "endpoints-type", oneOf("NodeExternalIP", "HostIP"))
	needs := []claim.Kind{EndpointSlice, claim.Pod}
	if choice.value == "NodeExternalIP" && !b.HeadlessIgnoresNodes {
		needs = append(needs, claim.Node)
	}
	if choice.invalid && !b.DefaultWhenInvalid || !b.view.Has(needs...) {
		return byHost
	}
	selector := labels.SelectorFromValidatedSet(s.selector)
	for _, slice := range b.view.Select(EndpointSlice, b.Namespace, labels.SelectorFromValidatedSet(labels.Set{discoveryv1.LabelServiceName: b.Name})) {
		entries, _ := detailsOf[[]sliceEndpoint](slice)
		for _, e := range entries {
			if !e.ready && !s.publishNotReady {
				continue
			}
			related := b.view.Get(claim.Pod, b.Namespace, e.pod)
			if b.HeadlessNeedsPods && (related == nil || !selector.Matches(related.labels)) {
				continue
			}
			p, ok := detailsOf[*pod](related)
			if !ok {
				p = &pod{}
			}
			data, host := b.endpointAddress(e, p, choice.value), p.hostname
			if !b.HeadlessNeedsPods {
				host = cmp.Or(host, e.hostname)
			}
			// A host without an address is still claimed, and so keeps what it has.
			if len(data) == 0 && b.HeadlessNeedsPods {
				continue
			}
			byHost[""] = append(byHost[""], data...)
			if host != "" {
				byHost[host] = append(byHost[host], data...)
			}
		}
	}
	return byHost
}

func (b *builder) endpointAddress(e sliceEndpoint, p *pod, choice string) []record.Datum {
	switch {
	case p.target != "":
		target, err := parseTargetValue(p.target)
		if err != nil {
			return append(target.data, record.Datum{Type: unparsable, Value: record.Value(p.target)})
		}
		return target.data
	case choice == "NodeExternalIP" && b.HeadlessIgnoresNodes:
		return nil
	case choice == "NodeExternalIP":
		if n, ok := detailsOf[*node](b.view.Get(claim.Node, "", p.node)); ok {
			return b.externalAddresses(n)
		}
		return nil
	case choice == "HostIP" || b.PublishHostIP:
		return b.hostAddresses(p)
	}
	return parseData(e.address)
}
