package cloudflare

import (
	"cmp"
	"encoding/json"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
)

// call is a parsed request.
type call struct {
	Request
	zone  *zone
	query url.Values
	batch batch
}

// result is the part of a reply that follows success and errors.
type result struct {
	Result any   `json:"result"`
	Info   *info `json:"result_info,omitempty"`
}

type info struct {
	Page       int `json:"page"`
	PerPage    int `json:"per_page"`
	Count      int `json:"count"`
	TotalCount int `json:"total_count"`
	TotalPages int `json:"total_pages"`
}

var noRoute = &Failure{Status: http.StatusNotFound, Code: 7003, Message: "Could not route, perhaps your object identifier is invalid?"}

func (s *Server) serve(w http.ResponseWriter, r *http.Request) {
	res, failure := s.handle(w.Header(), r)
	reply := struct {
		Success  bool       `json:"success"`
		Errors   []*Failure `json:"errors"`
		Messages []string   `json:"messages"`
		result
	}{true, []*Failure{}, []string{}, res}
	w.Header().Set("Content-Type", "application/json")
	if failure != nil {
		if failure.Status == 0 {
			panic(http.ErrAbortHandler)
		}
		reply.Success, reply.Errors, reply.result = false, []*Failure{failure}, result{}
		w.WriteHeader(failure.Status)
	}
	_ = json.NewEncoder(w).Encode(reply) // fails only if the client has left
}

func (s *Server) handle(header http.Header, r *http.Request) (result, *Failure) {
	c, malformed := s.parse(r)
	s.mu.Lock()
	if c.Kind == Write {
		c.Deletes, c.Patches, c.Posts = c.batch.subjects(c.zone)
	}
	s.requests = append(s.requests, c.Request)
	for s.faults.Hang {
		unchanged := s.unchanged
		s.mu.Unlock()
		select {
		case <-unchanged:
		case <-r.Context().Done():
			return result{}, &Failure{}
		}
		s.mu.Lock()
	}
	faults := s.faults
	failure := cmp.Or(s.admit(header), s.authorize(r.Header, c), malformed)
	s.mu.Unlock()

	if failure == nil && faults.Before != nil {
		failure = faults.Before(c.Request)
	}
	if failure != nil {
		return result{}, failure
	}
	res, failure := s.answer(c)
	if failure == nil && faults.After != nil {
		failure = faults.After(c.Request)
	}
	return res, failure
}

// parse knows only the routes that signpost has reason to call.
func (s *Server) parse(r *http.Request) (call, *Failure) {
	c := call{query: r.URL.Query()}
	c.Page, _ = strconv.Atoi(cmp.Or(c.query.Get("page"), "1")) // 0 is refused later
	path := strings.Split(r.URL.Path, "/")
	if len(path) > 2 {
		i := slices.IndexFunc(s.zones, func(z *zone) bool { return z.id == path[2] })
		if i < 0 {
			return c, noRoute
		}
		c.zone, c.Zone, path[2] = s.zones[i], s.zones[i].name, "ID"
	}
	switch r.Method + " " + strings.Join(path, "/") {
	case "GET /zones", "GET /zones/ID":
		c.Kind = Zones
	case "GET /zones/ID/dns_records":
		if c.Kind = Listing; c.query.Has("name.exact") {
			c.Kind = Lookup
		}
	case "POST /zones/ID/dns_records/batch":
		c.Kind = Write
		decoder := json.NewDecoder(r.Body)
		decoder.DisallowUnknownFields()
		if err := decoder.Decode(&c.batch); err != nil || r.Header.Get("Content-Type") != "application/json" {
			return c, refuse(9207, "Request body is invalid: %v", err)
		}
	default:
		return c, noRoute
	}
	return c, nil
}

func (s *Server) authorize(h http.Header, c call) *Failure {
	token, bearer := strings.CutPrefix(h.Get("Authorization"), "Bearer ")
	key := h.Get("X-Auth-Key")
	switch {
	case bearer == (key != ""), !bearer && h.Get("X-Auth-Email") == "":
		failure := refuse(6003, "Invalid request headers")
		failure.Chain = []Failure{{Code: 6111, Message: "Invalid format for Authorization header"}}
		return failure
	case s.faults.LockOutAfter > 0 && s.failedLogins >= s.faults.LockOutAfter:
		return &Failure{Status: http.StatusTooManyRequests, Code: 10502, Message: "Too many authentication failures. Please try again later."}
	case s.faults.Revoked:
		s.failedLogins++
		return &Failure{Status: http.StatusForbidden, Code: 9109, Message: "Invalid access token " + token + key}
	case bearer && token != s.Token, !bearer && (key != s.Key || h.Get("X-Auth-Email") != s.Email):
		return &Failure{Status: http.StatusUnauthorized, Code: 10000, Message: "Authentication error"}
	case c.Kind == Zones && (s.faults.NoZoneRead || s.faults.NoZoneList && c.zone == nil && !c.query.Has("name")):
		return &Failure{Status: http.StatusForbidden, Message: "Actor requires permission 'com.cloudflare.api.account.zone.list' to list zones"}
	}
	return nil
}

func (s *Server) answer(c call) (result, *Failure) {
	s.mu.Lock()
	defer s.mu.Unlock()
	switch {
	case c.Kind == Write:
		c.zone.history.Replaced(slices.Clone(c.zone.records), s.lag)
		applied, failure := c.zone.apply(c.batch, s.faults.Alters)
		return result{Result: applied}, failure
	case c.Kind == Zones && c.zone != nil:
		return result{Result: c.zone.wire()}, nil
	case c.Kind == Zones:
		zones := slices.DeleteFunc(slices.Clone(s.zones), func(z *zone) bool {
			return c.query.Has("name") && !strings.EqualFold(z.name, c.query.Get("name"))
		})
		return page(c, zones, (*zone).wire, pageRules{filter: "name", usual: 20, least: 5, most: 50, cut: s.faults.PageSize})
	}
	records := c.zone.records
	if c.Kind == Lookup {
		records = c.zone.at(strings.ToLower(c.query.Get("name.exact")))
	}
	return page(c, sorted(records), Record.wire, pageRules{filter: "name.exact", usual: 100, least: 1, most: 5000, cut: s.faults.PageSize})
}

func (z *zone) wire() any {
	plan := z.plan
	if plan == Roomy {
		plan = Free
	}
	return map[string]any{"id": z.id, "name": z.name, "status": z.status, "type": z.setup, "plan": map[string]any{"legacy_id": plan}}
}

type pageRules struct {
	filter                  string
	usual, least, most, cut int
}

func page[T any](c call, all []T, wire func(T) any, rules pageRules) (result, *Failure) {
	for key := range c.query {
		if key != "page" && key != "per_page" && key != rules.filter {
			return result{}, refuse(1004, "The stand-in does not know the parameter %q", key)
		}
	}
	size, _ := strconv.Atoi(cmp.Or(c.query.Get("per_page"), strconv.Itoa(rules.usual))) // 0 is refused
	if c.Page < 1 || size < rules.least || size > rules.most {
		return result{}, refuse(1004, "page must be at least 1, and per_page between %d and %d", rules.least, rules.most)
	}
	size = min(size, cmp.Or(rules.cut, size))
	entries := []any{}
	for _, entry := range all[min((c.Page-1)*size, len(all)):min(c.Page*size, len(all))] {
		entries = append(entries, wire(entry))
	}
	return result{entries, &info{c.Page, size, len(entries), len(all), (len(all) + size - 1) / size}}, nil
}
