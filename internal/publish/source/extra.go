package source

import (
	"slices"
	"strings"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// readExtra reads the options that only some providers know. They are not
// usable if a record published without one of them would take the wrong traffic.
func readExtra(p parser, setID string) (_ *record.Extra, usable bool) {
	if !slices.ContainsFunc(p.notes, isExtra) {
		return nil, true
	}
	var extra record.Extra
	extra.Routing, usable = readRouting(p, setID)
	extra.Alias = record.Alias{
		On:             opt(pick(p, "alias", parseAlias)),
		Zone:           pick(p, "aws-target-hosted-zone", parseText).value,
		EvaluateHealth: opt(pick(p, "aws-evaluate-target-health", parseBool)),
	}
	for _, n := range p.notes {
		if name, ok := strings.CutPrefix(n.setting, propertyPrefix); ok {
			if extra.Properties == nil {
				extra.Properties = map[string]string{}
			}
			extra.Properties[name] = pick(p, n.setting, parseText).value
		} else if isExtra(n) && settingOf[externalDNS][n.setting] == "" {
			steers := strings.HasPrefix(n.setting, "aws-geoproximity") || n.setting == "aws-hosted-zone-id"
			p.add(claim.ReasonUnsupported, false, "%s is not supported; remove it", n)
			usable = usable && !steers
		}
	}
	if extra.Equal(nil) {
		return nil, usable
	}
	return &extra, usable
}

func isExtra(n note) bool {
	return n.setting == "alias" || strings.HasPrefix(n.setting, "aws-") ||
		strings.HasPrefix(n.setting, "cloudflare-") || strings.HasPrefix(n.setting, propertyPrefix)
}

func parseAlias(s string) (bool, error) {
	if strings.EqualFold(s, "A") || strings.EqualFold(s, "AAAA") {
		return true, nil
	}
	return parseBool(s)
}

// readRouting reads a routing policy, which counts only with a set identifier.
func readRouting(p parser, setID string) (r record.Routing, usable bool) {
	r.HealthCheck = pick(p, "aws-health-check-id", parseText).value
	if setID == "" {
		return r, true
	}
	code := func(part string) string {
		return strings.ToUpper(pick(p, "aws-geolocation-"+part+"-code", parseText).value)
	}
	weight, failover := pick(p, "aws-weight", parseWeight), pick(p, "aws-failover", oneOf("PRIMARY", "SECONDARY"))
	r.Weight, r.Secondary = weight.value, failover.value == "SECONDARY"
	r.Region = pick(p, "aws-region", parseText).value
	r.Continent, r.Country, r.Subdivision = code("continent"), code("country"), code("subdivision")

	for policy, given := range map[record.Policy]bool{
		record.Weighted: weight.given, record.Failover: failover.given, record.Latency: r.Region != "",
		record.Geolocation: r.Continent+r.Country != "", record.MultiValue: has(p.notes, "aws-multi-value-answer"),
	} {
		if given && r.Policy != "" {
			p.add(ReasonInvalidAnnotation, false, "the aws- annotations name more than one routing policy; keep one")
			return record.Routing{}, false
		} else if given {
			r.Policy = policy
		}
	}
	return r, !weight.bad && !failover.bad
}
