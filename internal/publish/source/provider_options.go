package source

import (
	"slices"
	"strings"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// readProviderOptions reads the options that only some providers know. They are not
// usable if a record published without one of them would take the wrong traffic.
func readProviderOptions(p parser, setID string) (_ *record.Extra, usable bool) {
	if !slices.ContainsFunc(p.annotations, isProviderOption) {
		return nil, true
	}
	var extra record.Extra
	extra.Routing, usable = readRouting(p, setID)
	extra.Alias = record.Alias{
		On:             opt(parseSetting(p, "alias", parseAlias)),
		Zone:           parseSetting(p, "aws-target-hosted-zone", parseText).value,
		EvaluateHealth: opt(parseSetting(p, "aws-evaluate-target-health", parseBool)),
	}
	for _, n := range p.annotations {
		if name, ok := strings.CutPrefix(n.setting, propertyPrefix); ok {
			if extra.Properties == nil {
				extra.Properties = map[string]string{}
			}
			extra.Properties[name] = parseSetting(p, n.setting, parseText).value
		} else if isProviderOption(n) && settingOf[externalDNS][n.setting] == "" {
			directsTraffic := strings.HasPrefix(n.setting, "aws-geoproximity") || n.setting == "aws-hosted-zone-id"
			p.warn(claim.ReasonUnsupported, "%s is not supported; remove it", n)
			usable = usable && !directsTraffic
		}
	}
	if extra.Equal(nil) {
		return nil, usable
	}
	return &extra, usable
}

func isProviderOption(n annotation) bool {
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
	r.HealthCheck = parseSetting(p, "aws-health-check-id", parseText).value
	if setID == "" {
		return r, true
	}
	code := func(part string) string {
		return strings.ToUpper(parseSetting(p, "aws-geolocation-"+part+"-code", parseText).value)
	}
	weight, failover := parseSetting(p, "aws-weight", parseWeight), parseSetting(p, "aws-failover", oneOf("PRIMARY", "SECONDARY"))
	r.Weight, r.Secondary = weight.value, failover.value == "SECONDARY"
	r.Region = parseSetting(p, "aws-region", parseText).value
	r.Continent, r.Country, r.Subdivision = code("continent"), code("country"), code("subdivision")

	for policy, given := range map[record.Policy]bool{
		record.Weighted: weight.given, record.Failover: failover.given, record.Latency: r.Region != "",
		record.Geolocation: r.Continent+r.Country != "", record.MultiValue: has(p.annotations, "aws-multi-value-answer"),
	} {
		if given && r.Policy != "" {
			p.fail(ReasonInvalidAnnotation, "the aws- annotations name more than one routing policy; keep one")
			return record.Routing{}, false
		} else if given {
			r.Policy = policy
		}
	}
	return r, !weight.invalid && !failover.invalid
}
