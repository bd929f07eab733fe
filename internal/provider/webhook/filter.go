package webhook

import (
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/signpost-dev/signpost/internal/record"
)

// filter is the names that a sidecar says it serves.
type filter struct {
	include, exclude []domain
	match, skip      *regexp.Regexp
}

// domain is a name with all below it. A leading dot leaves out the name itself.
type domain struct {
	name      record.Name
	onlyBelow bool
}

func (d domain) holds(n record.Name) bool { return n.Below(d.name) || n == d.name && !d.onlyBelow }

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
	return filter{parseDomains(wire.Include), parseDomains(wire.Exclude), match, skip}, errors.Join(badMatch, badSkip)
}

func parsePattern(text string) (pattern *regexp.Regexp, err error) {
	if text != "" {
		pattern, err = regexp.Compile(text)
	}
	return pattern, err
}

func parseDomains(texts []string) []domain {
	var domains []domain
	for _, text := range texts {
		text, onlyBelow := strings.CutPrefix(strings.TrimSpace(text), ".")
		if text != "" {
			domains = append(domains, domain{storedName(text), onlyBelow})
		}
	}
	return domains
}

// storedName also reads Unicode, which sidecars use in filters and listings.
func storedName(text string) record.Name {
	if name, err := record.ParseName(text); err == nil {
		return name
	}
	return record.StoredName(text)
}

func (f filter) allows(n record.Name) bool {
	holds := func(d domain) bool { return d.holds(n) }
	return (len(f.include) == 0 || slices.ContainsFunc(f.include, holds)) && !slices.ContainsFunc(f.exclude, holds) &&
		(f.match == nil || f.match.MatchString(string(n))) && (f.skip == nil || !f.skip.MatchString(string(n)))
}

// zones is where the filter and the wanted zones overlap. None lies inside
// another, since each reads every record below its name.
func (f filter) zones(wanted []record.Name) []record.Name {
	include := f.include
	if len(include) == 0 {
		include = []domain{{}}
	}
	if len(wanted) == 0 {
		wanted = []record.Name{""}
	}
	var overlap []record.Name
	for _, d := range include {
		for _, w := range wanted {
			if w.In(d.name) {
				overlap = append(overlap, w)
			} else if d.name.In(w) {
				overlap = append(overlap, d.name)
			}
		}
	}
	return slices.DeleteFunc(slices.Compact(slices.Sorted(slices.Values(overlap))), func(n record.Name) bool {
		return slices.ContainsFunc(overlap, n.Below)
	})
}
