package rfc2136

import (
	"context"
	"errors"
	"time"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/wire"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// Edit implements provider.Editor.
func (z *zone) Edit(ctx context.Context, edits []provider.Edit) error {
	z.mu.Lock()
	defer z.mu.Unlock()
	msg := updateMessage(z.name)
	for _, e := range edits {
		h := dns.RR_Header{Name: e.Name.FQDN(), Class: dns.ClassNONE}
		if !e.Remove {
			// Without this the server would skip the value and report success.
			msg.Answer = append(msg.Answer, withoutData(h.Name, dns.TypeCNAME, dns.ClassNONE))
			ttl, err := z.ttlFor(ctx, e)
			if err != nil {
				return err
			}
			h.Class, h.Ttl = dns.ClassINET, ttl
		}
		rr, err := wire.RR(h, record.TXT, e.Value)
		if err != nil {
			return provider.Refused("%w", err)
		}
		msg.Ns = append(msg.Ns, rr)
	}
	// An edit that finds nothing to do leaves the serial alone, so counting
	// it could hide a stranger's update. Look before and after instead.
	z.followSerial(ctx, 0)
	if err := z.send(ctx, msg); err != nil {
		if errors.Is(err, provider.ErrStale) {
			return provider.Refused("the name is a CNAME, so it cannot hold a TXT record")
		}
		return err
	}
	z.followSerial(ctx, 1)
	return nil
}

// ttlFor is the TTL of the set that a value joins, since a server gives the whole set that of its newest value.
func (z *zone) ttlFor(ctx context.Context, e provider.Edit) (uint32, error) {
	reply, err := z.connection.ask(ctx, &dns.Msg{Question: []dns.Question{{Name: e.Name.FQDN(), Qtype: dns.TypeTXT, Qclass: dns.ClassINET}}})
	if err != nil || len(reply.Answer) == 0 || reply.Answer[0].Header().Rrtype != dns.TypeTXT {
		return e.TTL, err
	}
	return reply.Answer[0].Header().Ttl, nil
}

// followSerial accepts a serial that has moved by no more than our own steps.
func (z *zone) followSerial(ctx context.Context, steps uint32) {
	if z.readAt.IsZero() {
		return
	}
	serial, err := z.askSerial(ctx)
	if err != nil || serial-z.serial > steps {
		z.readAt = time.Time{}
	}
	z.serial = serial
}
