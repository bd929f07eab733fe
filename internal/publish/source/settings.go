package source

import (
	"errors"
	"net/netip"
	"slices"
	"strings"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// settings is all that an object's annotations say.
type settings struct {
	// optedOut says that the object is not to be published.
	optedOut bool
	// publishesSpec says that the object itself, not a flag, wants the hosts in its spec published.
	publishesSpec bool
	// keepRecords says that something which decides the records does not parse, so none may change.
	keepRecords bool

	hostname, internal, dynamic parsed[[]record.Name]
	target                      parsed[targetValue]
	targetAt                    map[string]parsed[targetValue]
	fallback                    parsed[targetValue]
	check                       parsed[claim.Check]

	providers      []string
	options        record.Options
	dynamicProxied record.Opt[bool]
	suffix         netip.Prefix
	shared         bool
	id             string
	ptr            record.Opt[bool]
}

// targetValue is the value of a target annotation: a word, or else data.
type targetValue struct {
	word string
	data []record.Datum
}

// The words of a target.
const (
	targetPublicIP = "public-ip"
	targetPods     = "pods"
	targetObject   = "object"
)

func parseTargetValue(s string) (targetValue, error) {
	entries := splitList(s)
	for _, entry := range entries {
		if word := strings.ToLower(entry); word == targetPublicIP || word == targetPods || word == targetObject {
			if len(entries) > 1 {
				return targetValue{}, errors.New(word + " cannot be combined with other targets")
			}
			return targetValue{word: word}, nil
		}
	}
	data, err := parseEach(entries, parseTargetEntry)
	data = sortedData(data)
	usable := addressesOrOneHost(slices.Clone(data))
	switch {
	case len(entries) == 0:
		err = errors.New("it names no target")
	case err == nil && len(usable) < len(data):
		err = errors.New("write addresses or one host name; a CNAME stands alone")
	}
	return targetValue{data: usable}, err
}

func parseTargetEntry(s string) (record.Datum, error) {
	d, err := record.ParseTarget(s)
	// A misspelt word must not become a CNAME.
	if err == nil && d.Type == record.CNAME && !strings.Contains(string(d.Value), ".") {
		return d, errors.New(`"` + string(d.Value) + `" is not public-ip, pods, object, an address or a full host name`)
	}
	return d, err
}

func (r *Reader) parseSettings(p parser, kind claim.Kind) settings {
	publish, controller := parseSetting(p, "publish", parseBool), parseSetting(p, "controller", parseText)
	otherController := controller.given && controller.value != "dns-controller" && (controller.value != "" || r.EmptyAnnotationsCount)
	if otherController || publish.given && !publish.invalid && !publish.value {
		return settings{optedOut: true}
	}
	var s settings
	// A Pod has no spec to take names from, so the flag does not cover it.
	s.readNames(p, r.IgnoreHostnameAnnotation && kind != claim.Pod)
	s.readTargets(p)
	s.readOptions(p, r.DefaultWhenInvalid)
	for _, a := range p.annotations {
		switch {
		case a.setting == "hostname" && a.family != own:
			s.publishesSpec = true
		case a.setting == misspelt:
			nearest := nearestKey(a.name())
			s.keepRecords = s.keepRecords || !r.DefaultWhenInvalid && replacesMissingKey(a, nearest, p.annotations)
			p.reporterFor(nearest)(ReasonUnknownAnnotation, "%s is not an annotation; the nearest is %s%s", a, r.prefixes[a.family], nearest)
		}
	}
	hasTarget := s.target.given || len(s.targetAt) > 0
	hasNames := s.hostname.given || s.internal.given || s.dynamic.given
	s.publishesSpec = s.publishesSpec || publish.value || hasTarget && !hasNames
	s.keepRecords = s.keepRecords || publish.invalid || s.check.invalid || s.fallback.invalid
	return s
}

func (s *settings) readNames(p parser, ignore bool) {
	if ignore {
		return
	}
	s.hostname = parseSetting(p, "hostname", parseNames)
	s.internal = parseSetting(p, "internal-hostname", parseNames)
	s.dynamic = parseSetting(p, dynamicHostname, parseNames)
	if s.dynamic.given && s.hostname.given && s.hostname.from.family == own {
		kept := slices.DeleteFunc(slices.Clone(s.dynamic.value), func(n record.Name) bool { return !slices.Contains(s.hostname.value, n) })
		if len(kept) < len(s.dynamic.value) {
			p.conflict(s.hostname.from, s.dynamic.from)
		}
		s.dynamic.value = kept
	}
}

func (s *settings) readTargets(p parser) {
	s.target = parseSetting(p, "target", parseTargetValue)
	s.fallback, s.check = parseSetting(p, "fallback-target", parseTargetValue), parseSetting(p, "check", claim.ParseCheck)
	if len(s.dynamic.value) > 0 && s.target.given && s.target.from.family == own && s.target.value.word != targetPublicIP {
		p.warn(ReasonAnnotationConflict, "%s counts, where %s alone would mean the public address; use %shostname", s.target.from.key, s.dynamic.from.key, Prefix)
	}
	for _, n := range p.annotations {
		if provider, ok := strings.CutPrefix(n.setting, targetAtPrefix); ok {
			if s.targetAt == nil {
				s.targetAt = map[string]parsed[targetValue]{}
			}
			s.targetAt[provider] = parseSetting(p, n.setting, parseTargetValue)
		}
	}
}

func (s *settings) readOptions(p parser, defaultWhenInvalid bool) {
	ttl, proxied := parseSetting(p, "ttl", parseTTL), parseSetting(p, "proxied", parseBool)
	s.options = record.Options{TTL: opt(ttl), KeepTTL: ttl.invalid, Proxied: opt(proxied), Comment: opt(parseSetting(p, "comment", parseText))}
	if tags := parseSetting(p, "cloudflare-tags", parseTags); tags.given {
		s.options.Tags = tags.value
	}

	old := parseSetting(p, dynamicProxied, parseBool)
	s.dynamicProxied = record.Some(old.value)
	if proxied.given && (proxied.from.family == own || !old.given) {
		s.dynamicProxied = s.options.Proxied
		if old.given && old.value != proxied.value {
			p.conflict(proxied.from, old.from)
		}
	} else if old.given && !proxied.given {
		s.options.Proxied = opt(old)
	}

	providers, suffix, shared := parseSetting(p, "provider", parseProviders), parseSetting(p, "ipv6-suffix", parseSuffix), parseSetting(p, "shared", parseBool)
	s.providers, s.suffix, s.shared = providers.value, suffix.value, shared.value
	s.id = parseSetting(p, "set-identifier", parseText).value
	s.ptr = opt(parseSetting(p, "record-type", parsePTR))

	var usable bool
	s.options.Extra, usable = readProviderOptions(p, s.id)
	// A proxy state that is guessed could give the origin's address away.
	s.keepRecords = !usable || providers.invalid || suffix.invalid || shared.invalid || old.invalid || proxied.invalid && !defaultWhenInvalid
}

// parsePTR reads the record-type annotation. Any other type, or none, turns PTR records off.
func parsePTR(s string) (bool, error) {
	if s == "" {
		return false, nil
	}
	t, err := record.ParseType(s)
	return t == record.PTR, err
}

func parseTags(s string) ([]string, error) {
	tags := []string{}
	for tag := range strings.SplitSeq(s, ",") {
		if tag = strings.TrimSpace(tag); tag != "" {
			tags = append(tags, tag)
		}
	}
	return sortedSet(tags), nil
}

func parseProviders(s string) ([]string, error) {
	names := sortedSet(splitList(strings.ToLower(s)))
	if len(names) == 0 {
		return nil, errors.New("it names no provider")
	}
	return names, nil
}
