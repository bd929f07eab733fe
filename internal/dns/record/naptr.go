package record

import (
	"errors"
	"fmt"
	"regexp"
)

const naptrExample = `100 10 "U" "E2U+sip" "!^.*$!sip:info@example.com!" .`

// fieldPattern matches one field of a zone file: a string in quotes, or a word.
var fieldPattern = regexp.MustCompile(`(?s)"(?:[^"\\]|\\.)*"|\S+`)

// Fields splits a value into its fields, without their quotes and escapes. It is not for TXT.
func (v Value) Fields() []string {
	fields := fieldPattern.FindAllString(string(v), -1)
	for i, field := range fields {
		fields[i] = unquoteTXT(field)
	}
	return fields
}

func parseNAPTR(s string) (string, error) {
	f := Value(s).Fields()
	if len(f) != 6 {
		return "", fmt.Errorf("want the form %s", naptrExample)
	}
	numbered, err := parseNumbered(f[0]+" "+f[1]+" "+f[5], 2, naptrExample)
	if err != nil {
		return "", err
	}
	if max(len(f[2]), len(f[3]), len(f[4])) > maxChunk {
		return "", errors.New("its flags, service and expression may have 255 bytes each")
	}
	order, rest := cutField(numbered)
	preference, replacement := cutField(rest)
	return fmt.Sprintf("%s %s %s %s %s %s", order, preference, quote(f[2]), quote(f[3]), quote(f[4]), replacement), nil
}
