package externaldns

import (
	"regexp"
	"slices"
	"strings"

	"golang.org/x/net/idna"

	"github.com/signpost-dev/signpost/internal/record"
)

// domain is an entry of --domain-filter or --exclude-domains.
type domain struct {
	name record.Name
	// belowOnly comes from a leading dot.
	belowOnly bool
}

func parseDomain(text string) (domain, error) {
	if _, err := withoutCommas(text); err != nil {
		return domain{}, err
	}
	text, belowOnly := strings.CutPrefix(text, ".")
	name, err := record.ParseName(text)
	return domain{name, belowOnly}, err
}

func (d domain) holds(name record.Name) bool {
	return name.Below(d.name) || name == d.name && !d.belowOnly
}

// domainFilter says which names are this install's business. The zero value matches all.
type domainFilter struct {
	include, exclude []domain
	// With either pattern, the lists do not count.
	pattern, excludePattern *regexp.Regexp
}

func (f domainFilter) match(name record.Name) bool {
	if f.pattern != nil || f.excludePattern != nil {
		// Patterns are written for Unicode names; what does not convert stays as it is.
		text, _ := idna.ToUnicode(string(name))
		return (f.pattern == nil || f.pattern.MatchString(text)) && (f.excludePattern == nil || !f.excludePattern.MatchString(text))
	}
	return (len(f.include) == 0 || anyHolds(f.include, name)) && !anyHolds(f.exclude, name)
}

// matchParent reports whether an included domain lies inside zone.
func (f domainFilter) matchParent(zone record.Name) bool {
	return !anyHolds(f.exclude, zone) && (len(f.include) == 0 || slices.ContainsFunc(f.include, func(d domain) bool {
		return !d.belowOnly && d.name.Below(zone)
	}))
}

func anyHolds(domains []domain, name record.Name) bool {
	return slices.ContainsFunc(domains, func(d domain) bool { return d.holds(name) })
}
