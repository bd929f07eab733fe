package source

import (
	"cmp"
	"reflect"
	"slices"
	"strings"

	"github.com/signpost-dev/signpost/internal/dns/record"
)

// family is the tool whose prefix an annotation has. Where two disagree, the lowest wins.
type family uint8

const (
	own family = iota
	externalDNS
	externalDNSAlpha
	dynamicDNS
)

// annotation is a DNS annotation of any family, as found on an object.
type annotation struct {
	family family
	// setting is the same for all spellings of one annotation.
	setting string
	// key is what the user wrote, for messages.
	key, value string
	// parent names the Gateway that has the annotation, if it is inherited.
	parent string
}

func (a annotation) String() string {
	if a.parent != "" {
		return a.key + " on " + a.parent
	}
	return a.key
}

// name is the key without its prefix, in lower case.
func (a annotation) name() string {
	return strings.ToLower(a.key[strings.LastIndexByte(a.key, '/')+1:])
}

func (a annotation) listsNames() bool { return strings.HasSuffix(a.setting, "hostname") }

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
	for _, a := range catalogue {
		ours[a.Key], theirs[a.ExternalDNS] = a.setting(), a.setting()
	}
	delete(ours, "")
	delete(theirs, "")
	return [...]map[string]string{ours, theirs, theirs, {"hostname": dynamicHostname, "proxied": dynamicProxied}}
}()

// certificateKeys are under Prefix too, but say nothing about DNS.
var certificateKeys = []string{"certificate-names", "copy-to"}

// namingKeys give an object its names and targets, so a typo in one of them would withdraw records.
var namingKeys = []string{"hostname", "internal-hostname", "target", "publish"}

// readAnnotations picks out the DNS annotations, with the winning family first.
func (r *Reader) readAnnotations(all map[string]string) []annotation {
	var annotations []annotation
	for key, value := range all {
		a, ok := r.annotationOf(key, value)
		// A chart renders an empty list of names as "[]".
		if ok && (r.EmptyAnnotationsCount || !a.listsNames() || len(splitList(value)) > 0) {
			annotations = append(annotations, a)
		}
	}
	slices.SortFunc(annotations, func(a, b annotation) int { return cmp.Or(cmp.Compare(a.family, b.family), cmp.Compare(a.key, b.key)) })
	return annotations
}

func (r *Reader) annotationOf(key, value string) (annotation, bool) {
	for f, prefix := range r.prefixes {
		if rest, ok := strings.CutPrefix(key, prefix); ok && prefix != "" {
			return newAnnotation(family(f), key, rest, value)
		}
	}
	prefix, name, _ := strings.Cut(key, "/")
	if r.prefixes[own] != "" && slices.Contains(namingKeys, name) && isTypoOf(prefix+"/", Prefix) {
		return annotation{family: own, setting: misspelt, key: key, value: value}, true
	}
	return annotation{}, false
}

func newAnnotation(f family, key, rest, value string) (annotation, bool) {
	lower := strings.ToLower(rest)
	a := annotation{family: f, setting: settingOf[f][lower], key: key, value: strings.TrimSpace(value)}
	switch {
	case a.setting == "comment" || a.setting == "cloudflare-tags" || a.setting == "controller" ||
		a.setting == "record-type" || a.setting == "aws-multi-value-answer":
		return a, true // For these an empty value means something.
	case a.setting != "":
	case f == own && strings.HasPrefix(lower, targetAtPrefix):
		a.setting = lower
	case f == own && slices.Contains(certificateKeys, lower):
		return a, false
	case f == own, slices.ContainsFunc(namingKeys, func(k string) bool { return settingOf[f][k] != "" && isTypoOf(lower, k) }):
		a.setting = misspelt
	case f == dynamicDNS:
		return a, false
	case strings.HasPrefix(lower, "webhook-"):
		a.setting = propertyPrefix + "webhook/" + rest[len("webhook-"):]
	case strings.HasPrefix(lower, "aws-") || strings.HasPrefix(lower, "cloudflare-"):
		a.setting = lower
	default:
		return a, false
	}
	return a, a.value != ""
}

// withDefaults adds the defaults whose setting the annotations do not mention.
func withDefaults(annotations, defaults []annotation) []annotation {
	merged := slices.Clone(annotations)
	for _, d := range defaults {
		if d.setting == misspelt || !has(annotations, d.setting) {
			merged = append(merged, d)
		}
	}
	return merged
}

func has(annotations []annotation, setting string) bool {
	return slices.ContainsFunc(annotations, func(a annotation) bool { return a.setting == setting })
}

func without(annotations []annotation, drop func(annotation) bool) []annotation {
	return slices.DeleteFunc(slices.Clone(annotations), drop)
}

// parser reads settings out of annotations, and reports those that do not parse.
type parser struct {
	annotations []annotation
	*problems
}

// parsed is a setting's value, with the annotation that gave it.
type parsed[T any] struct {
	value T
	from  annotation
	// given says that some annotation has the setting.
	given bool
	// invalid says that some or all of the value does not parse.
	invalid bool
}

func opt[T comparable](p parsed[T]) record.Opt[T] {
	return record.Opt[T]{Value: p.value, Set: p.given && !p.invalid}
}

// parseSetting parses the winning annotation of a setting, and reports those that disagree with it.
func parseSetting[T any](p parser, setting string, parse func(string) (T, error)) (result parsed[T]) {
	for _, a := range p.annotations {
		if a.setting != setting {
			continue
		}
		value, err := parse(a.value)
		switch {
		case !result.given:
			result = parsed[T]{value: value, from: a, given: true, invalid: err != nil}
			if err != nil {
				p.reporterFor(setting)(ReasonInvalidAnnotation, "%s: %v", a, err)
			}
		case a.value != result.from.value && (err != nil || !reflect.DeepEqual(value, result.value)):
			p.conflict(result.from, a)
		}
	}
	return result
}

func (p parser) conflict(winner, loser annotation) {
	report := p.warn
	if winner.family != own && winner.listsNames() {
		// Which of its two prefixes an earlier external-dns read is not known, so the loser's names stay.
		report = p.fail
	}
	report(ReasonAnnotationConflict, "%s (%.80q) and %s (%.80q) disagree, and the first counts; remove one", winner, winner.value, loser, loser.value)
}
