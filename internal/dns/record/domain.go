package record

import (
	"slices"
	"strings"
)

// Domain is a name with all that lies below it. A leading dot leaves out the name itself.
type Domain string

// ParseDomain reads a name, with or without a leading dot.
func ParseDomain(text string) (Domain, error) {
	rest, belowOnly := strings.CutPrefix(text, ".")
	name, err := ParseName(rest)
	if belowOnly {
		name = "." + name
	}
	return Domain(name), err
}

// Name is the name at the top of the domain.
func (d Domain) Name() Name { return Name(strings.TrimPrefix(string(d), ".")) }

// Holds reports whether n is in the domain.
func (d Domain) Holds(n Name) bool { return n == Name(d) || n.Below(d.Name()) }

// Filter chooses names by their domains. The zero value takes all.
type Filter struct{ Include, Exclude []Domain }

// Takes reports whether n is included and not excluded.
func (f Filter) Takes(n Name) bool {
	holds := func(d Domain) bool { return d.Holds(n) }
	return (len(f.Include) == 0 || slices.ContainsFunc(f.Include, holds)) && !slices.ContainsFunc(f.Exclude, holds)
}
