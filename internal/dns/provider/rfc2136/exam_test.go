package rfc2136_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/exam"
	"github.com/signpost-dev/signpost/internal/dns/provider/rfc2136"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/lab"
)

func TestExam(t *testing.T) {
	onBoth(t, func(t *testing.T, s *lab.NameServer) {
		// BIND checks host names. Knot takes nothing below a DNAME.
		refused := exam.Refusal{Label: "not_a_host", Type: record.A, Value: "192.0.2.1"}
		if strings.HasSuffix(t.Name(), "Knot") {
			refused = exam.Refusal{Label: "below.moved", Type: record.A, Value: "192.0.2.1"}
			s.Add(t, fmt.Sprintf("moved.%s 300 DNAME example.net.", apex))
		}
		exam.Run(t, exam.Subject{Zone: apex, DNS: s.Addr, Many: 600, Refused: refused, New: func(t *testing.T) provider.Provider {
			p, err := rfc2136.New(config(s, s.Key))
			lab.Must(t, err)
			return p
		}})
	})
}
