package text

import "testing"

func TestShortenKeepsALinkWholeOrLeavesItOut(t *testing.T) {
	const message = "paused for a, b and c; see https://ca.test/unpause today"
	for limit, want := range map[int]string{
		len(message): message,
		54:           "paused for a, b and c; see https://ca.test/unpause …",
		40:           "paused for a,… https://ca.test/unpause",
		20:           "paused for a, b a…",
	} {
		if got := Shorten(message, limit); got != want || len(got) > limit {
			t.Errorf("within %d bytes it is %q, want %q", limit, got, want)
		}
	}
	if got := Shorten("see https://ca.test/unpause", 20); got != "see …" {
		t.Errorf("a link that does not fit gives %q", got)
	}
}
