package hosts

import (
	"encoding/json"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/standin/nameserver"
)

// DigitalOcean serves until t ends. It takes text as it is, wants hosts with a final dot, and lists them without.
func DigitalOcean(t lab.T, zone string) *Server {
	t.Helper()
	s, records := &Server{zone: zone}, "/domains/"+zone+"/records"
	return s.start(t, "/v2", map[string]answer{
		"GET /domains": func(r *http.Request) (int, any) {
			return oceanPage(r, "domains", []any{map[string]any{"name": zone, "ttl": 1800}})
		},
		"GET " + records: func(r *http.Request) (int, any) {
			all := []any{map[string]any{"id": 1_000_000, "type": "SOA", "name": "@", "data": "1800", "ttl": 1800, "priority": nil}}
			for _, row := range s.rows {
				all = append(all, row.fields)
			}
			return oceanPage(r, "domain_records", all)
		},
		"POST " + records:             s.oceanWrite,
		"PUT " + records + "/{id}":    s.oceanWrite,
		"DELETE " + records + "/{id}": s.oceanWrite,
	})
}

// oceanPage has smaller pages than the service, so that a small zone needs several.
func oceanPage(r *http.Request, field string, all []any) (int, any) {
	const size = 50
	page, _ := strconv.Atoi(r.FormValue("page")) // none is the first
	first := min(max(page-1, 0)*size, len(all))
	return http.StatusOK, map[string]any{field: all[first:min(first+size, len(all))], "meta": map[string]int{"total": len(all)}}
}

func (s *Server) oceanWrite(r *http.Request) (int, any) {
	at := slices.IndexFunc(s.rows, func(row row) bool { return strconv.Itoa(row.id) == r.PathValue("id") })
	switch {
	case r.Method != http.MethodPost && at < 0:
		return problem(http.StatusNotFound, "The resource you were accessing could not be found.")
	case r.Method == http.MethodDelete:
		s.rows = slices.Delete(s.rows, at, at+1)
		return http.StatusNoContent, nil
	}
	var sent struct {
		Type, Name, Data            string
		TTL, Priority, Weight, Port uint32
	}
	if json.NewDecoder(r.Body).Decode(&sent) != nil || sent.TTL < 30 {
		return problem(http.StatusUnprocessableEntity, "TTL must be 30 or greater")
	}
	s.made++
	made, listed := row{id: s.made, name: sent.Name}, sent.Data
	if at >= 0 {
		made.id = s.rows[at].id
	}
	numbers := map[string]string{"MX": fmt.Sprint(sent.Priority), "SRV": fmt.Sprint(sent.Priority, sent.Weight, sent.Port)}[sent.Type]
	switch {
	case sent.Type == "TXT":
		var parts []string
		for part := range slices.Chunk([]byte(sent.Data), 255) {
			parts = append(parts, string(part))
		}
		made.rr = nameserver.Text(s.owner(sent.Name), sent.TTL, parts...)
	case sent.Type == "A" || sent.Type == "AAAA" || strings.HasSuffix(sent.Data, "."):
		made.rr, _ = dns.NewRR(fmt.Sprintf("%s %d IN %s %s %s", s.owner(sent.Name), sent.TTL, sent.Type, numbers, sent.Data)) // nil if it is invalid
		if listed = strings.TrimSuffix(sent.Data, "."); listed == s.zone {
			listed = "@"
		}
	}
	if !s.admits(made) {
		return problem(http.StatusUnprocessableEntity, "The record is not valid, or needs to end with a dot (.)")
	}
	made.fields = map[string]any{"id": made.id, "type": sent.Type, "name": sent.Name, "data": listed, "ttl": sent.TTL, "priority": sent.Priority, "weight": sent.Weight, "port": sent.Port}
	s.rows = append(slices.DeleteFunc(s.rows, func(o row) bool { return o.id == made.id }), made)
	return http.StatusCreated, map[string]any{"domain_record": made.fields}
}
