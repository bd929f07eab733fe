package source

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/signpost-dev/signpost/internal/dns/claim"
)

// traefikObject is an IngressRoute of any protocol.
type traefikObject struct {
	Head
	Spec struct {
		Routes []struct {
			Match string `json:"match"`
		} `json:"routes"`
	} `json:"spec"`
}

type traefikRules []string

func newTraefik(kind claim.Kind, o *traefikObject) spec {
	if kind == claim.IngressRouteUDP {
		return traefikRules{}
	}
	rules := make(traefikRules, len(o.Spec.Routes))
	for i, route := range o.Spec.Routes {
		rules[i] = route.Match
	}
	return rules
}

func (rules traefikRules) claim(b *builder) bool {
	if !b.read(b.annotations) {
		return b.optedOut
	}
	if b.TraefikNeedsTarget && !b.target.given {
		return true
	}
	var hosts []string
	for i, rule := range rules {
		matched, err := ruleHosts(rule)
		if err != nil && b.wantsSpec() {
			b.fail(ReasonInvalidSpec, "spec.routes[%d].match: %v", i, err)
		}
		for _, h := range matched {
			if b.TraefikBackQuotedHosts && h.quote == '`' || !b.TraefikBackQuotedHosts && !h.negated {
				hosts = append(hosts, h.name)
			}
		}
	}
	b.claimAll(b.names(hosts...), b.noAddress)
	return true
}

// ruleHost is an argument of Host, HostHeader or HostSNI.
type ruleHost struct {
	name    string
	quote   byte
	negated bool
}

// The matchers of Traefik 2 and 3, in lower case.
var (
	hostMatchers  = []string{"host", "hostheader", "hostsni"}
	otherMatchers = strings.Fields(`alpn clientip header headerregexp headers headersregexp hostregexp hostsniregexp
		method path pathprefix pathregexp query queryregexp`)
)

// ruleHosts finds the hosts in a rule such as Host(`a`) && !(Path(`/x`) || Host(`b`)).
// With an error it returns those that it could read.
func ruleHosts(rule string) (hosts []ruleHost, unknownMatcher error) {
	if strings.TrimSpace(rule) == "" {
		return nil, errors.New("the rule is empty")
	}
	// A group is an open parenthesis: a matcher's arguments, or a sub-expression.
	type group struct{ host, negated bool }
	open := []group{{}}
	word, not := "", false
	for rest := rule; rest != ""; {
		c, size, inner := rest[0], 1, open[len(open)-1]
		switch {
		case c == '`' || c == '"':
			text, closed := quoted(rest)
			if !closed {
				return hosts, fmt.Errorf("a %c is not closed", c)
			}
			if name := strings.TrimSpace(text); inner.host && name != "*" && name != "" {
				hosts = append(hosts, ruleHost{name, c, inner.negated})
			}
			size = len(text) + 2
		case c == '!':
			not = !not
		case c == '(':
			host := slices.Contains(hostMatchers, strings.ToLower(word))
			if !host && word != "" && !slices.Contains(otherMatchers, strings.ToLower(word)) {
				unknownMatcher = fmt.Errorf("%.40q is not one of Traefik's matchers", word)
			}
			open, word, not = append(open, group{host, inner.negated != not}), "", false
		case c == ')' && len(open) == 1:
			return hosts, errors.New("a ) closes nothing")
		case c == ')':
			open = open[:len(open)-1]
		case isLetter(rune(c)):
			word = rest[:len(rest)-len(strings.TrimLeftFunc(rest, isLetter))]
			if size = len(word); inner.host {
				return hosts, errors.New("a host must stand in back quotes")
			}
		}
		rest = rest[size:]
	}
	if len(open) > 1 {
		return hosts, errors.New("a ( is not closed")
	}
	return hosts, unknownMatcher
}

func isLetter(r rune) bool { return r <= unicode.MaxASCII && unicode.IsLetter(r) }

// quoted returns the text of the string with which s starts.
func quoted(s string) (text string, closed bool) {
	for i := 1; i < len(s); i++ {
		if s[i] == s[0] {
			return s[1:i], true
		}
		if s[i] == '\\' && s[0] == '"' {
			i++
		}
	}
	return "", false
}
