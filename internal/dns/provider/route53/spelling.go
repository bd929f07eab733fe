package route53

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/route53/types"

	"github.com/signpost-dev/signpost/internal/dns/record"
)

// otherPolicy stands for geoproximity, IP-based routing and traffic policies, which are read but never written.
const otherPolicy record.Policy = "other"

// convertEscapes rewrites three-digit escapes: Route 53's are octal, and a zone file's decimal.
func convertEscapes(s string, from int, write func(b *strings.Builder, c byte)) string {
	if !strings.Contains(s, `\`) {
		return s
	}
	var b strings.Builder
	for i := 0; i < len(s); i++ {
		if s[i] != '\\' || i+1 == len(s) {
			b.WriteByte(s[i])
		} else if c, err := strconv.ParseUint(s[i+1:min(i+4, len(s))], from, 8); err == nil && i+4 <= len(s) {
			write(&b, byte(c))
			i += 3
		} else {
			b.WriteString(s[i : i+2])
			i++
		}
	}
	return b.String()
}

func toOctal(s string) string {
	return convertEscapes(s, 10, func(b *strings.Builder, c byte) { fmt.Fprintf(b, `\%03o`, c) })
}

func toDecimal(s string) string {
	return convertEscapes(s, 8, func(b *strings.Builder, c byte) { fmt.Fprintf(b, `\%03d`, c) })
}

// Route 53 escapes the asterisk of a wildcard and the slash of a classless
// reverse zone. No name that can be claimed has any other escape.
var (
	unescapeName = strings.NewReplacer(`\052`, "*", `\057`, "/")
	escapeName   = strings.NewReplacer("*", `\052`, "/", `\057`)
)

func decodeName(s string) record.Name { return record.StoredName(unescapeName.Replace(s)) }
func encodeName(n record.Name) string { return escapeName.Replace(n.FQDN()) }

func spell(t record.Type, v record.Value) string { return toOctal(v.ZoneFile(t)) }

// spellings is how Route 53 holds a record. A DELETE must repeat that exactly,
// so the handle keeps every spelling that is not ours, one a line.
func spellings(t record.Type, r record.Record) []string {
	if r.Handle != "" {
		return strings.Split(r.Handle, "\n")
	}
	return []string{spell(t, r.Value)}
}

func decode(rs types.ResourceRecordSet) record.Set {
	set := record.Set{
		Name: decodeName(aws.ToString(rs.Name)),
		Key:  record.Key{Type: record.Type(rs.Type), ID: aws.ToString(rs.SetIdentifier)},
		TTL:  uint32(aws.ToInt64(rs.TTL)), //nolint:gosec // Route 53's TTLs have 31 bits.
	}
	extra := record.Extra{Routing: decodeRouting(rs)}
	if a := rs.AliasTarget; a != nil {
		extra.Alias = record.Alias{On: record.Some(true), Zone: aws.ToString(a.HostedZoneId), EvaluateHealth: record.Some(a.EvaluateTargetHealth)}
		set.Records = []record.Record{{Value: record.Value(decodeName(aws.ToString(a.DNSName)))}}
	}
	if !extra.Equal(nil) {
		set.Extra = &extra
	}
	for _, rr := range rs.ResourceRecords {
		text := aws.ToString(rr.Value)
		r := record.Record{Value: record.StoredValue(set.Type, toDecimal(text))}
		if i := slices.IndexFunc(set.Records, func(o record.Record) bool { return o.Value == r.Value }); i >= 0 {
			set.Records[i].Handle = strings.Join(append(spellings(set.Type, set.Records[i]), text), "\n")
			continue
		}
		if text != spell(set.Type, r.Value) {
			r.Handle = text
		}
		set.Records = append(set.Records, r)
	}
	set.Sort()
	return set
}

func decodeRouting(rs types.ResourceRecordSet) record.Routing {
	r := record.Routing{HealthCheck: aws.ToString(rs.HealthCheckId)}
	switch {
	case rs.TrafficPolicyInstanceId != nil:
		r.Policy = otherPolicy
	case rs.Weight != nil:
		r.Policy, r.Weight = record.Weighted, uint8(*rs.Weight) //nolint:gosec // Weights end at 255.
	case rs.Region != "":
		r.Policy, r.Region = record.Latency, string(rs.Region)
	case rs.Failover != "":
		r.Policy, r.Secondary = record.Failover, rs.Failover == types.ResourceRecordSetFailoverSecondary
	case rs.GeoLocation != nil:
		g := rs.GeoLocation
		r.Policy, r.Continent, r.Country, r.Subdivision = record.Geolocation, aws.ToString(g.ContinentCode), aws.ToString(g.CountryCode), aws.ToString(g.SubdivisionCode)
	case aws.ToBool(rs.MultiValueAnswer):
		r.Policy = record.MultiValue
	case rs.SetIdentifier != nil:
		r.Policy = otherPolicy
	}
	return r
}

func encode(s *record.Set) *types.ResourceRecordSet {
	extra := s.Extra.OrZero()
	rs := &types.ResourceRecordSet{Name: new(encodeName(s.Name)), Type: types.RRType(s.Type), SetIdentifier: optional(s.ID)}
	encodeRouting(rs, extra.Routing)
	if extra.Alias.On.Value && len(s.Records) == 1 {
		rs.AliasTarget = &types.AliasTarget{
			DNSName:              new(encodeName(record.Name(s.Records[0].Value))),
			HostedZoneId:         &extra.Alias.Zone,
			EvaluateTargetHealth: extra.Alias.EvaluateHealth.Value,
		}
		return rs
	}
	rs.TTL = new(int64(s.TTL))
	for _, r := range s.Records {
		for _, text := range spellings(s.Type, r) {
			rs.ResourceRecords = append(rs.ResourceRecords, types.ResourceRecord{Value: &text})
		}
	}
	return rs
}

func encodeRouting(rs *types.ResourceRecordSet, r record.Routing) {
	rs.HealthCheckId = optional(r.HealthCheck)
	switch r.Policy {
	case record.Weighted:
		rs.Weight = new(int64(r.Weight))
	case record.Latency:
		rs.Region = types.ResourceRecordSetRegion(r.Region)
	case record.Failover:
		if rs.Failover = types.ResourceRecordSetFailoverPrimary; r.Secondary {
			rs.Failover = types.ResourceRecordSetFailoverSecondary
		}
	case record.Geolocation:
		rs.GeoLocation = &types.GeoLocation{ContinentCode: optional(r.Continent), CountryCode: optional(r.Country), SubdivisionCode: optional(r.Subdivision)}
	case record.MultiValue:
		rs.MultiValueAnswer = new(true)
	}
}
