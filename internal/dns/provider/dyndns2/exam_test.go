package dyndns2_test

import (
	"testing"

	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/dyndns2"
	"github.com/signpost-dev/signpost/internal/dns/provider/exam"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/lab"
	standin "github.com/signpost-dev/signpost/test/standin/dyndns2"
)

func TestExam(t *testing.T) {
	const host = "home.example.com"
	s := standin.Start(t, host)
	p, err := dyndns2.New(dyndns2.Config{URL: s.URL, Username: s.Username, Password: secret.New(s.Password), Hostnames: []record.Name{host}})
	lab.Must(t, err)
	exam.Run(t, exam.Subject{Zone: host, New: func(*testing.T) provider.Provider { return p }})
	// The exam reads the provider's memory, so ask the service too.
	if got := s.Address(host); got != "192.0.2.2,2001:db8::2" || len(s.Requests()) != 2 {
		t.Fatalf("the service holds %q after %v", got, s.Requests())
	}
}
