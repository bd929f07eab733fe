package mark

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/signpost-dev/signpost/internal/dns/record"
)

// commentMark matches a mark of any version, wherever an edit has moved it.
var commentMark = regexp.MustCompile(`\[sp(\d+):([^\]\s]*)\]`)

// Comment is our format in each record's own comment, after the user's text.
// A mark takes at most 54 bytes.
type Comment struct {
	// Limit is the provider's longest comment in bytes.
	Limit int
}

// findComment returns the bounds of the mark, its version and its fields.
func findComment(comment string) []int {
	if !strings.Contains(comment, "[sp") {
		return nil
	}
	return commentMark.FindStringSubmatchIndex(comment)
}

// UserText is a comment without its mark.
func UserText(comment string) string {
	if at := findComment(comment); at != nil {
		return strings.TrimSpace(strings.TrimSuffix(comment[:at[0]], " ") + comment[at[1]:])
	}
	return comment
}

// Places implements Reader.
func (Comment) Places(record.Name) []record.Name { return nil }

// Subjects implements Reader.
func (Comment) Subjects(set record.Set) []record.Name {
	if slices.ContainsFunc(set.Records, func(r record.Record) bool { return findComment(r.Comment) != nil }) {
		return []record.Name{set.Name}
	}
	return nil
}

// Read implements Reader.
func (Comment) Read(name record.Name, sets []record.Set) []Mark {
	var marks []Mark
	for _, set := range sets {
		for _, r := range set.Records {
			at := findComment(r.Comment)
			if at == nil || set.Name != name {
				continue
			}
			m := Mark{Key: set.Key, Owner: unreadable, Partial: true, Values: []record.Value{r.Value}}
			if f := strings.Split(r.Comment[at[4]:at[5]], ":"); r.Comment[at[2]:at[3]] == "1" && len(f) >= 5 {
				if by, ok := parseClaimant(strings.Join(f[2:5], ":")); ok && f[0] != "" {
					m.Owner, m.Install, m.By, m.Shared = Owner(f[0]), f[1], by, slices.Contains(f[5:], "s")
					m.More, m.Checked = slices.Contains(f[5:], "m"), slices.Contains(f[5:], "c")
				}
			}
			marks = append(marks, m)
		}
	}
	return marks
}

// Write implements Format. It never cuts the user's text to make room.
func (f Comment) Write(id Identity, h Holding, _ []record.Set) ([]Entry, bool) {
	records := slices.Clone(h.Set.Records)
	for _, share := range h.Shares {
		text := "[sp1:" + string(id.Owner) + ":" + id.Install + ":" + share.By.String()
		if h.Shared {
			text += ":s"
		}
		if share.More {
			text += ":m"
		}
		if share.Checked {
			text += ":c"
		}
		for _, v := range share.Values {
			i, found := slices.BinarySearchFunc(records, v, func(r record.Record, v record.Value) int { return cmp.Compare(r.Value, v) })
			if !found {
				continue
			}
			r := &records[i]
			if findComment(r.Comment) != nil { // another owner shares this very value, and has the comment
				return nil, false
			}
			if r.Comment = strings.TrimSpace(r.Comment + " " + text + "]"); len(r.Comment) > f.Limit {
				return nil, false
			}
		}
	}
	h.Set.Records = records
	return nil, true
}
