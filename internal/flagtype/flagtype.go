// Package flagtype makes flags that hold parsed values.
package flagtype

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"

	"github.com/spf13/pflag"
)

// Split reads a list as people write it, with commas or white space.
func Split(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

// Text parses any text.
func Text(s string) (string, error) { return s, nil }

// OneOf parses one of some words, in any letter case.
func OneOf[T ~string](words ...T) func(string) (T, error) {
	return func(s string) (T, error) {
		for _, word := range words {
			if strings.EqualFold(s, string(word)) {
				return word, nil
			}
		}
		return "", fmt.Errorf("%q is not one of %q", s, words)
	}
}

// value is a flag given by its functions.
type value struct {
	kind string
	get  func() string
	set  func(string) error
}

func (v value) Type() string          { return v.kind }
func (v value) String() string        { return v.get() }
func (v value) Set(text string) error { return v.set(text) }

// One is a flag for one value.
func One[T ~string](to *T, parse func(string) (T, error)) pflag.Value {
	return value{"string", func() string { return string(*to) }, func(text string) (err error) {
		*to, err = parse(strings.TrimSpace(text))
		return err
	}}
}

// List is a repeatable flag whose values may also be joined by commas or white space.
func List[T ~string](to *[]T, parse func(string) (T, error)) pflag.Value {
	get := func() string {
		words := make([]string, len(*to))
		for i, v := range *to {
			words[i] = string(v)
		}
		return strings.Join(words, ",")
	}
	return value{"strings", get, func(text string) error {
		for _, word := range Split(text) {
			v, err := parse(word)
			if err != nil {
				return err
			}
			*to = append(*to, v)
		}
		return nil
	}}
}

// Negated is a flag that is true unless *off is.
func Negated(off *bool) pflag.Value {
	return value{"bool", func() string { return strconv.FormatBool(!*off) }, func(text string) error {
		on, err := strconv.ParseBool(text)
		*off = !on
		return err
	}}
}
