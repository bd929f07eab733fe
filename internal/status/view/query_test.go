package view

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

func TestSearchWordsAreReadAsPeoplePasteThem(t *testing.T) {
	for search, want := range map[string]string{
		"HTTPS://user@Shop.Example.com:8443/cart?a=b#c": "shop.example.com", "shop.example.com/cart": "shop.example.com", "shop.example.com:443": "shop.example.com",
		"Shop.example.com.": "shop.example.com", "https://BÜCHER.example.com/": "bücher.example.com", "bu\u0308ch": "büch", "xn--bcher-k": "xn--bcher-k",
		"default/web": "default/web", "default/web.v2": "default/web.v2", "2001:db8::1": "2001:db8::1", "203.0.113.7": "203.0.113.7", "0/25.2.0.192.in-addr.arpa": "0/25.2.0.192.in-addr.arpa",
	} {
		if got := (Query{Search: search}).words(); !slices.Equal(got, []string{want}) {
			t.Errorf("%q gives %q, want %q", search, got, want)
		}
	}
}

func TestSortingTheFirstNamesGivesWhatSortingAllDoes(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for range 200 {
		var names []engine.NameState
		for _, i := range random.Perm(random.IntN(400)) {
			names = append(names, engine.NameState{Name: record.Name(fmt.Sprint("n", i)), State: claim.State(random.IntN(4))})
		}
		n := 1 + random.IntN(120)
		want := subslice(slices.SortedFunc(slices.Values(names), engine.NameState.Compare), 0, n)
		if got := subslice(sortFirst(names, n), 0, n); !slices.Equal(got, want) {
			t.Fatalf("the first %d of %d: got %v, want %v", n, len(names), got, want)
		}
	}
}
