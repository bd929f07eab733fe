package route53

import (
	"encoding/xml"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"
)

// The documented limits.
const (
	maxRecordsInBatch    = 1000
	maxCharactersInBatch = 32000
	maxRecordsInSet      = 400
	maxCharactersInValue = 4000
)

// Change is one item of a batch.
type Change struct {
	Action string
	Set    Set `xml:"ResourceRecordSet"`
}

func (s *Server) changeSets(r request) (any, *failure) {
	var batch struct {
		Changes []Change `xml:"ChangeBatch>Changes>Change"`
	}
	if xml.Unmarshal(r.body, &batch) != nil || len(batch.Changes) == 0 {
		return nil, invalidInput("Invalid XML: a batch needs at least one change")
	}
	r.call.Changes = batch.Changes
	if slices.ContainsFunc(batch.Changes, func(c Change) bool { return slices.Contains(s.denied, dns.CanonicalName(c.Set.Name)) }) {
		return nil, r.notAuthorized("route53")
	}
	z, f := s.zone(r.PathValue("id"))
	if f != nil {
		return nil, f
	}
	z.history.Replaced(z.sets, s.lag)
	if f := z.apply(batch.Changes); f != nil {
		return nil, f
	}
	id := fmt.Sprint("C", len(s.calls))
	s.submitted[id] = time.Now()
	return s.changeInfo(r, id, "PENDING"), nil
}

func (s *Server) getChange(r request) (any, *failure) {
	id := r.PathValue("id")
	switch at, known := s.submitted[id]; {
	case !known:
		return nil, &failure{http.StatusNotFound, "NoSuchChange", "Could not find resource with ID: " + id}
	case time.Since(at) < max(s.lag.Near, s.lag.Far):
		return s.changeInfo(r, id, "PENDING"), nil
	}
	return s.changeInfo(r, id, "INSYNC"), nil
}

func (s *Server) changeInfo(r request, id, status string) any {
	return struct {
		XMLName     xml.Name
		ID          string    `xml:"ChangeInfo>Id"`
		Status      string    `xml:"ChangeInfo>Status"`
		SubmittedAt time.Time `xml:"ChangeInfo>SubmittedAt"`
	}{xml.Name{Local: r.call.Action + "Response"}, "/change/" + id, status, s.submitted[id].UTC()}
}

// apply makes all the changes or none.
func (z *Zone) apply(changes []Change) *failure {
	if f := checkSize(changes); f != nil {
		return f
	}
	sets := slices.Clone(z.sets)
	for _, c := range changes {
		set := c.Set.stored()
		if f := z.checkSet(set); f != nil {
			return f
		}
		label := fmt.Sprintf("resource record set [name='%s', type='%s']", set.Name, set.Type)
		switch i, exists := slices.BinarySearchFunc(sets, set, compare); {
		case c.Action == "DELETE" && !exists:
			return invalidBatch("Tried to delete %s but it was not found", label)
		case c.Action == "DELETE" && !sets[i].equal(set):
			return invalidBatch("Tried to delete %s but the values provided do not match the current values", label)
		case c.Action == "DELETE":
			sets = slices.Delete(sets, i, i+1)
		case c.Action == "CREATE" && exists:
			return invalidBatch("Tried to create %s but it already exists", label)
		case c.Action != "CREATE" && c.Action != "UPSERT":
			return invalidInput("Invalid XML: unknown action %q", c.Action)
		case exists:
			sets[i] = set
		default:
			sets = slices.Insert(sets, i, set)
		}
	}
	for _, c := range changes {
		if f := z.checkResult(sets, c); f != nil {
			return f
		}
	}
	z.sets = sets
	return nil
}

func checkSize(changes []Change) *failure {
	records, characters := 0, 0
	for _, c := range changes {
		times := 1
		if c.Action == "UPSERT" {
			times = 2
		}
		records += times * max(len(c.Set.Records), 1)
		for _, r := range c.Set.Records {
			characters += times * len(r.Value)
		}
	}
	switch {
	case records > maxRecordsInBatch:
		return invalidBatch("Number of records limit of %d exceeded.", maxRecordsInBatch)
	case characters > maxCharactersInBatch:
		return invalidBatch("RDATA character limit of %d exceeded.", maxCharactersInBatch)
	}
	return nil
}

// checkSet refuses a set that is wrong in itself.
func (z *Zone) checkSet(s Set) *failure {
	policy, _ := s.policy()
	_, validName := dns.IsDomainName(s.Name)
	switch alias := s.AliasTarget != nil; {
	case !validName:
		return invalidBatch("FATAL problem: DomainLabelTooLong encountered with '%s'", s.Name)
	case !dns.IsSubDomain(z.Name, s.Name):
		return invalidBatch("RRSet with DNS name %s is not permitted in zone %s", s.Name, z.Name)
	case s.Type == "CNAME" && s.Name == z.Name:
		return invalidBatch("RRSet of type CNAME with DNS name %s is not permitted at apex in zone %s", s.Name, z.Name)
	case alias && z.Private && s.AliasTarget.Zone == "Z2FDTNDATAQYW2":
		return invalidBatch("Tried to create an alias that targets %s, but a private hosted zone cannot point at a CloudFront distribution", s.AliasTarget.DNSName)
	case s.Type == "NS" && (policy != "" || strings.HasPrefix(s.Name, `\052`)):
		return invalidBatch("An NS set may have neither a routing policy nor a wildcard name")
	case alias == (s.TTL != nil) || alias == (len(s.Records) > 0):
		return invalidInput("Invalid request: Expected exactly one of [AliasTarget, all of [TTL, and ResourceRecords]] in Change with [Name=%s, Type=%s]", s.Name, s.Type)
	case (policy == "") != (s.SetIdentifier == "") || strings.Contains(policy, "+"):
		return invalidInput("Invalid request: Expected a SetIdentifier with exactly one of [Weight, Region, Failover, GeoLocation, MultiValueAnswer] in Change with [Name=%s, Type=%s]", s.Name, s.Type)
	case s.MultiValueAnswer && (alias || s.Type == "CNAME" || len(s.Records) > 1):
		return invalidBatch("A multivalue answer set has one value, and is neither an alias nor a CNAME")
	case len(s.Records) > maxRecordsInSet, s.Type == "CNAME" && len(s.Records) > 1:
		return invalidBatch("RRSet of type %s with DNS name %s has too many values", s.Type, s.Name)
	}
	for i, r := range s.Records {
		if slices.Contains(s.Records[:i], r) {
			return invalidBatch("Duplicate Resource Record: '%s'", r.Value)
		}
		if problem := checkValue(s, r); problem != "" {
			return invalidBatch("Invalid Resource Record: 'FATAL problem: %s encountered with '%s''", problem, r.Value)
		}
	}
	return nil
}

var (
	quotedStrings = regexp.MustCompile(`^"([^"\\]|\\.)*"( "([^"\\]|\\.)*")*$`)
	quotedString  = regexp.MustCompile(`"([^"\\]|\\.)*"`)
	escape        = regexp.MustCompile(`\\([0-3][0-7]{2}|.)`)
)

func checkValue(s Set, r Record) (problem string) {
	if len(r.Value) > maxCharactersInValue {
		return "RDATATooLong"
	}
	if s.Type == "TXT" {
		if !quotedStrings.MatchString(r.Value) {
			return "InvalidCharacterString (Value should be enclosed in quotation marks)"
		}
		for _, text := range quotedString.FindAllString(r.Value, -1) {
			if len(escape.ReplaceAllString(text, "x")) > 255+len(`""`) {
				return "CharacterStringTooLong (Value is too long)"
			}
		}
	}
	if _, err := s.rr(r); err != nil {
		return "Invalid" + s.Type + "Data"
	}
	return ""
}

// checkResult refuses a change that does not fit the zone as the batch leaves it.
func (z *Zone) checkResult(sets []Set, c Change) *failure {
	s := c.Set.stored()
	ofType := func(o Set) bool { return o.Type == s.Type }
	if c.Action == "DELETE" {
		if z.required(s) && !slices.ContainsFunc(setsAt(sets, s.Name), ofType) {
			return invalidBatch("A HostedZone must contain at least one %s record for the zone itself.", s.Type)
		}
		return nil
	}
	policy, detail := s.policy()
	for _, o := range setsAt(sets, s.Name) {
		switch otherPolicy, otherDetail := o.policy(); {
		case s.Type == "CNAME" && o.Type != "CNAME":
			return invalidBatch("RRSet of type CNAME with DNS name %s is not permitted as it conflicts with other records with the same DNS name in zone %s", s.Name, z.Name)
		case s.Type != "CNAME" && o.Type == "CNAME":
			return invalidBatch("RRSet of type %s with DNS name %s is not permitted because a conflicting RRSet of type CNAME with the same DNS name already exists in zone %s", s.Type, s.Name, z.Name)
		case o.Type != s.Type || o.SetIdentifier == s.SetIdentifier:
		case otherPolicy != policy:
			return invalidBatch("RRSet with DNS name %s, type %s cannot be created as other RRSets exist with the same name and type.", s.Name, s.Type)
		case policy == "weight" && s.TTL != nil && o.TTL != nil && *s.TTL != *o.TTL:
			return invalidBatch("Weighted RRSets with DNS name %s, type %s must have the same TTL", s.Name, s.Type)
		case policy != "weight" && policy != "multivalue" && otherDetail == detail:
			return invalidBatch("RRSet with DNS name %s, type %s cannot be created because one with %s %s already exists", s.Name, s.Type, policy, detail)
		}
	}
	if a := s.AliasTarget; a != nil && (a.Zone == "" || a.Zone == z.id && !slices.ContainsFunc(setsAt(sets, a.DNSName), ofType)) {
		return invalidBatch("Tried to create an alias that targets %s, type %s in zone %s, but that target was not found", a.DNSName, s.Type, a.Zone)
	}
	return nil
}
