package externaldns

import (
	"regexp"
	"slices"

	"golang.org/x/net/idna"

	"github.com/signpost-dev/signpost/internal/dns/record"
)

func parseDomain(text string) (record.Domain, error) {
	if _, err := withoutCommas(text); err != nil {
		return "", err
	}
	return record.ParseDomain(text)
}

// domainFilter says which names this install manages. The zero value matches all.
type domainFilter struct {
	record.Filter
	// With either pattern, the lists do not count.
	pattern, excludePattern *regexp.Regexp
}

func (f domainFilter) match(name record.Name) bool {
	if f.pattern != nil || f.excludePattern != nil {
		// Patterns are written for Unicode names; what does not convert stays as it is.
		text, _ := idna.ToUnicode(string(name))
		return (f.pattern == nil || f.pattern.MatchString(text)) && (f.excludePattern == nil || !f.excludePattern.MatchString(text))
	}
	return f.Takes(name)
}

// matchParent reports whether an included domain lies inside zone.
func (f domainFilter) matchParent(zone record.Name) bool {
	return record.Filter{Exclude: f.Exclude}.Takes(zone) && (len(f.Include) == 0 || slices.ContainsFunc(f.Include, func(d record.Domain) bool {
		return d.Holds(d.Name()) && d.Name().Below(zone)
	}))
}
