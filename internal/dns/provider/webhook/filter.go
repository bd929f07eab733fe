package webhook

import (
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/signpost-dev/signpost/internal/dns/record"
)

// filter is the names that a sidecar says it serves.
type filter struct {
	record.Filter
	match, skip *regexp.Regexp
}

func parseFilter(body []byte) (filter, error) {
	var wire struct {
		Include, Exclude           []string
		RegexInclude, RegexExclude string
	}
	if err := json.Unmarshal(body, &wire); err != nil {
		return filter{}, err
	}
	match, badMatch := parsePattern(wire.RegexInclude)
	skip, badSkip := parsePattern(wire.RegexExclude)
	return filter{record.Filter{Include: parseDomains(wire.Include), Exclude: parseDomains(wire.Exclude)}, match, skip}, errors.Join(badMatch, badSkip)
}

func parsePattern(text string) (pattern *regexp.Regexp, err error) {
	if text != "" {
		pattern, err = regexp.Compile(text)
	}
	return pattern, err
}

func parseDomains(texts []string) (domains []record.Domain) {
	for _, text := range texts {
		text = strings.TrimSpace(text)
		if d, err := record.ParseDomain(text); err == nil {
			domains = append(domains, d)
		} else if text != "" && text != "." {
			domains = append(domains, record.Domain(record.StoredName(text)))
		}
	}
	return domains
}

func (f filter) allows(n record.Name) bool {
	return f.Takes(n) && (f.match == nil || f.match.MatchString(string(n))) && (f.skip == nil || !f.skip.MatchString(string(n)))
}

// zones is where the filter and the wanted zones overlap. None lies inside
// another, since each reads every record below its name.
func (f filter) zones(wanted []record.Name) []record.Name {
	include := f.Include
	if len(include) == 0 {
		include = []record.Domain{""}
	}
	if len(wanted) == 0 {
		wanted = []record.Name{""}
	}
	var overlap []record.Name
	for _, d := range include {
		for _, w := range wanted {
			if w.In(d.Name()) {
				overlap = append(overlap, w)
			} else if d.Name().In(w) {
				overlap = append(overlap, d.Name())
			}
		}
	}
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(overlap))), func(n record.Name) bool {
		return slices.ContainsFunc(overlap, n.Below)
	})
}
