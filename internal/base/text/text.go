// Package text turns the bytes of a file into text, and shortens messages.
package text

import (
	"bytes"
	"fmt"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode reads UTF-8, or UTF-16 with a byte order mark, and returns UTF-8 without the mark.
func Decode(content []byte) ([]byte, error) {
	decoded, _, err := transform.Bytes(transform.Chain(unicode.BOMOverride(transform.Nop), encoding.UTF8Validator), content)
	if err != nil {
		return nil, fmt.Errorf("line %d is not UTF-8 text; save the file as UTF-8", bytes.Count(decoded, []byte("\n"))+1)
	}
	return decoded, nil
}
