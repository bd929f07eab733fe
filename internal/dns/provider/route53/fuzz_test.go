package route53

import (
	"testing"

	"github.com/signpost-dev/signpost/internal/dns/record"
)

func FuzzTextSurvivesOctalEscapes(f *testing.F) {
	for _, seed := range []string{"plain", `a "quote" and \101`, "grün\x00\xff", `\`, `\\052`} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, text string) {
		spelled := spell(record.TXT, record.Value(text))
		if got := record.StoredValue(record.TXT, toDecimal(spelled)); string(got) != text {
			t.Fatalf("%q went out as %s and came back as %q", text, spelled, got)
		}
	})
}
