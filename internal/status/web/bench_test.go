package web

import (
	"context"
	"fmt"
	"net/http"
	"runtime"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/signpost-dev/signpost/internal/base/problem"
	"github.com/signpost-dev/signpost/internal/cert/summary"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/internal/publish/publicip"
	"github.com/signpost-dev/signpost/internal/status/view"
	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/standin/memory"
)

type withoutDoctor struct{ view.Live }

func (withoutDoctor) Doctor(context.Context) view.Diagnosis { return view.Diagnosis{} }

func none[T any]() []T { return nil }

// BenchmarkStatusPage serves the page of a leading engine that has published 100,000 names of as many objects.
func BenchmarkStatusPage(b *testing.B) {
	var cfg engine.Config
	cfg.Identity = mark.NewIdentity("home", "cluster")
	e, z := engine.New(cfg), memory.NewZone("example.com", memory.LikeBIND())
	z.Info.BatchLimit = 500
	go e.Run(b.Context())
	go e.Lead(b.Context())
	e.SetProvider(engine.ProviderSpec{Name: "default", Provider: &memory.Provider{Held: []*memory.Zone{z}}})
	for i := range 100_000 {
		name := fmt.Sprint("app-", i)
		target := claim.Target{Kind: claim.Fixed, Data: []record.Datum{{Type: record.A, Value: "192.0.2.1"}}}
		e.Put(&claim.Object{Ref: claim.Ref{Kind: claim.Service, Namespace: "default", Name: name}, Complete: true,
			Claims: []claim.Claim{{Name: record.Name(name + ".example.com"), Target: target}}}, true)
	}
	e.Synced()
	lab.Must(b, e.Settle(b.Context()))
	h := handler(withoutDoctor{view.Live{
		Engine: e, Owner: func() string { return "home" }, Leading: func() bool { return true }, FirstSeen: &view.FirstSeen{},
		Addresses: none[publicip.State], Certificates: none[summary.Certificate], Issuers: none[summary.Issuer], Unread: none[error], Recorded: none[problem.Problem],
	}})
	cpu := func() time.Duration {
		var usage syscall.Rusage
		lab.Must(b, syscall.Getrusage(syscall.RUSAGE_SELF, &usage))
		return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
	}
	for _, c := range []struct{ name, path, shows string }{
		{"overview", "/", "100000 Published"}, {"search", "/?search=app-9999", "11 Published"},
		{"search-matching-all", "/?search=service+192.0.2", "100000 Published"}, {"last-page", "/?page=1000", "app-99999."},
	} {
		b.Run(c.name, func(b *testing.B) {
			runtime.GC()
			before := cpu()
			for b.Loop() {
				if page := serve(h, local(http.MethodGet, c.path)).Body.String(); !strings.Contains(page, c.shows) {
					b.Fatalf("%.3000s", page)
				}
			}
			b.ReportMetric((cpu()-before).Seconds()*1000/float64(b.N), "cpu-ms/op")
		})
	}
}
