package mark

import (
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// Style is the administrator's choice of format.
type Style uint8

// The styles.
const (
	// Native writes our own formats.
	Native Style = iota
	// ExternalDNSRegistry writes external-dns's format, and ours where that cannot mark a name.
	ExternalDNSRegistry
	// None neither reads nor writes marks.
	None
)

// Registry is the formats in use in one zone.
type Registry struct {
	// own are tried in order for writing; their marks with our owner are ours.
	own []Format
	// others are only read.
	others []Reader
}

// NewRegistry chooses the formats for a zone. external says how to read
// external-dns's marks, in any style, and adopted has further affixes that they are read with.
func NewRegistry(zone provider.Info, style Style, external ExternalDNS, adopted ...ExternalDNS) Registry {
	var r Registry
	if style == None || zone.Marks == provider.MarksNowhere {
		return r
	}
	external.Zone = zone.Name
	if style == ExternalDNSRegistry {
		r.own = append(r.own, external)
	} else {
		r.others = append(r.others, external)
	}
	read := []ExternalDNS{external}
	for _, f := range adopted {
		f.Zone, f.Key = zone.Name, external.Key
		if !slices.ContainsFunc(read, func(o ExternalDNS) bool {
			return o.Prefix == f.Prefix && o.Suffix == f.Suffix && o.Wildcard == f.Wildcard
		}) {
			read, r.others = append(read, f), append(r.others, f)
		}
	}
	if zone.Marks == provider.MarksInComment {
		r.own = append(r.own, Comment{Limit: zone.CommentLimit})
		r.others = append(r.others, DynamicDNS{})
	}
	r.own = append(r.own, TXT{Zone: zone.Name})
	return r
}

// Writes reports whether the zone gets marks at all.
func (r Registry) Writes() bool { return len(r.own) > 0 }

// For leaves out other tools' formats that do not occur in a zone's sets,
// which spares every plan the search for them.
func (r Registry) For(sets []record.Set) Registry {
	r.others = slices.DeleteFunc(slices.Clone(r.others), func(f Reader) bool {
		return !slices.ContainsFunc(sets, func(s record.Set) bool { return len(f.Subjects(s)) > 0 })
	})
	return r
}

// Subjects lists the names that the marks in set may be about.
func (r Registry) Subjects(set record.Set) (names []record.Name) {
	for _, f := range r.own {
		names = append(names, f.Subjects(set)...)
	}
	for _, f := range r.others {
		names = append(names, f.Subjects(set)...)
	}
	return names
}

// Places lists name and every name at which its marks may stand, each once.
func (r Registry) Places(name record.Name) []record.Name {
	places := append(make([]record.Name, 0, 1+len(r.own)+len(r.others)), name)
	for _, f := range r.own {
		places = append(places, f.Places(name)...)
	}
	for _, f := range r.others {
		places = append(places, f.Places(name)...)
	}
	slices.Sort(places)
	return slices.Compact(places)
}

// Read finds the marks about name.
func (r Registry) Read(name record.Name, sets []record.Set) []Mark {
	var marks []Mark
	for _, f := range r.own {
		marks = append(marks, f.Read(name, sets)...)
	}
	for i := range marks {
		marks[i].Ours = true
	}
	for _, f := range r.others {
		marks = append(marks, f.Read(name, sets)...)
	}
	return marks
}

// Write marks a holding in the first format that can.
func (r Registry) Write(id Identity, h Holding, sets []record.Set) ([]Entry, bool) {
	for _, f := range r.own {
		if entries, ok := f.Write(id, h, sets); ok {
			return entries, true
		}
	}
	return nil, !r.Writes()
}
