package cloudflare_test

import (
	"testing"

	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/exam"
	"github.com/signpost-dev/signpost/internal/dns/record"
	standin "github.com/signpost-dev/signpost/test/standin/cloudflare"
)

var proxiedPrivate = exam.Refusal{Label: "private", Type: record.A, Value: "10.0.0.1", Options: record.Options{Proxied: record.Some(true)}}

func TestExam(t *testing.T) {
	t.Parallel()
	// Roomy has the Free plan's batches of 200, and room for more names than that.
	for plan, many := range map[standin.Plan]int{standin.Roomy: 250, standin.Pro: 120} {
		t.Run(string(plan), func(t *testing.T) {
			t.Parallel()
			s := standin.Start(t, apex)
			s.SetPlan(apex, plan)
			s.SetFaults(standin.Faults{PageSize: 100})
			exam.Run(t, exam.Subject{
				Zone: apex, DNS: s.DNS, Many: many, Refused: proxiedPrivate,
				New: func(t *testing.T) provider.Provider { return connect(t, config(s)) },
			})
		})
	}
}
