package webhook

import (
	"slices"
	"testing"

	"github.com/signpost-dev/signpost/internal/dns/record"
)

func FuzzZonesOfAFilterNeverNest(f *testing.F) {
	f.Add([]byte(`{"include":["example.com",".a.example.com","Bücher.example"],"exclude":["b.example.com"]}`))
	f.Add([]byte(`{"regexInclude":"\\.example\\.com$","regexExclude":"^a"}`))
	f.Fuzz(func(t *testing.T, body []byte) {
		allowed, err := parseFilter(body)
		if err != nil {
			return
		}
		zones := allowed.zones(nil)
		for _, zone := range zones {
			if slices.ContainsFunc(zones, zone.Below) {
				t.Fatalf("%q lies in another of %q", zone, zones)
			}
		}
		if name := record.Name("www.example.com"); allowed.allows(name) && !slices.ContainsFunc(zones, name.In) {
			t.Fatalf("%s is allowed, and in none of %q", name, zones)
		}
	})
}
