package mark

import (
	"net/url"
	"slices"
	"strings"

	"golang.org/x/net/publicsuffix"

	"github.com/signpost-dev/signpost/internal/dns/record"
)

const (
	txtPrefix = "signpost="
	txtLabel  = "_signpost-"
	// valuesPerMark keeps a mark well under every provider's size limit.
	valuesPerMark = 100
	// unreadable owns what a mark of a later version, or a damaged one, stands for.
	unreadable Owner = "(unreadable mark)"
)

// TXT is our format in a TXT record. It stands directly under the apex at a
// hash of the name, so it fits every name and hides no wildcard.
type TXT struct {
	Zone record.Name
}

// Places implements Reader. Without a zone, a mark may stand under any domain at or above
// the name: which of them is the registered one depends on a list that changes.
func (f TXT) Places(name record.Name) []record.Name {
	if f.Zone != "" {
		return []record.Name{f.placeInZone(name)}
	}
	label := txtLabel + digest(string(name), 16)
	places := []record.Name{name.Child(label)}
	for domain := name.Parent(); strings.Contains(string(domain), "."); domain = domain.Parent() {
		places = append(places, domain.Child(label))
	}
	return places
}

func (f TXT) placeInZone(name record.Name) record.Name {
	return record.Name(txtLabel + digest(string(name), 16) + "." + string(f.Zone))
}

// placeFor is where to write h's marks: where ours stand already, or else in the zone or the registered domain.
func (f TXT) placeFor(h Holding) record.Name {
	if f.Zone != "" {
		return f.placeInZone(h.Set.Name)
	}
	places := f.Places(h.Set.Name)
	for _, m := range h.Marks {
		if slices.Contains(places, m.Entry.Name) {
			return m.Entry.Name
		}
	}
	registered, _ := publicsuffix.EffectiveTLDPlusOne(string(h.Set.Name)) // "" for a name that is itself a public suffix
	for _, place := range places {
		if string(place.Parent()) == registered && !place.Parent().IsWildcard() {
			return place
		}
	}
	return places[len(places)-1]
}

// Subjects implements Reader.
func (f TXT) Subjects(set record.Set) []record.Name {
	if set.Type != record.TXT || !strings.HasPrefix(string(set.Name), txtLabel) {
		return nil
	}
	for _, r := range set.Records {
		if m, ok := parseTXT(r.Value); ok && slices.Contains(f.Places(m.name), set.Name) {
			return []record.Name{m.name}
		}
	}
	return nil
}

// Read implements Reader.
func (f TXT) Read(name record.Name, sets []record.Set) []Mark {
	if len(sets) == 0 {
		return nil
	}
	var marks []Mark
	for _, place := range f.Places(name) {
		marks = append(marks, readAt(place, name, sets)...)
	}
	return marks
}

func readAt(place, name record.Name, sets []record.Set) (marks []Mark) {
	byDigest := map[record.Key]map[string]record.Value{}
	for _, r := range txtAt(sets, place, "") {
		m, ok := parseTXT(r.Value)
		if !ok || m.name != name {
			if strings.HasPrefix(string(r.Value), txtPrefix) {
				for _, t := range record.Types() {
					marks = append(marks, Mark{Key: record.Key{Type: t}, Owner: unreadable})
				}
			}
			continue
		}
		m.Entry = Entry{Name: place, Value: r.Value}
		if m.Partial {
			if byDigest[m.Key] == nil {
				byDigest[m.Key] = valuesByDigest(record.Lookup(sets, name, m.Key))
			}
			for _, d := range m.digests {
				if v, ok := byDigest[m.Key][d]; ok {
					m.Values = append(m.Values, v)
				}
			}
		}
		marks = append(marks, m.Mark)
	}
	return marks
}

// Write implements Format.
func (f TXT) Write(id Identity, h Holding, _ []record.Set) ([]Entry, bool) {
	place := f.placeFor(h)
	if len(place) > record.MaxName {
		return nil, false
	}
	head := txtPrefix + "1 owner=" + string(id.Owner)
	if id.Install != "" {
		head += " install=" + id.Install
	}
	head += " name=" + string(h.Set.Name) + " type=" + string(h.Set.Type)
	if h.Set.ID != "" {
		head += " id=" + url.QueryEscape(h.Set.ID)
	}
	if h.Shared {
		head += " shared=1"
	}
	var entries []Entry
	for i, share := range h.Shares {
		text := head + " by=" + share.By.String()
		if share.More {
			text += " more=1"
		}
		if share.Checked {
			text += " check=1"
		}
		if i == 0 && h.Alone && !h.Shared && (!OwnedByValue(h.Set.Type) || h.KeepWholeMark) {
			entries = append(entries, Entry{Name: place, Value: record.Value(text)})
			continue
		}
		for values := range slices.Chunk(share.Values, valuesPerMark) {
			digests := make([]string, len(values))
			for j, v := range values {
				digests[j] = valueDigest(v)
			}
			entries = append(entries, Entry{Name: place, Value: record.Value(text + " values=" + strings.Join(digests, ","))})
		}
	}
	return entries, true
}

func valueDigest(v record.Value) string { return digest(string(v), 16) }

func valuesByDigest(set *record.Set) map[string]record.Value {
	values := map[string]record.Value{}
	for _, v := range set.Values() {
		values[valueDigest(v)] = v
	}
	return values
}

type txtMark struct {
	Mark
	name    record.Name
	digests []string
}

// parseTXT skips fields that it does not know, so that later releases may add some.
func parseTXT(text record.Value) (m txtMark, ok bool) {
	fields, ok := strings.CutPrefix(string(text), txtPrefix+"1 ")
	if !ok {
		return m, false
	}
	hasClaimant := false
	for field := range strings.SplitSeq(fields, " ") {
		switch key, value, _ := strings.Cut(field, "="); key {
		case "owner":
			m.Owner = Owner(value)
		case "install":
			m.Install = value
		case "name":
			m.name = record.Name(value)
		case "type":
			m.Type = record.Type(value)
		case "id":
			id, err := url.QueryUnescape(value)
			m.ID, ok = id, ok && err == nil
		case "shared":
			m.Shared = value == "1"
		case "more":
			m.More = value == "1"
		case "check":
			m.Checked = value == "1"
		case "by":
			m.By, hasClaimant = parseClaimant(value)
		case "values":
			m.Partial, m.digests = true, strings.Split(value, ",")
		}
	}
	return m, ok && hasClaimant && m.Owner != "" && m.name != "" && m.Type != ""
}
