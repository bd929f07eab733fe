package webhook_test

import (
	"testing"

	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/exam"
	"github.com/signpost-dev/signpost/internal/dns/provider/webhook"
	"github.com/signpost-dev/signpost/internal/dns/record"
	standin "github.com/signpost-dev/signpost/test/standin/webhook"
)

func TestExam(t *testing.T) {
	refuses := func(e standin.Endpoint) bool { return e.Name == "refused.example.com" }
	for name, c := range map[string]struct {
		habits standin.Habits
		noTXT  bool
	}{
		"stops halfway through a batch":  {habits: standin.Habits{Refuses: refuses}},
		"lists singly, drops in silence": {habits: standin.Habits{Ignores: refuses, Singly: true}},
		"demands quoted text":            {habits: standin.Habits{Refuses: func(e standin.Endpoint) bool { return refuses(e) || unquoted(e) }}},
		"holds no TXT and no TTL":        {habits: standin.Habits{Refuses: standin.IsTXT, NoTTL: true}, noTXT: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c.habits.Include = []string{"example.com"}
			s := standin.Start(t, c.habits)
			exam.Run(t, exam.Subject{
				Zone: "example.com",
				New: func(t *testing.T) provider.Provider {
					return open(t, webhook.Config{URL: s.URL, NoTXT: c.noTXT, ExtraTypes: record.Types()})
				},
				Refused: exam.Refusal{Label: "refused", Type: record.A, Value: "192.0.2.1"},
			})
		})
	}
}
