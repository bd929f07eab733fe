package lookup

import (
	"testing"

	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/lab"
)

func TestOnlyADelegationIsFollowedByDefault(t *testing.T) {
	server := lab.BIND(t, "example.com")
	server.Add(t, "*.example.com. 60 CNAME edge.example.net.",
		"_acme-challenge.a.example.com. 60 CNAME hop.example.com.", "hop.example.com. 60 CNAME end.example.net.",
		"_acme-challenge.loop.example.com. 60 CNAME _acme-challenge.loop.example.com.")
	resolver := Resolver{Servers: []string{server.Addr}}
	for _, c := range []struct {
		name          record.Name
		evenWildcards bool
		want          record.Name
	}{
		{"_acme-challenge.a.example.com", false, "end.example.net"},
		{"_acme-challenge.b.example.com", false, "_acme-challenge.b.example.com"},
		{"_acme-challenge.b.example.com", true, "edge.example.net"},
		{"_acme-challenge.loop.example.com", false, ""},
	} {
		if got, err := resolver.Follow(t.Context(), c.name, c.evenWildcards); got != c.want || (err != nil) != (c.want == "") {
			t.Errorf("%s leads to %q (%v), want %q", c.name, got, err, c.want)
		}
	}
}
