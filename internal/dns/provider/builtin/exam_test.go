package builtin_test

import (
	"testing"

	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/builtin"
	"github.com/signpost-dev/signpost/internal/dns/provider/exam"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/lab"
)

func TestExam(t *testing.T) {
	address := lab.FreeAddr(t)
	p, err := builtin.New(builtin.Config{Address: address, Zones: []record.Name{"example.com"}})
	lab.Must(t, err)
	t.Cleanup(func() { _ = p.Close() })
	exam.Run(t, exam.Subject{Zone: "example.com", DNS: address, New: func(*testing.T) provider.Provider { return p }})
}
