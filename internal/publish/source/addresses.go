package source

import (
	"cmp"
	"net/netip"
	"slices"
	"strings"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// unparsable is the type of a value that is neither an address nor a host name.
// Such a value stays in its list until builder.targetOf, so that the list is
// never taken for a shorter one.
const unparsable record.Type = "?"

// parseData reads addresses and host names from a spec or status.
func parseData(values ...string) []record.Datum {
	var data []record.Datum
	for _, value := range values {
		if value == "" {
			continue
		}
		d, err := record.ParseTarget(value)
		if err != nil {
			d = record.Datum{Type: unparsable, Value: record.Value(value)}
		}
		data = append(data, d)
	}
	return data
}

// parseHostData is parseData for the addresses of a node. It leaves out
// link-local ones, which nobody can reach by name.
func parseHostData(values ...string) []record.Datum {
	return slices.DeleteFunc(parseData(values...), func(d record.Datum) bool {
		addr, ok := addressOf(d)
		return ok && addr.IsLinkLocalUnicast()
	})
}

// targetOf makes a target of values that parseData read. It is Partial if one of them does not parse.
func (b *builder) targetOf(origin string, data []record.Datum) claim.Target {
	t := claim.Target{Origin: origin}
	// The unparsable type sorts first.
	for data = sortedData(data); len(data) > 0 && data[0].Type == unparsable; data = data[1:] {
		t.Partial = true
		b.fail(ReasonInvalidSpec, "%s: %.80q is neither an address nor a host name; what is published stays", origin, data[0].Value)
	}
	if len(data) > 0 {
		t.Data = addressesOrOneHost(data)
	}
	return t
}

// waitingFor is an unknown target.
func waitingFor(what string) claim.Target { return claim.Target{Origin: what} }

// invalidTarget is a target that is unknown because of a mistake.
func invalidTarget(waitsFor string) claim.Target {
	return claim.Target{Kind: claim.Fixed, Partial: true, Origin: waitsFor}
}

func sortedData(data []record.Datum) []record.Datum {
	if len(data) < 2 {
		return data
	}
	data = slices.Clone(data)
	slices.SortFunc(data, func(a, b record.Datum) int {
		return cmp.Or(strings.Compare(string(a.Type), string(b.Type)), strings.Compare(string(a.Value), string(b.Value)))
	})
	return slices.Compact(data)
}

// addressesOrOneHost cuts sorted data down to what one name can hold.
func addressesOrOneHost(data []record.Datum) []record.Datum {
	if i := slices.IndexFunc(data, func(d record.Datum) bool { return d.Type == record.CNAME }); i >= 0 {
		return data[:max(i, 1)]
	}
	return data
}

func addressOf(d record.Datum) (netip.Addr, bool) {
	addr, err := netip.ParseAddr(string(d.Value))
	return addr, err == nil && (d.Type == record.A || d.Type == record.AAAA)
}
