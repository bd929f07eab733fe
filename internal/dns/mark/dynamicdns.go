package mark

import (
	"regexp"
	"strings"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

var dynamicDNSText = regexp.MustCompile(`^(service|ingress)/([a-z0-9-]+)/([a-z0-9.-]+)$`)

// DynamicDNS reads the TXT record that the Cloudflare dynamic DNS controller
// put beside its A record. The object that it names inherits both.
type DynamicDNS struct{}

func parseDynamicDNS(text record.Value) (claim.Ref, bool) {
	if !strings.HasPrefix(string(text), "service/") && !strings.HasPrefix(string(text), "ingress/") {
		return claim.Ref{}, false
	}
	parts := dynamicDNSText.FindStringSubmatch(string(text))
	if parts == nil {
		return claim.Ref{}, false
	}
	return claim.Ref{Kind: kindsByResource[parts[1]], Namespace: parts[2], Name: parts[3]}, true
}

// Places implements Reader.
func (DynamicDNS) Places(record.Name) []record.Name { return nil }

// Subjects implements Reader.
func (f DynamicDNS) Subjects(set record.Set) []record.Name {
	if set.Type == record.TXT && len(f.Read(set.Name, []record.Set{set})) > 0 {
		return []record.Name{set.Name}
	}
	return nil
}

// Read implements Reader.
func (DynamicDNS) Read(name record.Name, sets []record.Set) []Mark {
	var marks []Mark
	for _, r := range txtAt(sets, name, "") {
		if ref, ok := parseDynamicDNS(r.Value); ok {
			marks = append(marks, Mark{
				Key: record.Key{Type: record.A}, Owner: "cloudflare-ddns", By: ClaimantOf(ref),
				Entry: Entry{Name: name, Value: r.Value}, Inherited: true,
			})
		}
	}
	return marks
}
