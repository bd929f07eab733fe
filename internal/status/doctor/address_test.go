package doctor

import (
	"net/netip"
	"testing"

	"github.com/signpost-dev/signpost/internal/publish/publicip"
	"github.com/signpost-dev/signpost/internal/status/view"
)

func TestOnlyARouterWithThePublicAddressRulesOutAnotherNAT(t *testing.T) {
	seen := netip.MustParseAddr("203.0.113.7")
	for router, want := range map[publicip.Answer]view.Result{
		{Address: seen}:                                              view.Skipped,
		{Address: seen, Inside: true}:                                view.OK,
		{Address: seen.Next(), Inside: true}:                         view.Warning,
		{Error: "192.168.0.2 is not a public address", Inside: true}: view.Warning,
	} {
		if got := natCheck(publicip.State{Address: seen, Answers: []publicip.Answer{{Address: seen}, router}}, view.Failure); got.Result != want {
			t.Errorf("%+v: got %+v, want %s", router, got, want)
		}
	}
}
