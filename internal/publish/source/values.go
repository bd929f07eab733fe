package source

import (
	"errors"
	"fmt"
	"math"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/signpost-dev/signpost/internal/base/flagtype"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// splitList splits on commas and white space. It drops the quotes and brackets
// that a chart leaves when it renders a list.
func splitList(s string) []string {
	return strings.FieldsFunc(s, func(r rune) bool { return strings.ContainsRune(`,"'[]`, r) || unicode.IsSpace(r) })
}

// parseEach parses every entry, so that a bad one skips only itself.
func parseEach[T any](entries []string, parse func(string) (T, error)) ([]T, error) {
	values := make([]T, 0, len(entries))
	var first error
	for _, entry := range entries {
		if value, err := parse(entry); err == nil {
			values = append(values, value)
		} else if first == nil {
			first = err
		}
	}
	if more := len(entries) - len(values) - 1; more > 0 {
		first = fmt.Errorf("%w (and %d more)", first, more)
	}
	return values, first
}

func parseNames(s string) ([]record.Name, error) {
	names, err := parseEach(splitList(s), record.ParseName)
	return sortedSet(names), err
}

func sortedSet[T ~string](values []T) []T {
	slices.Sort(values)
	return slices.Compact(values)
}

func parseText(s string) (string, error) { return s, nil }

func parseBool(s string) (bool, error) {
	switch strings.ToLower(s) {
	case "true", "t", "1", "yes", "on":
		return true, nil
	case "false", "f", "0", "no", "off":
		return false, nil
	}
	return false, fmt.Errorf(`%.80q is neither "true" nor "false"`, s)
}

// parseTTL reads seconds, or a duration that may begin with days.
func parseTTL(s string) (uint32, error) {
	seconds, err := strconv.ParseInt(s, 10, 64)
	if err != nil {
		var d time.Duration
		d, err = flagtype.Duration(strings.ReplaceAll(s, " ", ""))
		seconds = int64(d / time.Second)
	}
	if err != nil || seconds < 1 || seconds > math.MaxInt32 {
		return 0, fmt.Errorf(`%.80q is not a TTL: write seconds from 1 to %d, or a duration such as "5m"`, s, math.MaxInt32)
	}
	return uint32(seconds), nil
}

// parseSuffix reads the host part of an IPv6 address. The prefix length, 64
// unless given, is how many bits come from the detected address.
func parseSuffix(s string) (netip.Prefix, error) {
	text := s
	if !strings.Contains(s, "/") {
		text += "/64"
	}
	p, err := netip.ParsePrefix(text)
	switch {
	case err != nil || !p.Addr().Is6() || p.Addr().Is4In6():
		return netip.Prefix{}, fmt.Errorf(`%.80q is not the host part of an IPv6 address, such as "::80" or "::1:0:0:0:80/56"`, s)
	case !p.Masked().Addr().IsUnspecified():
		return netip.Prefix{}, fmt.Errorf("%q has bits set in its first %d, which come from the detected address", s, p.Bits())
	}
	return p, nil
}

// oneOf parses a word in any letter case.
func oneOf(words ...string) func(string) (string, error) {
	return func(s string) (string, error) {
		for _, word := range words {
			if strings.EqualFold(s, word) {
				return word, nil
			}
		}
		return "", fmt.Errorf("%.80q is not one of %s", s, strings.Join(words, ", "))
	}
}

func parseWeight(s string) (uint8, error) {
	n, err := strconv.ParseUint(s, 10, 8)
	if err != nil {
		return 0, errors.New("a weight is a number from 0 to 255")
	}
	return uint8(n), nil
}
