package lab

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"
)

// Query asks server one question, over TCP if the answer is too long for UDP.
func Query(server, name string, qtype uint16) (*dns.Msg, error) {
	question := new(dns.Msg).SetQuestion(dns.Fqdn(name), qtype)
	reply, _, err := (&dns.Client{Timeout: 5 * time.Second}).Exchange(question, server)
	if err == nil && reply.Truncated {
		reply, _, err = (&dns.Client{Net: "tcp", Timeout: 5 * time.Second}).Exchange(question, server)
	}
	return reply, err
}

// Lookup returns the sorted values of that type in the answer, as `dig +short` prints them.
// NXDOMAIN gives no values; any other failure is an error.
func Lookup(server, name string, qtype uint16) ([]string, error) {
	reply, err := Query(server, name, qtype)
	if err != nil {
		return nil, err
	}
	if reply.Rcode != dns.RcodeSuccess && reply.Rcode != dns.RcodeNameError {
		return nil, fmt.Errorf("%s %s: %s", name, dns.Type(qtype), dns.RcodeToString[reply.Rcode])
	}
	var values []string
	for _, rr := range reply.Answer {
		if rr.Header().Rrtype == qtype {
			values = append(values, strings.TrimPrefix(rr.String(), rr.Header().String()))
		}
	}
	slices.Sort(values)
	return values, nil
}

// Resolves returns nil if the name has exactly these values, in any order; with none, if it has no such record.
func Resolves(server, name string, qtype uint16, want ...string) error {
	got, err := Lookup(server, name, qtype)
	if err == nil && !slices.Equal(got, slices.Sorted(slices.Values(want))) {
		return fmt.Errorf("%s %s is %q, want %q", name, dns.Type(qtype), got, want)
	}
	return err
}

// AwaitDNS waits until Resolves holds.
func AwaitDNS(t T, server, name string, qtype uint16, want ...string) {
	t.Helper()
	Eventually(t, func() error { return Resolves(server, name, qtype, want...) })
}
