package route53_test

import (
	"context"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/route53"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/standin/nameserver"
	standin "github.com/signpost-dev/signpost/test/standin/route53"
)

func TestAChangeIsAwaitedUntilTheFarServersHaveIt(t *testing.T) {
	t.Parallel()
	s, z := start(t, route53.Config{})
	write := func(name record.Name) {
		lab.Must(t, z.Apply(t.Context(), []record.Change{{New: new(record.NewSet(name, record.A, 60, "192.0.2.1"))}}))
	}
	s.SetLag(nameserver.Lag{Far: 1500 * time.Millisecond})
	write("soon.example.com")
	lab.Must(t, z.(provider.Propagator).AwaitPropagation(t.Context()))
	lab.Must(t, lab.Resolves(s.FarDNSAddr, "soon.example.com", dns.TypeA, "192.0.2.1"))

	s.SetLag(nameserver.Lag{Far: time.Hour})
	write("late.example.com")
	lab.Must(t, lab.Resolves(s.DNSAddr, "late.example.com", dns.TypeA, "192.0.2.1"))
	lab.Must(t, lab.Resolves(s.FarDNSAddr, "late.example.com", dns.TypeA))
}

func TestWithoutTheRightToAskAChangeIsGivenTime(t *testing.T) {
	t.Parallel()
	s := standin.Start(t, "example.com")
	zones, err := zonesOf(t, withKey(s, s.AddKey("ListHostedZones", "ChangeResourceRecordSets"), route53.Config{}))
	lab.Must(t, err)
	lab.Must(t, zones[0].Apply(t.Context(), []record.Change{{New: new(record.NewSet("example.com", record.A, 60, "192.0.2.1"))}}))
	ctx, cancel := context.WithTimeout(t.Context(), 1500*time.Millisecond)
	defer cancel()
	if err := zones[0].(provider.Propagator).AwaitPropagation(ctx); err == nil || len(s.Calls("GetChange")) > 1 {
		t.Fatalf("got %v after %d calls, want it to ask once and go on waiting", err, len(s.Calls("GetChange")))
	}
}
