package route53

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/test/lab"
)

// Set is a resource record set, as the API writes it.
type Set struct {
	Name, Type       string
	SetIdentifier    string       `xml:",omitempty"`
	Weight           *int         `xml:",omitempty"`
	Region, Failover string       `xml:",omitempty"`
	GeoLocation      *GeoLocation `xml:",omitempty"`
	MultiValueAnswer bool         `xml:",omitempty"`
	TTL              *int64       `xml:",omitempty"`
	Records          []Record     `xml:"ResourceRecords>ResourceRecord"`
	AliasTarget      *Alias       `xml:",omitempty"`
	HealthCheckID    string       `xml:"HealthCheckId,omitempty"`
}

// Record is one value, with octal escapes.
type Record struct{ Value string }

// GeoLocation is where the clients of a geolocation set are.
type GeoLocation struct {
	ContinentCode, CountryCode, SubdivisionCode string `xml:",omitempty"`
}

// Alias is the target of an alias set.
type Alias struct {
	Zone                 string `xml:"HostedZoneId"`
	DNSName              string
	EvaluateTargetHealth bool
}

// NewSet makes a plain set.
func NewSet(name, rrType string, ttl int64, values ...string) Set {
	s := Set{Name: name, Type: rrType, TTL: &ttl}
	for _, value := range values {
		s.Records = append(s.Records, Record{value})
	}
	return s
}

// Put creates or replaces sets as a person would, in the zone with that id or name.
func (s *Server) Put(t lab.T, zone string, sets ...Set) {
	t.Helper()
	for _, set := range sets {
		s.edit(t, zone, Change{"UPSERT", set})
	}
}

// Delete deletes a set as a person would.
func (s *Server) Delete(t lab.T, zone string, set Set) {
	t.Helper()
	s.edit(t, zone, Change{"DELETE", set})
}

func (s *Server) edit(t lab.T, zone string, change Change) {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	z, f := s.zone(zone)
	if f == nil {
		f = z.apply([]Change{change})
	}
	if f != nil {
		t.Fatalf("%s: %s", f.code, f.message)
	}
}

// Sets returns the sets of the zone with that id or name, less the two that it started with.
func (s *Server) Sets(t lab.T, zone string) []Set {
	t.Helper()
	s.mu.Lock()
	defer s.mu.Unlock()
	z, f := s.zone(zone)
	if f != nil {
		t.Fatalf("%s", f.message)
		return nil
	}
	return slices.DeleteFunc(slices.Clone(z.sets), z.required)
}

// Records is Sets as sorted lines like "www.example.com. 300 A 192.0.2.1" and
// "example.com. A alias Z2FDTNDATAQYW2 d1.cloudfront.net.", each followed by its routing.
func (s *Server) Records(t lab.T, zone string) []string {
	t.Helper()
	var lines []string
	for _, set := range s.Sets(t, zone) {
		name, routing := set.plainName(), ""
		if policy, detail := set.policy(); policy != "" {
			routing = " [" + strings.TrimSpace(set.SetIdentifier+" "+policy+" "+detail) + "]"
		}
		if a := set.AliasTarget; a != nil {
			lines = append(lines, fmt.Sprintf("%s %s alias %s %s%s", name, set.Type, a.Zone, a.DNSName, routing))
		}
		for _, r := range set.Records {
			lines = append(lines, fmt.Sprintf("%s %d %s %s%s", name, *set.TTL, set.Type, r.Value, routing))
		}
	}
	slices.Sort(lines)
	return lines
}

func (z *Zone) required(s Set) bool { return s.Name == z.Name && (s.Type == "SOA" || s.Type == "NS") }

func (s Set) plainName() string { return strings.ReplaceAll(s.Name, `\052`, "*") }

// stored is the set as the service keeps and lists it.
func (s Set) stored() Set {
	s.Name = strings.ReplaceAll(dns.CanonicalName(s.Name), "*", `\052`)
	if s.AliasTarget != nil {
		alias := *s.AliasTarget
		alias.DNSName = Set{Name: alias.DNSName}.stored().Name
		s.AliasTarget = &alias
	}
	return s
}

func (s Set) equal(o Set) bool {
	byValue := func(a, b Record) int { return cmp.Compare(a.Value, b.Value) }
	s.Records, o.Records = slices.SortedFunc(slices.Values(s.Records), byValue), slices.SortedFunc(slices.Values(o.Records), byValue)
	return reflect.DeepEqual(s, o)
}

// policy names the routing policy, or several joined by "+".
func (s Set) policy() (name, detail string) {
	var names []string
	add := func(policy string, value any) { names, detail = append(names, policy), fmt.Sprint(value) }
	if s.Weight != nil {
		add("weight", *s.Weight)
	}
	if s.Region != "" {
		add("region", s.Region)
	}
	if s.Failover != "" {
		add("failover", s.Failover)
	}
	if g := s.GeoLocation; g != nil {
		add("geo", g.ContinentCode+g.CountryCode+g.SubdivisionCode)
	}
	if s.MultiValueAnswer {
		add("multivalue", "")
	}
	return strings.Join(names, "+"), detail
}

func compare(a, b Set) int {
	if a.Name != b.Name {
		return cmp.Compare(reversed(a.Name), reversed(b.Name))
	}
	return cmp.Or(cmp.Compare(a.Type, b.Type), cmp.Compare(a.SetIdentifier, b.SetIdentifier))
}

// reversed is the sort key of a name: "com.example.www.".
func reversed(name string) string {
	labels := strings.Split(strings.TrimSuffix(name, "."), ".")
	slices.Reverse(labels)
	return strings.Join(labels, ".") + "."
}

// setsAt is the part of a sorted list that has the name.
func setsAt(sets []Set, name string) []Set {
	first, _ := slices.BinarySearchFunc(sets, Set{Name: name}, compare)
	end := first
	for end < len(sets) && sets[end].Name == name {
		end++
	}
	return sets[first:end]
}
