package route53

import (
	"cmp"
	"encoding/xml"
	"fmt"
	"net/http"
	"slices"
	"strconv"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/test/standin/nameserver"
)

const (
	zonesPerPage = 100
	setsPerPage  = 300
)

// Zone is a hosted zone.
type Zone struct {
	Name    string
	Private bool
	Tags    map[string]string

	id      string
	sets    []Set // in the order of a listing
	history nameserver.History[[]Set]
}

// AddZone creates a hosted zone with its SOA and NS sets, and returns its id.
func (s *Server) AddZone(z Zone) string {
	s.mu.Lock()
	defer s.mu.Unlock()
	z.Name, z.id = dns.CanonicalName(z.Name), fmt.Sprintf("Z%012d", len(s.zones)+1)
	z.sets = []Set{
		NewSet(z.Name, "NS", 172800, "ns.example.net."),
		NewSet(z.Name, "SOA", 900, "ns.example.net. hostmaster.example.net. 1 7200 900 1209600 1"),
	}
	s.zones = append(s.zones, &z)
	return z.id
}

// zone finds a zone by id, or else the first of that name.
func (s *Server) zone(idOrName string) (*Zone, *failure) {
	for _, z := range s.zones {
		if z.id == idOrName || z.Name == dns.CanonicalName(idOrName) {
			return z, nil
		}
	}
	return nil, &failure{http.StatusNotFound, "NoSuchHostedZone", "No hosted zone found with ID: " + idOrName}
}

type listedZone struct {
	ID      string `xml:"Id"`
	Name    string
	Private bool `xml:"Config>PrivateZone"`
}

type zonePage struct {
	XMLName     xml.Name
	Zones       []listedZone `xml:"HostedZones>HostedZone"`
	IsTruncated bool
	NextMarker  string `xml:",omitempty"`
	NextDNSName string `xml:",omitempty"`
	NextID      string `xml:"NextHostedZoneId,omitempty"`
}

func pageOfZones(r request, zones []*Zone, firstID string) zonePage {
	zones = zones[max(slices.IndexFunc(zones, func(z *Zone) bool { return z.id == firstID }), 0):]
	page := zonePage{XMLName: xml.Name{Local: r.call.Action + "Response"}}
	if size := pageSize(r, zonesPerPage); len(zones) > size {
		next := zones[size]
		page.IsTruncated, page.NextMarker, page.NextID, page.NextDNSName = true, next.id, next.id, next.Name
		zones = zones[:size]
	}
	for _, z := range zones {
		page.Zones = append(page.Zones, listedZone{"/hostedzone/" + z.id, z.Name, z.Private})
	}
	return page
}

func pageSize(r request, limit int) int {
	asked, _ := strconv.Atoi(r.FormValue("maxitems"))
	return min(cmp.Or(asked, limit), limit)
}

func (s *Server) listZones(r request) (any, *failure) {
	return pageOfZones(r, s.zones, r.FormValue("marker")), nil
}

func (s *Server) listZonesByName(r request) (any, *failure) {
	zones := slices.SortedStableFunc(slices.Values(s.zones), func(a, b *Zone) int { return cmp.Compare(reversed(a.Name), reversed(b.Name)) })
	return pageOfZones(r, zones, r.FormValue("hostedzoneid")), nil
}

func (s *Server) listTags(r request) (any, *failure) {
	var asked struct {
		IDs []string `xml:"ResourceIds>ResourceId"`
	}
	if xml.Unmarshal(r.body, &asked) != nil || len(asked.IDs) == 0 || len(asked.IDs) > 10 {
		return nil, invalidInput("ResourceIds must have 1 to 10 members")
	}
	type tag struct{ Key, Value string }
	type tagSet struct {
		ID   string `xml:"ResourceId"`
		Tags []tag  `xml:"Tags>Tag"`
	}
	var reply struct {
		XMLName xml.Name `xml:"ListTagsForResourcesResponse"`
		Sets    []tagSet `xml:"ResourceTagSets>ResourceTagSet"`
	}
	for _, id := range asked.IDs {
		z, f := s.zone(id)
		if f != nil {
			return nil, f
		}
		set := tagSet{ID: id}
		for key, value := range z.Tags {
			set.Tags = append(set.Tags, tag{key, value})
		}
		reply.Sets = append(reply.Sets, set)
	}
	return reply, nil
}

func (s *Server) listSets(r request) (any, *failure) {
	z, f := s.zone(r.PathValue("id"))
	if f != nil {
		return nil, f
	}
	start := Set{Name: r.FormValue("name"), Type: r.FormValue("type"), SetIdentifier: r.FormValue("identifier")}
	if start.Type != "" && start.Name == "" || start.SetIdentifier != "" && start.Type == "" {
		return nil, invalidInput("The input is not valid: a type needs a name, and an identifier a type")
	}
	page := struct {
		XMLName                                              xml.Name `xml:"ListResourceRecordSetsResponse"`
		Sets                                                 []Set    `xml:"ResourceRecordSets>ResourceRecordSet"`
		IsTruncated                                          bool
		NextRecordName, NextRecordType, NextRecordIdentifier string `xml:",omitempty"`
	}{Sets: z.sets}
	if start.Name != "" {
		first, _ := slices.BinarySearchFunc(z.sets, start.stored(), compare)
		page.Sets = z.sets[first:]
	}
	if size := pageSize(r, setsPerPage); len(page.Sets) > size {
		next := page.Sets[size]
		page.IsTruncated, page.NextRecordName, page.NextRecordType, page.NextRecordIdentifier = true, next.Name, next.Type, next.SetIdentifier
		page.Sets = page.Sets[:size]
	}
	return page, nil
}
