package cloudflare

import (
	"encoding/json"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/signpost-dev/signpost/internal/dns/record"
)

// Whatever a user may claim comes back the same from a server that stores what it is sent.
func FuzzSpelling(f *testing.F) {
	for _, text := range []string{
		"192.0.2.1", "2001:DB8::1", "Host.Example.net.", `say "hi" \ ü`, "", "0 .", "10 mx.example.net", "0 5 443 h.example.net",
		`0 issue "a \"b\"; c"`, `0 issue ""`, `1 . alpn="h2,h3" port=443`, "0 alias.example.net.", `1 2 "u" "" "!\\1\"!" .`,
	} {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		for _, typ := range record.Types() {
			value, err := record.ParseValue(typ, text)
			// A CAA or NAPTR value travels as a JSON string, which cannot hold other bytes.
			if err != nil || (typ == record.CAA || typ == record.NAPTR) && !utf8.ValidString(strings.Join(value.Fields(), " ")) {
				continue
			}
			sent, err := json.Marshal(spelled(typ, value))
			if err != nil {
				t.Fatal(err)
			}
			var stored apiRecord
			if err := json.Unmarshal(sent, &stored); err != nil {
				t.Fatal(err)
			}
			if got := stored.set().Records[0].Value; got != value {
				t.Errorf("%s %q was sent as %s and read as %q", typ, value, sent, got)
			}
		}
	})
}

func spelled(typ record.Type, value record.Value) fields {
	f := fields{Type: typ}
	f.setValue(typ, value)
	return f
}
