package hosts

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/test/lab"
)

// Gandi serves LiveDNS until t ends. It keeps whole sets, with values in zone-file form.
func Gandi(t lab.T, zone string) *Server {
	t.Helper()
	s, domain := &Server{zone: zone}, "/domains/"+zone
	return s.start(t, "/v5/livedns", map[string]answer{
		"GET " + domain: func(*http.Request) (int, any) {
			return http.StatusOK, map[string]string{"fqdn": zone, "domain_records_href": s.URL + domain + "/records"}
		},
		"GET " + domain + "/records":      func(*http.Request) (int, any) { return http.StatusOK, gandiSets(s.rows) },
		domain + "/records/{name}/{type}": s.gandiSet,
	})
}

type gandiSet struct {
	Name   string   `json:"rrset_name"`
	Type   string   `json:"rrset_type"`
	TTL    uint32   `json:"rrset_ttl"`
	Values []string `json:"rrset_values"`
}

func gandiSets(rows []row) []gandiSet {
	sets := []gandiSet{}
	for _, r := range rows {
		rrType, value := dns.Type(r.rr.Header().Rrtype).String(), fmt.Sprint(r.fields["value"])
		// The rows of a set are always stored together.
		if last := len(sets) - 1; last >= 0 && sets[last].Name == r.name && sets[last].Type == rrType {
			sets[last].Values = append(sets[last].Values, value)
		} else {
			sets = append(sets, gandiSet{r.name, rrType, r.rr.Header().Ttl, []string{value}})
		}
	}
	return sets
}

func (s *Server) gandiSet(r *http.Request) (int, any) {
	name, rrType := r.PathValue("name"), r.PathValue("type")
	inSet := func(o row) bool { return o.name == name && o.rr.Header().Rrtype == dns.StringToType[rrType] }
	before := s.rows
	held := slices.DeleteFunc(slices.Clone(before), func(o row) bool { return !inSet(o) })
	switch {
	case r.Method != http.MethodPut && len(held) == 0:
		return problem(http.StatusNotFound, "Can't find the DNS record in the zone")
	case r.Method == http.MethodGet:
		return http.StatusOK, gandiSets(held)[0]
	}
	if s.rows = slices.DeleteFunc(slices.Clone(before), inSet); r.Method == http.MethodDelete {
		return http.StatusNoContent, nil
	}
	var sent gandiSet
	valid := json.NewDecoder(r.Body).Decode(&sent) == nil && len(sent.Values) > 0 && sent.TTL >= 300 && sent.TTL <= 2_592_000
	for _, value := range sent.Values {
		s.made++
		made := row{id: s.made, name: name, fields: map[string]any{"value": value}}
		made.rr, _ = dns.NewRR(fmt.Sprintf("$ORIGIN %s.\n%s %d IN %s %s", s.zone, s.owner(name), sent.TTL, rrType, value)) // nil if it is invalid
		if valid = valid && s.admits(made); valid {
			s.rows = append(s.rows, made)
		}
	}
	if !valid {
		s.rows = before
		return http.StatusBadRequest, map[string]any{"status": "error", "errors": []any{map[string]string{"name": "rrset_values", "description": "invalid"}}}
	}
	return http.StatusCreated, map[string]string{"message": "DNS Record Created"}
}
