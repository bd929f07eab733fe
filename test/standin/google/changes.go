package google

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/miekg/dns"
)

// The default quotas.
const (
	maxSetsInChange = 1000
	maxDataInChange = 100_000
	maxValuesInSet  = 100
)

// Set is a resource record set, as the API writes it.
type Set struct {
	Name          string         `json:"name"`
	Type          string         `json:"type"`
	TTL           int            `json:"ttl"`
	Data          []string       `json:"rrdatas,omitempty"`
	RoutingPolicy map[string]any `json:"routingPolicy,omitempty"`
}

func (s Set) samePlace(o Set) bool { return s.Name == o.Name && s.Type == o.Type }

func (s Set) parse() (records []dns.RR, ok bool) {
	for _, text := range s.Data {
		rr, err := dns.NewRR(fmt.Sprintf("%s %d IN %s %s", s.Name, s.TTL, s.Type, text))
		endsInHost := slices.Contains([]string{"CNAME", "NS", "PTR", "MX", "SRV"}, s.Type)
		if err != nil || rr == nil || endsInHost && !strings.HasSuffix(text, ".") {
			return nil, false
		}
		records = append(records, rr)
	}
	return records, len(records) > 0
}

type change struct {
	Additions []Set  `json:"additions,omitempty"`
	Deletions []Set  `json:"deletions,omitempty"`
	ID        string `json:"id"`
	Status    string `json:"status"`
}

func (s *Server) createChange(r *http.Request, z *Zone) (any, *failure) {
	var c change
	body := json.NewDecoder(r.Body)
	if body.DisallowUnknownFields(); body.Decode(&c) != nil || len(c.Additions)+len(c.Deletions) == 0 {
		return nil, &failure{http.StatusBadRequest, "required", "The 'entity.change' parameter is required but was missing."}
	}
	size := 0
	for _, set := range slices.Concat(c.Additions, c.Deletions) {
		size += len(strings.Join(set.Data, ""))
	}
	if size > maxDataInChange || max(len(c.Additions), len(c.Deletions)) > maxSetsInChange {
		return nil, &failure{http.StatusForbidden, "quotaExceeded", "The change would exceed quota for additions per change."}
	}
	sets := slices.Clone(z.sets)
	for i, set := range c.Deletions {
		at := slices.IndexFunc(sets, set.samePlace)
		if at < 0 {
			return nil, &failure{http.StatusNotFound, "notFound", fmt.Sprintf("The 'entity.change.deletions[%d]' resource named '%s (%s)' does not exist.", i, set.Name, set.Type)}
		}
		if sets[at].TTL != set.TTL || !slices.Equal(slices.Sorted(slices.Values(set.Data)), slices.Sorted(slices.Values(sets[at].Data))) {
			return nil, &failure{http.StatusPreconditionFailed, "conditionNotMet", fmt.Sprintf("Precondition not met for 'entity.change.deletions[%d]'", i)}
		}
		sets = slices.Delete(sets, at, at+1)
	}
	for i := range c.Additions {
		if s.faults.Alters != nil {
			s.faults.Alters(&c.Additions[i])
		}
		if f := z.check(sets, c.Additions[i], fmt.Sprintf("entity.change.additions[%d]", i)); f != nil {
			return nil, f
		}
		sets = append(sets, c.Additions[i])
	}
	c.ID, c.Status = strconv.Itoa(s.changes), "pending"
	z.sets, s.changes = sets, s.changes+1
	return c, nil
}

func (z *Zone) check(sets []Set, set Set, item string) *failure {
	_, valid := set.parse()
	clashes := func(o Set) bool { return o.Name == set.Name && (o.Type == "CNAME") != (set.Type == "CNAME") }
	switch {
	case !valid || !strings.HasSuffix(set.Name, ".") || !dns.IsSubDomain(z.DNSName, set.Name) || set.Type == "CNAME" && len(set.Data) > 1:
		return &failure{http.StatusBadRequest, "invalid", fmt.Sprintf("Invalid value for '%s'", item)}
	case set.Type == "NS" && strings.HasPrefix(set.Name, "*"):
		return &failure{http.StatusBadRequest, "wildcardNotAllowed", fmt.Sprintf("Records of type 'NS' may not be wildcards: '%s'", item)}
	case len(set.Data) > maxValuesInSet:
		return &failure{http.StatusForbidden, "quotaExceeded", "The change would exceed quota for resource records per rrset."}
	case slices.ContainsFunc(sets, set.samePlace):
		return &failure{http.StatusConflict, "alreadyExists", fmt.Sprintf("The resource '%s' named '%s (%s)' already exists", item, set.Name, set.Type)}
	case slices.ContainsFunc(sets, clashes):
		return &failure{http.StatusBadRequest, "cnameResourceRecordSetConflict", fmt.Sprintf("The resource record set '%s' is invalid because the DNS name may have either one CNAME resource record set or resource record sets of other types, but not both.", item)}
	}
	return nil
}
