package publicip

import (
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// MaxSources bounds how many sources one install asks.
const MaxSources = 16

// Defaults are the sources that are asked when none is named. They belong to
// three operators, so that no single one can move the address.
func Defaults() []string {
	return []string{"https://www.cloudflare.com/cdn-cgi/trace", "https://api64.ipify.org", "stun:stun.l.google.com:19302"}
}

// Source is one way to learn the address.
type Source struct {
	// Name is fit to show: it has no user, path or query that could be a credential.
	Name string
	// only is empty for a source that serves both families.
	only Family
	// inside says that the source reports an address of our own equipment, not the internet's view.
	inside bool
	asker
}

type asker interface {
	// ask returns the address as the source states it; the caller judges it.
	ask(ctx context.Context, family Family) (netip.Addr, error)
}

// announcer is an asker that can tell of a change before the next check.
type announcer interface {
	// listen calls recheck for each announcement, until ctx ends or listening fails.
	listen(ctx context.Context, recheck func()) error
}

// NodeLookup returns the addresses of a Kubernetes node, external ones first.
type NodeLookup func(ctx context.Context, name string) ([]netip.Addr, error)

// separator is a comma between two sources, as opposed to one inside a URL.
var separator = regexp.MustCompile(`(?i),(\s|$|default\b|none\b|(?:https?|dns|stun|upnp|natpmp|interface|node|fixed):)`)

// ParseSources reads the values of --public-ip-source, without any I/O. No
// value gives the defaults and "none" gives no source. nodes is nil without a cluster.
func ParseSources(texts []string, nodes NodeLookup) ([]Source, error) {
	var specs []string
	for _, text := range texts {
		for spec := range strings.FieldsSeq(separator.ReplaceAllString(text, " $1")) {
			if strings.EqualFold(spec, "default") {
				specs = append(specs, Defaults()...)
			} else {
				specs = append(specs, spec)
			}
		}
	}
	if len(specs) == 0 {
		specs = Defaults()
	}
	if slices.ContainsFunc(specs, func(s string) bool { return strings.EqualFold(s, "none") }) {
		if len(specs) > 1 {
			return nil, errors.New(`"none" cannot be combined with other sources`)
		}
		return nil, nil
	}
	if len(specs) > MaxSources {
		return nil, fmt.Errorf("%d sources are named, and the limit is %d", len(specs), MaxSources)
	}
	var sources []Source
	named := map[string]int{}
	for i, spec := range specs {
		if slices.Contains(specs[:i], spec) {
			continue // A source that is named twice must not agree with itself.
		}
		source, err := parseSource(spec, nodes)
		if err != nil {
			return nil, fmt.Errorf("source %d: %w", i+1, err)
		}
		if named[source.Name]++; named[source.Name] > 1 {
			source.Name += fmt.Sprintf(" (%d)", named[source.Name])
		}
		sources = append(sources, source)
	}
	return sources, nil
}

func parseSource(spec string, nodes NodeLookup) (Source, error) {
	spec, suffix, limited := strings.Cut(spec, "#")
	scheme, rest, _ := strings.Cut(spec, ":")
	scheme, rest = strings.ToLower(scheme), strings.TrimPrefix(rest, "//")
	source, err := newSource(scheme, rest, nodes)
	if err != nil || !limited {
		return source, err
	}
	family, err := ParseFamily(suffix)
	if err != nil {
		return Source{}, errors.New("only #ipv4 or #ipv6 may follow a source")
	}
	if !source.serves(family) {
		return Source{}, fmt.Errorf("%s has no %s address to give", source.Name, family)
	}
	source.only = family
	return source, nil
}

func newSource(scheme, rest string, nodes NodeLookup) (Source, error) {
	switch scheme {
	case "fixed":
		return newFixed(rest)
	case "interface":
		return newInterface(rest)
	case "node":
		return newNode(rest, nodes)
	}
	build, ok := map[string]func(*url.URL) (Source, error){
		"http": newEcho, "https": newEcho, "dns": newDNS, "stun": newSTUN, "upnp": newUPnP, "natpmp": newNATPMP,
	}[scheme]
	if !ok {
		return Source{}, errors.New("it must start with https://, http://, dns://, stun:, upnp:, natpmp:, interface:, node: or fixed:, or be default or none")
	}
	u, err := url.Parse(scheme + "://" + rest)
	if err != nil {
		// The parser's message repeats the URL, which may hold a token.
		return Source{}, fmt.Errorf("the %s URL does not parse", scheme)
	}
	return build(u)
}

func (s Source) serves(family Family) bool { return s.only == "" || s.only == family }

// errOtherFamily is the answer of a source that turns out to know only the
// other family. It then does not count as a source for this one.
var errOtherFamily = errors.New("serves only the other address family")

// answer asks the source, and accepts nothing but a public address of the family.
func (s Source) answer(ctx context.Context, family Family) (netip.Addr, error) {
	ctx, cancel := context.WithTimeout(ctx, Timeout)
	defer cancel()
	addr, err := s.ask(ctx, family)
	if err != nil {
		return netip.Addr{}, err
	}
	if addr = addr.Unmap(); familyOf(addr) != family {
		return netip.Addr{}, errOtherFamily
	}
	if err := checkPublic(addr); err != nil {
		return netip.Addr{}, err
	}
	return addr, nil
}
