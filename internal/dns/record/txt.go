package record

import (
	"fmt"
	"strconv"
	"strings"
)

const maxChunk = 255

// Chunks splits text into the unescaped strings of a TXT record.
func (v Value) Chunks() []string {
	var chunks []string
	s := string(v)
	for len(s) > maxChunk {
		chunks, s = append(chunks, s[:maxChunk]), s[maxChunk:]
	}
	return append(chunks, s)
}

// quote writes one zone-file string, with decimal escapes.
func quote(s string) string {
	var b strings.Builder
	b.Grow(len(s) + 2)
	b.WriteByte('"')
	for i := range len(s) {
		switch c := s[i]; {
		case c == '"' || c == '\\':
			b.WriteByte('\\')
			b.WriteByte(c)
		case c < ' ' || c > '~':
			fmt.Fprintf(&b, `\%03d`, c)
		default:
			b.WriteByte(c)
		}
	}
	b.WriteByte('"')
	return b.String()
}

// unquoteTXT joins a run of zone-file strings. Anything else is literal text.
func unquoteTXT(text string) string {
	if joined, ok := joinStrings(text); ok {
		return joined
	}
	return text
}

// joinStrings says false unless text is a run of zone-file strings.
func joinStrings(text string) (string, bool) {
	s := strings.TrimSpace(text)
	if !strings.HasPrefix(s, `"`) {
		return "", false
	}
	var b strings.Builder
	b.Grow(len(s))
	inside := false
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case c == '"':
			inside = !inside
		case !inside && strings.IndexByte(" \t\r\n", c) >= 0:
		case !inside:
			return "", false
		case c == '\\' && i+1 < len(s):
			if n, err := strconv.ParseUint(s[i+1:min(i+4, len(s))], 10, 8); err == nil && i+4 <= len(s) {
				b.WriteByte(byte(n))
				i += 3
			} else {
				i++
				b.WriteByte(s[i])
			}
		default:
			b.WriteByte(c)
		}
	}
	return b.String(), !inside
}
