package source

import (
	"slices"
	"strings"
)

// nearestKey finds the key under Prefix that takes the fewest edits to reach.
func nearestKey(key string) string {
	best, least := "", 0
	for _, a := range catalogue {
		if a.Key == "" {
			continue
		}
		if a.ExternalDNS == key {
			return a.Key
		}
		if d := editDistance(key[:min(len(key), 64)], a.Key); best == "" || d < least {
			best, least = a.Key, d
		}
	}
	return best
}

// isTypoOf says whether two edits at most turn written into meant.
func isTypoOf(written, meant string) bool {
	return len(written) <= len(meant)+2 && editDistance(strings.ToLower(written), meant) <= 2
}

func editDistance(a, b string) int {
	row := make([]int, len(b)+1)
	for j := range row {
		row[j] = j
	}
	for i := range len(a) {
		diagonal := row[0]
		row[0]++
		for j := range len(b) {
			if a[i] != b[j] {
				diagonal++
			}
			diagonal, row[j+1] = row[j+1], min(diagonal, row[j]+1, row[j+1]+1)
		}
	}
	return row[len(b)]
}

// replacesMissingKey says whether a misspelt key is a typo for one that decides
// the records and that the object lacks. The default could then publish a private name or address.
func replacesMissingKey(typo annotation, nearest string, annotations []annotation) bool {
	written, _, perProvider := strings.Cut(strings.TrimPrefix(typo.name(), "cloudflare-"), ".")
	meant, _, _ := strings.Cut(nearest, ".")
	similar := strings.HasPrefix(written, meant) || editDistance(written[:min(len(written), 64)], meant) <= len(meant)/2
	given := !perProvider && slices.ContainsFunc(annotations, func(a annotation) bool {
		return a.setting == nearest && (a.family == own || typo.family != own)
	})
	return similar && !given && nearest != "ttl" && nearest != "comment"
}
