package dns01

import (
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/dns/lookup"
	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/standin/memory"
	"github.com/signpost-dev/signpost/test/standin/nameserver"
)

func TestThePauseFitsSignpostsOwnProvider(t *testing.T) {
	for _, c := range []struct {
		nameServer  string
		lag, wanted time.Duration
	}{
		{"ns.example.com.", 0, 0},
		{"ada.ns.cloudflare.com.", 10 * time.Second, 10 * time.Second},
		{"ns-1.awsdns-01.org.", 0, time.Minute},
	} {
		resolver := lookup.Resolver{Servers: []string{nameserver.Serve(t, func(q *dns.Msg) *dns.Msg {
			reply := new(dns.Msg).SetReply(q)
			reply.Answer = []dns.RR{&dns.NS{Hdr: dns.RR_Header{Name: "example.com.", Rrtype: dns.TypeNS, Class: dns.ClassINET}, Ns: c.nameServer}}
			return reply
		})}}
		caps := memory.LikeBIND()
		caps.Propagation = c.lag
		e := engine.New(engine.Config{})
		e.SetProvider(engine.ProviderSpec{Name: "default", Provider: &memory.Provider{Held: []*memory.Zone{memory.NewZone("example.com", caps)}}})
		go e.Run(t.Context())
		go e.Lead(t.Context())
		e.Synced()
		solver, err := New(&certmanager.DNS01{}, Scope{Resolver: resolver})
		lab.Must(t, err)
		presented, err := solver.Present(t.Context(), e, Record{Name: NameFor("example.com"), Value: "v", Domain: "example.com"})
		if err != nil || presented.pause != c.wanted {
			t.Errorf("%s: the pause is %s (%v), want %s", c.nameServer, presented.pause, err, c.wanted)
		}
	}
}
