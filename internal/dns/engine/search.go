package engine

import (
	"bytes"
	"cmp"
	"slices"
	"strings"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// stepsPerLock is how many names or objects a reader looks at before it lets writers have the lock.
const stepsPerLock = 256

// newPauser returns what a long read calls after each step, with the read lock held. Now and then it releases
// the lock for a moment. A range over a map may go on after that, and may then meet a key twice.
func (e *Engine) newPauser() func() {
	steps := 0
	return func() {
		if steps++; steps%stepsPerLock == 0 {
			e.mu.RUnlock()
			e.mu.RLock()
		}
	}
}

// NameState is a name with no more than it takes to count and sort it.
type NameState struct {
	Name  record.Name
	State claim.State
	// Problems counts its claims that wait, fail or have a warning.
	Problems int32
}

// Compare puts the worst state first, and then goes by name.
func (n NameState) Compare(o NameState) int {
	if n.State != o.State {
		return int(o.State) - int(n.State)
	}
	return cmp.Compare(n.Name, o.Name)
}

// Search is the outcome of a look at all names.
type Search struct {
	// States counts all names by state, and Reasons the problems of all their claims.
	States  [claim.Failed + 1]int
	Reasons map[claim.Reason]int
	// Matches are in no order.
	Matches []NameState
}

// Search counts the names, and lists those that keep accepts and that have every word in their name, or in
// an object, provider, reason or target. Words are in lower case. A wildcard also has each name below it.
func (e *Engine) Search(words []string, keep func(NameState) bool) Search {
	s := searcher{Search: Search{Reasons: map[claim.Reason]int{}}, keep: keep}
	for _, word := range words {
		s.words = append(s.words, []byte(word))
	}
	for name, claims := range e.keptNames() {
		s.add(name, claims)
	}
	e.mu.RLock()
	defer e.mu.RUnlock()
	if keepsPublished := keep(NameState{State: claim.Published}); keepsPublished && len(words) == 0 {
		s.Matches = slices.Grow(s.Matches, len(e.firstEntries))
	}
	pause := e.newPauser()
	var single [1]ClaimStatus
	// A removal during a pause moves the last entry forward. Going backwards may meet that one twice, but misses none.
	for i := len(e.firstEntries) - 1; i >= 0; i = min(i, len(e.firstEntries)) - 1 {
		if en := e.firstEntries[i]; e.plainStatus(en, &single[0]) {
			s.add(en.Name, single[:])
		} else {
			s.add(en.Name, e.nameStatus(en.Name).Claims)
		}
		pause()
	}
	return s.Search
}

// noteEntryAdded keeps firstEntries current for an entry that has just been put into names.
func (e *Engine) noteEntryAdded(en *entry) {
	if first := e.names[en.Name][0]; first != en {
		first.sharesName = true
		return
	}
	en.slot, en.sharesName = int32(len(e.firstEntries)), false
	e.firstEntries = append(e.firstEntries, en)
}

// noteEntryLeaving does so for one that is about to be taken out.
func (e *Engine) noteEntryLeaving(en *entry) {
	entries, last := e.names[en.Name], len(e.firstEntries)-1
	switch {
	case entries[0] != en:
		entries[0].sharesName = len(entries) > 2
	case len(entries) > 1:
		next := entries[1]
		next.slot, next.sharesName = en.slot, len(entries) > 2
		e.firstEntries[en.slot] = next
	default:
		moved := e.firstEntries[last]
		e.firstEntries[en.slot], moved.slot = moved, en.slot
		e.firstEntries = slices.Delete(e.firstEntries, last, last+1)
	}
}

// plainStatus fills in what a search needs for the usual name, with one claim that one zone has judged. It allocates nothing for a fixed target.
func (e *Engine) plainStatus(en *entry, s *ClaimStatus) bool {
	if en.sharesName || len(en.results) != 1 || !en.results[0].judged || len(en.Providers)+len(en.TargetAt) > 0 {
		return false
	}
	r := &en.results[0]
	s.Object, s.Provider, s.Verdict = en.object.Ref, r.zone.provider.Name, r.Verdict
	s.Data = e.resolveTarget(en, r.zone.provider).data
	s.PrivateAddress = privateAddressIn(r.zone, s.Data)
	return true
}

type searcher struct {
	Search
	words [][]byte
	keep  func(NameState) bool
	// text is reused from name to name.
	text []byte
}

func (s *searcher) add(name record.Name, claims []ClaimStatus) {
	if len(claims) == 0 {
		return
	}
	n := NameState{Name: name}
	for i := range claims {
		n.State = max(n.State, claims[i].State)
		if reason := claims[i].ProblemReason(); reason != "" {
			s.Reasons[reason]++
			n.Problems++
		}
	}
	s.States[n.State]++
	if s.keep(n) && s.hasWords(name, claims) {
		s.Matches = append(s.Matches, n)
	}
}

func (s *searcher) hasWords(name record.Name, claims []ClaimStatus) bool {
	if len(s.words) == 0 {
		return true
	}
	text := append(append(s.text[:0], name...), ' ')
	shown := name.Unicode()
	if shown != string(name) {
		text = append(append(text, shown...), ' ')
	}
	for i := range claims {
		c := &claims[i]
		text = append(appendLower(text, string(c.Object.Kind)), ' ')
		text = append(append(append(append(text, c.Object.Namespace...), '/'), c.Object.Name...), ' ')
		text = append(append(text, c.Provider...), ' ')
		text = append(appendLower(text, string(cmp.Or(c.ProblemReason(), c.Reason))), ' ')
		for _, d := range c.Data {
			text = append(appendLower(append(appendLower(text, string(d.Type)), ' '), string(d.Value)), ' ')
		}
	}
	s.text = text
	return !slices.ContainsFunc(s.words, func(word []byte) bool {
		return !bytes.Contains(text, word) && (!name.IsWildcard() || !record.Name(word).Matches(name) && !record.Name(word).Matches(record.Name(shown)))
	})
}

// appendLower allocates only for text that is not ASCII.
func appendLower(to []byte, text string) []byte {
	for i := range len(text) {
		switch c := text[i]; {
		case c > '~':
			return append(to, strings.ToLower(text[i:])...)
		case 'A' <= c && c <= 'Z':
			to = append(to, c-'A'+'a')
		default:
			to = append(to, c)
		}
	}
	return to
}

// NameStatuses tells how each of the names stands, and leaves out those that have gone.
func (e *Engine) NameStatuses(names []NameState) []NameStatus {
	kept, all := e.keptNames(), make([]NameStatus, 0, len(names))
	e.mu.RLock()
	defer e.mu.RUnlock()
	pause := e.newPauser()
	for _, n := range names {
		if status := e.nameStatus(n.Name, kept[n.Name]...); len(status.Claims) > 0 {
			all = append(all, status)
		}
		pause()
	}
	return all
}
