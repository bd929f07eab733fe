package record

import (
	"errors"
	"regexp"
	"strings"
)

// People paste values from dig, from key generators and from mail providers'
// pages. This file turns such text into a plain value, or says what is wrong with it.

var (
	// wholeRecord matches a line of dig, host or nslookup up to where the value begins.
	wholeRecord = regexp.MustCompile(`^[\w*@./-]+\s+(` +
		`(\d+\s+)?IN\s+(\d+\s+)?[A-Z]+\s|(\d+\s+)?TXT\s+["(]|` +
		`descriptive text "|text = "|mail is handled by |mail exchanger = )`)
	// inZoneFileForm matches text that starts as a zone file's strings do.
	inZoneFileForm = regexp.MustCompile(`^(\(\s*)?"`)
)

func cleanPasted(t Type, s string) (string, error) {
	trimmed := strings.TrimSpace(s)
	switch {
	case wholeRecord.MatchString(trimmed):
		return "", errors.New("it is a whole record; write only the value, without the name, TTL and type")
	case t == TXT && !inZoneFileForm.MatchString(trimmed):
		return cleanBareText(s)
	case t == CAA && !strings.Contains(s, `"`):
		return s, checkQuotes(strings.TrimSpace(trimmed[strings.LastIndexAny(trimmed, " \t")+1:]))
	}
	s = withoutGroupsAndComments(trimmed)
	text := s
	switch t {
	case TXT:
	case CAA:
		_, text = cutField(s)
		_, text = cutField(text)
	default:
		return s, nil
	}
	if _, ok := joinStrings(text); !ok {
		return "", errors.New(`its quotes do not pair up, or text stands outside them; a quote that belongs to the text is written \" inside quotes`)
	}
	return s, nil
}

// cleanBareText is for TXT without quotes, which is taken as it stands unless it shows signs of a bad paste.
func cleanBareText(s string) (string, error) {
	// A YAML block ends in a line break, and older tools print \; for a semicolon.
	s = strings.ReplaceAll(strings.TrimRight(s, "\r\n"), `\;`, ";")
	switch {
	case strings.ContainsAny(s, "\r\n"):
		return "", errors.New("it spans lines; join them, or put each line in double quotes")
	case strings.HasPrefix(s, "v=") && (strings.Contains(s, `" "`) || strings.HasSuffix(s, `"`) && strings.Count(s, `"`) == 1):
		return "", errors.New("its first quote is missing; paste all of the quotes, or none")
	}
	return s, checkQuotes(strings.TrimSpace(s))
}

// checkQuotes refuses quotes that a zone file does not know, and that would be published as part of the text.
func checkQuotes(s string) error {
	curly := strings.IndexAny(s, "“”„‘’") == 0
	if curly || len(s) > 1 && s[0] == '\'' && s[len(s)-1] == '\'' {
		return errors.New(`it is in single or curly quotes; use plain double quotes ("), or none`)
	}
	return nil
}

// withoutGroupsAndComments joins a value that a zone file spreads over lines.
// It drops the parentheses and comments that stand outside quotes.
func withoutGroupsAndComments(s string) string {
	if !strings.ContainsAny(s, "(;\r\n") {
		return s
	}
	out := make([]byte, 0, len(s))
	var quoted, inComment bool
	for i := 0; i < len(s); i++ {
		switch c := s[i]; {
		case inComment && c != '\n':
		case c == '\\' && i+1 < len(s):
			out = append(out, c, s[i+1])
			i++
		case c == '"':
			out, quoted = append(out, c), !quoted
		case quoted:
			out = append(out, c)
		case c == ';' && i > 0 && strings.IndexByte(" \t\n)", s[i-1]) >= 0:
			inComment = true
		case c == '(' || c == ')' || c == '\r' || c == '\n':
			out, inComment = append(out, ' '), false
		default:
			out = append(out, c)
		}
	}
	return strings.TrimSpace(string(out))
}
