// Package secret holds credentials in a type that prints as a placeholder.
package secret

import (
	"fmt"
	"io"
	"strings"
)

const placeholder = "[redacted]"

// Text is a credential. Formatting, logging or encoding it gives a placeholder.
type Text struct {
	// A pointer, because fmt prints unexported fields without asking their type.
	value *string
}

// New trims white space, which files and Secrets often end with.
func New(value string) Text {
	value = strings.TrimSpace(value)
	return Text{&value}
}

// Reveal is the credential itself, for the request that needs it.
func (t Text) Reveal() string {
	if t.value == nil {
		return ""
	}
	return *t.value
}

// Empty reports whether there is no credential.
func (t Text) Empty() bool { return t.Reveal() == "" }

// Scrub takes the credential out of text that a server sent back.
func (t Text) Scrub(text string) string {
	if t.Empty() {
		return text
	}
	return strings.ReplaceAll(text, t.Reveal(), placeholder)
}

// Format implements fmt.Formatter.
func (Text) Format(f fmt.State, _ rune) { _, _ = io.WriteString(f, placeholder) }

// MarshalText implements encoding.TextMarshaler, which JSON and slog use.
func (Text) MarshalText() ([]byte, error) { return []byte(placeholder), nil }
