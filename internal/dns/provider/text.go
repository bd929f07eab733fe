package provider

import (
	"regexp"
	"strings"

	"github.com/signpost-dev/signpost/internal/dns/record"
)

// quotedMark matches external-dns's marks, plain or encrypted, with their quotes.
var quotedMark = regexp.MustCompile(`^"(heritage=[^"]*|[A-Za-z0-9+/=]{60,})"$`)

// LiteralText is the value of a TXT record at a service that takes text as it is,
// with no zone-file quoting. external-dns stores its marks there with the quotes in the text.
func LiteralText(text string) record.Value {
	if strings.HasPrefix(text, `"`) && quotedMark.MatchString(text) {
		text = strings.Trim(text, `"`)
	}
	return record.Value(text)
}

// RelativeName is a name without its zone, and "@" for the apex.
func RelativeName(name, zone record.Name) string {
	if name == zone {
		return "@"
	}
	return strings.TrimSuffix(string(name), "."+string(zone))
}
