// Package record holds DNS names, values and record sets in one canonical
// spelling, so that equal data compares equal whoever wrote it.
package record

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"golang.org/x/net/idna"
)

// Limits of the DNS, in bytes of the dotted form.
const (
	MaxLabel = 63
	MaxName  = 253
)

// Name is a domain name in lower-case ASCII with no final dot. The root is "".
type Name string

// Underscores and the wildcard are legal in the DNS, though not in host names.
var unicodeNames = idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false), idna.BidiRule())

// ParseName reads a name as people write it: any letter case, with or without
// a final dot, in Unicode or punycode.
func ParseName(text string) (Name, error) {
	s := strings.TrimSpace(text)
	if len(s) > 4*MaxName {
		return "", fmt.Errorf("%.40q… is not a valid name: it is longer than %d characters", text, MaxName)
	}
	if strings.ContainsFunc(s, func(r rune) bool { return r > '~' }) {
		ascii, err := unicodeNames.ToASCII(s)
		if err != nil {
			return "", fmt.Errorf("%q is not a valid name: %w", text, err)
		}
		s = ascii
	}
	name := StoredName(s)
	if err := name.check(); err != nil {
		return "", fmt.Errorf("%q is not a valid name: %w", text, err)
	}
	return name, nil
}

// StoredName is the canonical spelling of a name that a provider returned.
// It never fails, because a zone may hold names that users may not claim.
func StoredName(s string) Name {
	return Name(strings.ToLower(strings.TrimSuffix(s, ".")))
}

// ShownName is StoredName for a provider that may spell names in Unicode.
func ShownName(s string) Name {
	if name, err := ParseName(s); err == nil {
		return name
	}
	return StoredName(s)
}

func (n Name) check() error {
	s := string(n)
	switch {
	case s == "" || s == "*":
		return errors.New("it has no domain")
	case len(s) > MaxName:
		return fmt.Errorf("it has %d characters, and the limit is %d", len(s), MaxName)
	case strings.Contains(s, "://"):
		return errors.New("write the host alone, not a URL")
	}
	if last := s[len(s)-1]; last >= '0' && last <= '9' {
		if _, err := netip.ParseAddr(s); err == nil {
			return errors.New("it is an address")
		}
	}
	// A classless reverse zone has a slash in its name, as in 0/25.2.0.192.in-addr.arpa (RFC 2317).
	allowSlash := n.Below("in-addr.arpa")
	for label := range strings.SplitSeq(strings.TrimPrefix(s, "*."), ".") {
		if err := checkLabel(label, allowSlash); err != nil {
			return err
		}
	}
	return nil
}

func checkLabel(label string, allowSlash bool) error {
	switch {
	case label == "":
		return errors.New("it has an empty label (a leading or doubled dot)")
	case len(label) > MaxLabel:
		return fmt.Errorf("a label has %d characters, and the limit is %d", len(label), MaxLabel)
	case label[0] == '-' || label[len(label)-1] == '-':
		return errors.New("a label starts or ends with a hyphen")
	}
	for _, c := range label {
		switch {
		case c >= 'a' && c <= 'z', c >= '0' && c <= '9', c == '-', c == '_', c == '/' && allowSlash:
		case c == '*':
			return errors.New("an asterisk must be the whole first label")
		default:
			return fmt.Errorf("it contains %q", c)
		}
	}
	return nil
}

// FQDN is the name with its final dot.
func (n Name) FQDN() string { return string(n) + "." }

// In reports whether n is zone or lies below it.
func (n Name) In(zone Name) bool { return n == zone || n.Below(zone) }

// Below reports whether n lies under parent, at any depth.
func (n Name) Below(parent Name) bool {
	if parent == "" {
		return n != ""
	}
	cut := len(n) - len(parent)
	return cut > 0 && n[cut-1] == '.' && n[cut:] == parent
}

// Split returns the first label and the rest.
func (n Name) Split() (label string, parent Name) {
	label, rest, _ := strings.Cut(string(n), ".")
	return label, Name(rest)
}

// Parent is n without its first label.
func (n Name) Parent() Name {
	_, parent := n.Split()
	return parent
}

// Child is n with label put in front.
func (n Name) Child(label string) Name {
	if n == "" {
		return Name(label)
	}
	return Name(label) + "." + n
}

// IsWildcard reports whether the first label is "*".
func (n Name) IsWildcard() bool { return strings.HasPrefix(string(n), "*.") }

// Matches reports whether n is pattern or, for "*.x", lies below x at any depth.
func (n Name) Matches(pattern Name) bool {
	return n == pattern || pattern.IsWildcard() && n.Below(pattern.Parent())
}

// Unicode is the name as people write it. One that would not be read back as the same name stays in punycode.
func (n Name) Unicode() string {
	if !strings.Contains(string(n), "xn--") {
		return string(n)
	}
	if text, err := unicodeNames.ToUnicode(string(n)); err == nil && ShownName(text) == n {
		return text
	}
	return string(n)
}
