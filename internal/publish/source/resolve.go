package source

import (
	"errors"
	"net/netip"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// resolvedHost is the kind under which the Index keeps the addresses of host
// names, so that claims depend on them as they do on related objects.
const resolvedHost claim.Kind = "Host name"

// errLookup has no details, which would differ at each try.
var errLookup = errors.New("the lookup fails")

// OnHosts sets the function that is told when claims come to depend on a host
// name's addresses, and when they cease to. The caller answers later, with SetHost.
func (ix *Index) OnHosts(need func(host record.Name, needed bool)) { ix.needHost = need }

// SetHost takes the result of a lookup.
func (ix *Index) SetHost(host record.Name, addrs []netip.Addr, err error) {
	related := &Related{name: string(host), details: errLookup}
	if err == nil {
		data := make([]record.Datum, len(addrs))
		for i, addr := range addrs {
			data[i] = record.Address(addr)
		}
		related.details = sortedData(data)
	}
	ix.SetRelated(claim.Ref{Kind: resolvedHost, Name: string(host)}, related)
}

// resolvedTarget is targetOf with addresses in place of host names.
func (b *builder) resolvedTarget(origin string, data []record.Datum) claim.Target {
	var resolved []record.Datum
	var missing bool
	for _, d := range data {
		if d.Type != record.CNAME {
			resolved = append(resolved, d)
			continue
		}
		addresses, ok := detailsOf[[]record.Datum](b.view.Get(resolvedHost, "", string(d.Value)))
		resolved, missing = append(resolved, addresses...), missing || !ok
	}
	t := b.targetOf(origin, resolved)
	if missing {
		t.Partial = true
		b.wait("looking up the load balancer's host name")
	}
	return t
}
