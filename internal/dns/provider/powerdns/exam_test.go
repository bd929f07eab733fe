package powerdns_test

import (
	"testing"

	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/exam"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/lab"
)

func TestExam(t *testing.T) {
	s := lab.PowerDNS(t, "example.com")
	exam.Run(t, exam.Subject{
		Zone: "example.com", DNS: s.Addr,
		New: func(t *testing.T) provider.Provider { return open(t, s.URL, s.APIKey) },
		// The server takes no underscore in the name of a mail host.
		Refused: exam.Refusal{Label: "mail", Type: record.MX, Value: "10 under_score.example.net"},
	})
}
