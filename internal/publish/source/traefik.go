package source

import (
	"errors"
	"fmt"
	"strings"
	"unicode"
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

func cutTraefik(o *traefikObject) spec {
	rules := make(traefikRules, len(o.Spec.Routes))
	for i, route := range o.Spec.Routes {
		rules[i] = route.Match
	}
	return rules
}

func (rules traefikRules) claim(b *builder) {
	if !b.read(b.notes) || b.ExternalDNS && !b.target.given {
		return
	}
	var hosts []string
	for i, rule := range rules {
		matched, err := ruleHosts(rule)
		if err != nil && b.wantsSpec() {
			b.add(ReasonInvalidSpec, true, "spec.routes[%d].match: %v", i, err)
		}
		for _, h := range matched {
			// external-dns takes negated hosts too, and only those in back quotes.
			if b.ExternalDNS && h.quote == '`' || !b.ExternalDNS && !h.negated {
				hosts = append(hosts, h.name)
			}
		}
	}
	b.claimAll(b.names(hosts...), b.noAddress)
}

// ruleHost is an argument of Host, HostHeader or HostSNI.
type ruleHost struct {
	name    string
	quote   byte
	negated bool
}

// ruleHosts finds the hosts in a rule such as Host(`a`) && !(Path(`/x`) || Host(`b`)).
// With an error it returns those that came before the fault.
func ruleHosts(rule string) (hosts []ruleHost, _ error) {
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
			host := strings.EqualFold(word, "Host") || strings.EqualFold(word, "HostHeader") || strings.EqualFold(word, "HostSNI")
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
	return hosts, nil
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
