package route53_test

import (
	"testing"

	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/exam"
	"github.com/signpost-dev/signpost/internal/dns/provider/route53"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/lab"
	standin "github.com/signpost-dev/signpost/test/standin/route53"
)

func TestExam(t *testing.T) {
	t.Parallel()
	s := standin.Start(t, "example.com")
	exam.Run(t, exam.Subject{
		Zone: "example.com", DNS: s.DNSAddr, Many: 160,
		New: func(t *testing.T) provider.Provider {
			p, err := route53.New(withKey(s, s.Key, route53.Config{}))
			lab.Must(t, err)
			return p
		},
		// The alias points at a name that the zone does not hold.
		Refused: exam.Refusal{
			Label: "dangling", Type: record.CNAME, Value: "missing.example.com",
			Options: record.Options{Extra: &record.Extra{Alias: record.Alias{On: record.Some(true)}}},
		},
	})
}
