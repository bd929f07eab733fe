package publicip

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/netip"
	"net/url"
	"strings"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/internal/dns/record"
)

// dnsQuery is a name that its server answers with the address of the asker.
// The query goes straight there: through a resolver, it would find the resolver.
type dnsQuery struct {
	server string
	name   record.Name
	// kind is 0 for A or AAAA, as the family demands.
	kind, class uint16
}

func newDNS(u *url.URL) (Source, error) {
	name, err := record.ParseName(strings.TrimPrefix(u.Path, "/"))
	if err != nil || u.Hostname() == "" {
		return Source{}, errors.New("write dns://SERVER/NAME, and add ?type=TXT or ?type=TXT&class=CH if the server needs it")
	}
	query := dnsQuery{server: hostPort(u, "53"), name: name}
	source := Source{Name: "dns://" + u.Host + "/" + string(name)}
	options, err := url.ParseQuery(strings.ToUpper(u.RawQuery))
	if err != nil {
		return Source{}, fmt.Errorf("the options do not parse: %w", err)
	}
	switch kind := options.Get("TYPE"); kind {
	case "":
	case "A":
		source.only = IPv4
	case "AAAA":
		source.only = IPv6
	case "TXT":
		query.kind = dns.TypeTXT
	default:
		return Source{}, fmt.Errorf("the type is %q, and must be A, AAAA or TXT", kind)
	}
	if query.class = dns.StringToClass[cmp.Or(options.Get("CLASS"), "IN")]; query.class == 0 {
		return Source{}, errors.New("the class must be IN or CH")
	}
	if server, err := netip.ParseAddr(u.Hostname()); err == nil && source.only == "" && !server.IsLoopback() {
		source.only = familyOf(server)
	}
	source.asker = query
	return source, nil
}

func (q dnsQuery) ask(ctx context.Context, family Family) (netip.Addr, error) {
	kind := cmp.Or(q.kind, map[Family]uint16{IPv4: dns.TypeA, IPv6: dns.TypeAAAA}[family])
	query := new(dns.Msg).SetQuestion(q.name.FQDN(), kind)
	query.Question[0].Qclass = q.class
	request, err := query.Pack()
	if err != nil {
		return netip.Addr{}, err
	}
	return exchange(ctx, family, q.server, request, func(packet []byte) (netip.Addr, error) {
		var reply dns.Msg
		if reply.Unpack(packet) != nil || reply.Id != query.Id || !reply.Response {
			return netip.Addr{}, errUnrelatedPacket
		}
		return addressInReply(&reply)
	})
}

func addressInReply(reply *dns.Msg) (netip.Addr, error) {
	if reply.Rcode != dns.RcodeSuccess {
		return netip.Addr{}, fmt.Errorf("answered %s", dns.RcodeToString[reply.Rcode])
	}
	for _, rr := range reply.Answer {
		var text string
		switch rr := rr.(type) {
		case *dns.A:
			text = rr.A.String()
		case *dns.AAAA:
			text = rr.AAAA.String()
		case *dns.TXT:
			text = strings.Join(rr.Txt, "")
		}
		if addr, err := netip.ParseAddr(text); err == nil {
			return addr, nil
		}
	}
	return netip.Addr{}, errors.New("the answer holds no address")
}
