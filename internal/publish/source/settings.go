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
	// skip says that the object is not to be published.
	skip bool
	// asked says that the object itself, not a flag, wants the hosts in its spec published.
	asked bool
	// frozen says that something which decides the records does not parse, so none may change.
	frozen bool

	hostname, internal, dynamic picked[[]record.Name]
	target                      picked[aim]
	targetAt                    map[string]aim

	providers      []string
	options        record.Options
	dynamicProxied record.Opt[bool]
	suffix         netip.Prefix
	shared         bool
	id             string
	ptr            record.Opt[bool]
}

// aim is the value of a target annotation: a word, or else data.
type aim struct {
	word string
	data []record.Datum
}

// The words of a target.
const (
	aimPublicIP = "public-ip"
	aimPods     = "pods"
	aimObject   = "object"
)

func parseAim(s string) (aim, error) {
	entries := splitList(s)
	for _, entry := range entries {
		if word := strings.ToLower(entry); word == aimPublicIP || word == aimPods || word == aimObject {
			if len(entries) > 1 {
				return aim{}, errors.New(word + " cannot be combined with other targets")
			}
			return aim{word: word}, nil
		}
	}
	data, err := parseEach(entries, parseAimEntry)
	data = sortedData(data)
	usable := directing(slices.Clone(data))
	switch {
	case len(entries) == 0:
		err = errors.New("it names no target")
	case err == nil && len(usable) < len(data):
		err = errors.New("write addresses or one host name; a CNAME stands alone")
	}
	return aim{data: usable}, err
}

func parseAimEntry(s string) (record.Datum, error) {
	d, err := record.ParseTarget(s)
	// A misspelt word must not become a CNAME.
	if err == nil && d.Type == record.CNAME && !strings.Contains(string(d.Value), ".") {
		return d, errors.New(`"` + string(d.Value) + `" is not public-ip, pods, object, an address or a full host name`)
	}
	return d, err
}

func (r *Reader) settings(p parser, kind claim.Kind) settings {
	var s settings
	publish := pick(p, "publish", parseBool)
	if controller := pick(p, "controller", parseText); controller.given && controller.value != "dns-controller" && (controller.value != "" || r.ExternalDNS) ||
		publish.given && !publish.bad && !publish.value {
		return settings{skip: true}
	}
	// external-dns reads a Pod's names in spite of the flag.
	s.readNames(p, r.IgnoreHostnameAnnotation && kind != claim.Pod)
	s.readTargets(p)
	s.readOptions(p, r.ExternalDNS)
	for _, n := range p.notes {
		switch {
		case n.setting == "hostname" && n.family != own:
			s.asked = true
		case n.setting == misspelt:
			key := strings.ToLower(n.key[len(Prefix):])
			nearest := nearestKey(key)
			s.frozen = s.frozen || !r.ExternalDNS && standsIn(key, nearest, p.notes)
			p.add(ReasonUnknownAnnotation, decidesNames(nearest), "%s is not an annotation; the nearest is %s%s", n, Prefix, nearest)
		}
	}
	s.asked = s.asked || publish.value || (s.target.given || len(s.targetAt) > 0) && !s.hostname.given && !s.internal.given && !s.dynamic.given
	s.frozen = s.frozen || publish.bad
	return s
}

// standsIn says whether a misspelt key is a slip for one that decides the
// records and that the object lacks. The default could then publish a private name or address.
func standsIn(key, nearest string, notes []note) bool {
	written, _, _ := strings.Cut(strings.TrimPrefix(key, "cloudflare-"), ".")
	meant, _, _ := strings.Cut(nearest, ".")
	slip := strings.HasPrefix(written, meant) || editDistance(written[:min(len(written), 64)], meant) <= len(meant)/2
	given := !strings.Contains(key, ".") && slices.ContainsFunc(notes, func(n note) bool { return n.family == own && n.setting == nearest })
	return slip && !given && nearest != "ttl" && nearest != "comment"
}

func (s *settings) readNames(p parser, ignore bool) {
	if ignore {
		return
	}
	s.hostname = pick(p, "hostname", parseNames)
	s.internal = pick(p, "internal-hostname", parseNames)
	s.dynamic = pick(p, dynamicHostname, parseNames)
	if s.dynamic.given && s.hostname.given && s.hostname.from.family == own {
		kept := slices.DeleteFunc(slices.Clone(s.dynamic.value), func(n record.Name) bool { return !slices.Contains(s.hostname.value, n) })
		if len(kept) < len(s.dynamic.value) {
			p.conflict(s.hostname.from, s.dynamic.from)
		}
		s.dynamic.value = kept
	}
}

func (s *settings) readTargets(p parser) {
	s.target = pick(p, "target", parseAim)
	if len(s.dynamic.value) > 0 && s.target.given && s.target.from.family == own && s.target.value.word != aimPublicIP {
		p.add(ReasonAnnotationConflict, false, "%s counts, where %s alone would mean the public address; use %shostname", s.target.from.key, s.dynamic.from.key, Prefix)
	}
	for _, n := range p.notes {
		if provider, ok := strings.CutPrefix(n.setting, targetAtPrefix); ok {
			if s.targetAt == nil {
				s.targetAt = map[string]aim{}
			}
			s.targetAt[provider] = pick(p, n.setting, parseAim).value
		}
	}
}

func (s *settings) readOptions(p parser, lenient bool) {
	ttl, proxied := pick(p, "ttl", parseTTL), pick(p, "proxied", parseBool)
	s.options = record.Options{TTL: opt(ttl), KeepTTL: ttl.bad, Proxied: opt(proxied), Comment: opt(pick(p, "comment", parseText))}
	if tags := pick(p, "cloudflare-tags", parseTags); tags.given {
		s.options.Tags = tags.value
	}

	old := pick(p, dynamicProxied, parseBool)
	s.dynamicProxied = record.Some(old.value)
	if proxied.given && (proxied.from.family == own || !old.given) {
		s.dynamicProxied = s.options.Proxied
		if old.given && old.value != proxied.value {
			p.conflict(proxied.from, old.from)
		}
	} else if old.given && !proxied.given {
		s.options.Proxied = opt(old)
	}

	providers, suffix, shared := pick(p, "provider", parseProviders), pick(p, "ipv6-suffix", parseSuffix), pick(p, "shared", parseBool)
	s.providers, s.suffix, s.shared = providers.value, suffix.value, shared.value
	s.id = pick(p, "set-identifier", parseText).value
	s.ptr = opt(pick(p, "record-type", func(v string) (bool, error) { return strings.EqualFold(v, "ptr"), nil }))

	var usable bool
	s.options.Extra, usable = readExtra(p, s.id)
	// A proxy state that is guessed could give the origin's address away.
	s.frozen = !usable || providers.bad || suffix.bad || shared.bad || old.bad || proxied.bad && !lenient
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
