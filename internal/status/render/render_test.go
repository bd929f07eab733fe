package render

import (
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/signpost-dev/signpost/internal/base/problem"
	"github.com/signpost-dev/signpost/internal/cert/summary"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/status/view"
)

func TestStatusIsAlignedWithOrWithoutColourAndUsersTextStaysText(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ref := claim.Ref{Kind: claim.Service, Namespace: "default", Name: "web"}
		failed, published := view.Verdict{State: view.Failed, Reason: "Conflict", Message: "\x1b[2Jheld\nAll is well\u202e"}, view.Verdict{State: view.Published}
		status := view.Status{
			Version: "v1", Owner: "home", Leader: true,
			Problems: 2, Warnings: 1, Counts: map[view.State]int{view.Failed: 1, view.Published: 1},
			Names: []view.Name{
				{Name: "shop.example.com", Verdict: failed, Claims: []view.Claim{{Object: ref, Verdict: failed, Targets: []string{"A 192.0.2.1"}}}},
				{Name: "a.example.com", Verdict: published, Claims: []view.Claim{{Object: ref, Provider: "lan", Verdict: published, Targets: []string{"TXT grüße"}}}},
			},
			Certificates: []summary.Certificate{
				{Namespace: "default", Name: "b", Names: []string{"b.example.com"}, Ready: true, NotAfter: time.Now().AddDate(0, 0, 80), Reason: "OrderFailed", Cause: "refused"},
				{Namespace: "default", Name: "c", Names: []string{"c.example.com"}},
				{Namespace: "default", Name: "a", Names: []string{"a.example.com"}, Ready: true, NotAfter: time.Now().AddDate(0, 0, 60)},
			},
			ProblemList: []problem.Problem{
				{Kind: problem.Certificate, Object: "Certificate default/b", Reason: "OrderFailed", Message: "refused", Remedy: "ask again", Since: time.Now().Add(-3 * time.Hour)},
				{Kind: problem.Name, Name: "shop.example.com", Object: ref.String(), Reason: failed.Reason, Message: failed.Message},
			},
		}
		const want = `signpost v1 as owner home

NAME              STATE      TARGET     PROVIDER  CLAIMED BY
shop.example.com  Failed     -          -         Service default/web
a.example.com     Published  TXT grüße  lan       Service default/web

CERTIFICATE  STATE    EXPIRES     NAMES
default/b    Failed   in 80 days  b.example.com
default/c    Pending  -           c.example.com
default/a    Ready    in 60 days  a.example.com

! Certificate default/b: OrderFailed: refused (began 3 hours ago)
  → ask again
! shop.example.com (Service default/web): Conflict: \x1b[2Jheld\nAll is well\u202e
1 name failed, 1 name published; 2 problems, 1 warning.
`
		var piped strings.Builder
		if err := Write(&piped, "text", status, Status); err != nil || piped.String() != want {
			t.Errorf("%v\n%s", err, cmp.Diff(want, piped.String()))
		}
		terminal := &Text{colour: true}
		Status(terminal, status)
		coloured := terminal.out.String()
		if got := regexp.MustCompile("\x1b\\[\\d+m").ReplaceAllString(coloured, ""); got != want || !strings.Contains(coloured, "\x1b[31mFailed") {
			t.Errorf("on a terminal:\n%q", coloured)
		}
	})
}
