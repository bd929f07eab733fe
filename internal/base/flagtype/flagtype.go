// Package flagtype parses values as people type them, and makes flags that hold them.
package flagtype

import (
	"fmt"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/spf13/pflag"
)

// Split reads a list as people write it, with commas or white space.
func Split(text string) []string {
	return strings.FieldsFunc(text, func(r rune) bool { return r == ',' || unicode.IsSpace(r) })
}

// Duration reads a Go duration that may start with days, as in "30d" or "1d12h".
func Duration(text string) (time.Duration, error) {
	const day, maxDays = 24 * time.Hour, 100_000
	bad := fmt.Errorf("%.40q is not a duration such as 720h or 30d", text)
	var total time.Duration
	rest := strings.ToLower(strings.TrimSpace(text))
	if number, after, found := strings.Cut(rest, "d"); found {
		days, err := strconv.ParseFloat(number, 64)
		if inRange := days >= 0 && days <= maxDays; err != nil || !inRange {
			return 0, bad
		}
		if total, rest = time.Duration(days*float64(day)), after; rest == "" {
			return total, nil
		}
	}
	d, err := time.ParseDuration(rest)
	if err != nil || d < 0 || total+d < 0 {
		return 0, bad
	}
	return total + d, nil
}

// Text is the parser that accepts any text as it is.
func Text(s string) (string, error) { return s, nil }

// OneOf makes a parser that accepts only these words, in any letter case.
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

// value implements pflag.Value with functions.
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

// AtLeast is a flag for a number or a duration with a lower bound; kind names its type in the help.
func AtLeast[T ~int | ~int64](to *T, least T, kind string, parse func(string) (T, error)) pflag.Value {
	return value{kind, func() string { return fmt.Sprint(*to) }, func(text string) (err error) {
		if *to, err = parse(strings.TrimSpace(text)); err == nil && *to < least {
			err = fmt.Errorf("the least is %v", least)
		}
		return err
	}}
}

// List is a repeatable flag whose values may also be joined by commas or white space.
func List[T any](to *[]T, parse func(string) (T, error)) pflag.Value {
	get := func() string {
		words := make([]string, len(*to))
		for i, v := range *to {
			words[i] = fmt.Sprint(v)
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

// Negated is a boolean flag that stores its opposite: --dns=false sets *off to true.
func Negated(off *bool) pflag.Value {
	return value{"bool", func() string { return strconv.FormatBool(!*off) }, func(text string) error {
		on, err := strconv.ParseBool(text)
		*off = !on
		return err
	}}
}
