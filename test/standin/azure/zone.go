package azure

import (
	"cmp"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/standin/nameserver"
)

const (
	setsPerPage    = 100
	maxValuesInSet = 20
)

// Zone is the public or the private zone.
type Zone struct {
	server                                 *Server
	name, kind, version, allSets, ttlField string
	// fields has the name of each type's list of values, in exactly the letter case of this service.
	fields map[string]string
	// sets is by "TYPE/relative name".
	sets             map[string]set
	creations, limit int
	windowEnds       time.Time
}

type set struct {
	Name       string         `json:"name"`
	Type       string         `json:"type"`
	ETag       string         `json:"etag"`
	Properties map[string]any `json:"properties"`
}

func newZone(s *Server, name string, private bool) *Zone {
	z := &Zone{server: s, name: name, sets: map[string]set{}, kind: "dnsZones", version: "2018-05-01", allSets: "recordsets", ttlField: "TTL", limit: 200, fields: map[string]string{
		"A": "ARecords", "AAAA": "AAAARecords", "CNAME": "CNAMERecord", "MX": "MXRecords", "PTR": "PTRRecords", "SRV": "SRVRecords", "TXT": "TXTRecords", "NS": "NSRecords", "CAA": "caaRecords",
	}}
	if private {
		z.kind, z.version, z.allSets, z.ttlField, z.limit = "privateDnsZones", "2024-06-01", "ALL", "ttl", 60
		z.fields = map[string]string{"A": "aRecords", "AAAA": "aaaaRecords", "CNAME": "cnameRecord", "MX": "mxRecords", "PTR": "ptrRecords", "SRV": "srvRecords", "TXT": "txtRecords"}
	} else {
		z.store("NS", "@", map[string]any{"TTL": 172800.0, "NSRecords": []any{map[string]any{"nsdname": "ns." + name + "."}}})
	}
	z.store("SOA", "@", map[string]any{z.ttlField: 3600.0, "SOARecord": map[string]any{"host": "ns." + name + "."}})
	return z
}

func (z *Zone) store(rrType, name string, properties map[string]any) set {
	z.sets[rrType+"/"+name] = set{name, "Microsoft.Network/" + z.kind + "/" + rrType, rand.Text(), properties}
	return z.sets[rrType+"/"+name]
}

// Put creates or replaces a set as a person would. The name is relative, and the properties are JSON.
func (z *Zone) Put(t lab.T, rrType, name, properties string) {
	t.Helper()
	z.server.mu.Lock()
	defer z.server.mu.Unlock()
	var parsed map[string]any
	lab.Must(t, json.Unmarshal([]byte(properties), &parsed))
	z.store(rrType, name, parsed)
}

// Properties returns a set's properties as JSON.
func (z *Zone) Properties(rrType, name string) string {
	z.server.mu.Lock()
	defer z.server.mu.Unlock()
	text, _ := json.Marshal(z.sets[rrType+"/"+name].Properties) // they came from JSON
	return string(text)
}

// Records describes the zone; see nameserver.Lines.
func (z *Zone) Records() []string { return nameserver.Lines(z.name, z.records()) }

func (z *Zone) records() (records []dns.RR) {
	z.server.mu.Lock()
	defer z.server.mu.Unlock()
	for _, s := range z.sets {
		rrs, _ := z.parse(path.Base(s.Type), s.Name, s.Properties)
		records = append(records, rrs...)
	}
	return records
}

// valueFields are the fields of each type's values, in zone-file order.
var valueFields = map[string][]string{
	"A": {"ipv4Address"}, "AAAA": {"ipv6Address"}, "CNAME": {"cname"}, "NS": {"nsdname"}, "PTR": {"ptrdname"}, "TXT": {"value"},
	"MX": {"preference", "exchange"}, "SRV": {"priority", "weight", "port", "target"}, "CAA": {"flags", "tag", "value"},
}

func (z *Zone) parse(rrType, name string, properties map[string]any) (records []dns.RR, ok bool) {
	owner := strings.TrimPrefix(name+"."+z.name+".", "@.")
	ttl, _ := properties[z.ttlField].(float64)
	values, isList := properties[z.fields[rrType]].([]any)
	if !isList {
		values = []any{properties[z.fields[rrType]]}
	}
	for _, v := range values {
		fields, _ := v.(map[string]any)
		if len(fields) != len(valueFields[rrType]) || isList == (rrType == "CNAME") {
			return nil, false
		}
		rr := parseValue(owner, uint32(ttl), rrType, fields)
		if rr == nil {
			return nil, false
		}
		records = append(records, rr)
	}
	return records, ttl >= 1
}

func parseValue(owner string, ttl uint32, rrType string, fields map[string]any) dns.RR {
	if list, ok := fields["value"].([]any); ok && rrType == "TXT" {
		var parts []string
		for _, part := range list {
			if parts = append(parts, fmt.Sprint(part)); len(fmt.Sprint(part)) > 255 {
				return nil
			}
		}
		return nameserver.Text(owner, ttl, parts...)
	}
	line := fmt.Sprintf("%s %d IN %s", owner, ttl, rrType)
	for _, field := range valueFields[rrType] {
		switch {
		case fields[field] == nil || rrType == "TXT":
			return nil
		case field == "value":
			line += fmt.Sprintf(" %q", fields[field])
		default:
			line += fmt.Sprint(" ", fields[field])
		}
	}
	rr, _ := dns.NewRR(line) // nil if it is invalid
	return rr
}

func (z *Zone) listZones(*http.Request) (int, any) {
	if z.server.faults.NoZoneList {
		return managerProblem(http.StatusForbidden, "AuthorizationFailed", "The client does not have authorization to perform this action over the resource group.")
	}
	return http.StatusOK, map[string]any{"value": []any{map[string]string{"name": z.name}}}
}

func (z *Zone) listSets(r *http.Request) (int, any) {
	reply, page := map[string]any{}, []set{}
	for _, key := range slices.Sorted(maps.Keys(z.sets)) {
		if len(page) == setsPerPage {
			reply["nextLink"] = "http://" + r.Host + r.URL.Path + "?api-version=" + z.version + "&$skipToken=" + url.QueryEscape(key)
			break
		}
		if key >= r.FormValue("$skipToken") {
			page = append(page, z.sets[key])
		}
	}
	reply["value"] = page
	return http.StatusOK, reply
}

func (z *Zone) write(r *http.Request) (int, any) {
	rrType, name := r.PathValue("type"), r.PathValue("name")
	old, exists := z.sets[rrType+"/"+name]
	switch match := r.Header.Get("If-Match"); {
	case r.Method == http.MethodDelete && !exists:
		return http.StatusNoContent, nil
	case r.Method == http.MethodPatch && !exists:
		return problem(http.StatusNotFound, "NotFound", "The resource record does not exist.")
	case match != "" && match != old.ETag, r.Header.Get("If-None-Match") == "*" && exists:
		return problem(http.StatusPreconditionFailed, "PreconditionFailed", "The Record set "+name+" has been modified (etag mismatch).")
	case r.Method == http.MethodDelete:
		delete(z.sets, rrType+"/"+name)
		return http.StatusOK, nil
	case !exists && !z.mayCreate():
		return managerProblem(http.StatusTooManyRequests, "TooManyRequests", "The request is being throttled.")
	}
	var sent set
	if json.NewDecoder(r.Body).Decode(&sent) != nil || sent.Properties == nil {
		return problem(http.StatusBadRequest, "BadRequest", "The request is invalid.")
	}
	properties := map[string]any{}
	if r.Method == http.MethodPatch {
		maps.Copy(properties, old.Properties)
	}
	if maps.Copy(properties, sent.Properties); z.server.faults.TTL != 0 {
		properties[z.ttlField] = z.server.faults.TTL
	}
	if records, ok := z.parse(rrType, name, properties); !ok || len(records) > maxValuesInSet || rrType == "NS" && strings.HasPrefix(name, "*") {
		return problem(http.StatusBadRequest, "BadRequest", "The record set is not valid.")
	}
	for _, other := range z.sets {
		if other.Name == name && (path.Base(other.Type) == "CNAME") != (rrType == "CNAME") {
			return problem(http.StatusConflict, "Conflict", "The record could not be created because a CNAME record with the same name already exists in this zone.")
		}
	}
	if exists {
		return http.StatusOK, z.store(rrType, name, properties)
	}
	return http.StatusCreated, z.store(rrType, name, properties)
}

func (z *Zone) mayCreate() bool {
	if time.Now().After(z.windowEnds) {
		z.creations, z.windowEnds = 0, time.Now().Add(cmp.Or(z.server.faults.Window, time.Minute))
	}
	z.creations++
	return z.creations <= cmp.Or(z.server.faults.Creations, z.limit)
}
