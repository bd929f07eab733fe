package source

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// family is the tool whose spelling an annotation has. The lowest wins.
type family uint8

const (
	own family = iota
	externalDNS
	externalDNSAlpha
	dynamicDNS
)

// note is an annotation of any family.
type note struct {
	family family
	// setting is the same for all spellings of one thing.
	setting string
	// key is what the user wrote, for messages.
	key, value string
	// on names the object that has the annotation, if that is a parent.
	on string
}

func (n note) String() string {
	if n.on != "" {
		return n.key + " on " + n.on
	}
	return n.key
}

// Settings that are not in the catalogue.
const (
	misspelt        = "?"
	dynamicHostname = "dynamic-hostname"
	dynamicProxied  = "dynamic-proxied"
	targetAtPrefix  = "target."
	propertyPrefix  = "="
)

var settingOf = func() [dynamicDNS + 1]map[string]string {
	ours, theirs := map[string]string{}, map[string]string{}
	for _, a := range annotations {
		ours[a.Key], theirs[a.ExternalDNS] = a.setting(), a.setting()
	}
	delete(ours, "")
	delete(theirs, "")
	return [...]map[string]string{ours, theirs, theirs, {"hostname": dynamicHostname, "proxied": dynamicProxied}}
}()

// readNotes picks out the annotations that we read, the winning family first.
func (r *Reader) readNotes(all map[string]string) []note {
	var notes []note
	for key, value := range all {
		n, ok := r.note(key, value)
		// A chart renders an empty list of names as "[]".
		if ok && (r.ExternalDNS || !strings.HasSuffix(n.setting, "hostname") || len(splitList(value)) > 0) {
			notes = append(notes, n)
		}
	}
	slices.SortFunc(notes, func(a, b note) int { return cmp.Or(cmp.Compare(a.family, b.family), cmp.Compare(a.key, b.key)) })
	return notes
}

func (r *Reader) note(key, value string) (note, bool) {
	for f, prefix := range r.prefixes {
		if rest, ok := strings.CutPrefix(key, prefix); ok && prefix != "" {
			return newNote(family(f), key, rest, value)
		}
	}
	return note{}, false
}

func newNote(f family, key, rest, value string) (note, bool) {
	lower := strings.ToLower(rest)
	n := note{family: f, setting: settingOf[f][lower], key: key, value: strings.TrimSpace(value)}
	switch {
	case n.setting == "comment" || n.setting == "cloudflare-tags" || n.setting == "controller" ||
		n.setting == "record-type" || n.setting == "aws-multi-value-answer":
		return n, true // For these an empty value means something.
	case n.setting != "":
	case f == own && strings.HasPrefix(lower, targetAtPrefix):
		n.setting = lower
	case f == own:
		n.setting = misspelt
	case f == dynamicDNS:
		return n, false
	case strings.HasPrefix(lower, "webhook-"):
		n.setting = propertyPrefix + "webhook/" + rest[len("webhook-"):]
	case strings.HasPrefix(lower, "aws-") || strings.HasPrefix(lower, "cloudflare-"):
		n.setting = lower
	default:
		return n, false
	}
	return n, n.value != ""
}

// over adds the defaults whose setting the notes do not mention.
func over(notes, defaults []note) []note {
	merged := slices.Clone(notes)
	for _, d := range defaults {
		if d.setting == misspelt || !has(notes, d.setting) {
			merged = append(merged, d)
		}
	}
	return merged
}

func has(notes []note, setting string) bool {
	return slices.ContainsFunc(notes, func(n note) bool { return n.setting == setting })
}

func without(notes []note, drop func(note) bool) []note {
	return slices.DeleteFunc(slices.Clone(notes), drop)
}

// problems gathers what is wrong with one object, each thing once.
type problems []claim.Problem

// maxProblems keeps an object with thousands of bad entries from making as many events.
const maxProblems = 10

func (p *problems) add(reason claim.Reason, hides bool, format string, args ...any) {
	problem := claim.Problem{Reason: reason, Message: fmt.Sprintf(format, args...), Hides: hides}
	switch i := slices.IndexFunc(*p, func(o claim.Problem) bool { return o.Reason == reason && o.Message == problem.Message }); {
	case i >= 0:
		(*p)[i].Hides = (*p)[i].Hides || hides
	case len(*p) < maxProblems:
		*p = append(*p, problem)
	case hides:
		(*p)[maxProblems-1].Hides = true
	}
}

// parser reads the settings out of notes.
type parser struct {
	notes []note
	*problems
}

// picked is a setting's value, with the note that gave it.
type picked[T any] struct {
	value T
	from  note
	// given says that some note has the setting; bad, that some or all of it does not parse.
	given, bad bool
}

func opt[T comparable](p picked[T]) record.Opt[T] {
	return record.Opt[T]{Value: p.value, Set: p.given && !p.bad}
}

// pick parses the winning note of a setting, and warns of those that say otherwise.
func pick[T any](p parser, setting string, parse func(string) (T, error)) (result picked[T]) {
	for _, n := range p.notes {
		if n.setting != setting {
			continue
		}
		value, err := parse(n.value)
		switch {
		case !result.given:
			result = picked[T]{value: value, from: n, given: true, bad: err != nil}
			if err != nil {
				p.add(ReasonInvalidAnnotation, decidesNames(setting), "%s: %v", n, err)
			}
		case n.value != result.from.value && (err != nil || !reflect.DeepEqual(value, result.value)):
			p.conflict(result.from, n)
		}
	}
	return result
}

func (p parser) conflict(winner, loser note) {
	// Which of its two prefixes an earlier external-dns read is not known, so the loser's names stay.
	hides := winner.family != own && strings.HasSuffix(winner.setting, "hostname")
	p.add(ReasonAnnotationConflict, hides, "%s (%.80q) and %s (%.80q) disagree, and the first counts; remove one", winner, winner.value, loser, loser.value)
}

// decidesNames says whether a fault in the setting may lose names or values.
func decidesNames(setting string) bool {
	return strings.Contains(setting, "hostname") || strings.HasPrefix(setting, "target") || setting == "publish" || setting == "provider"
}
