package rfc2136

import (
	"context"
	"errors"
	"math"
	"sync"
	"time"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

const (
	// batchBytes nearly fills a message, because each update costs the server a write to disk.
	batchBytes = 60_000
	// trustSerialFor bounds how long an edit that left the serial alone goes unseen.
	trustSerialFor = time.Hour
)

// zone is one zone, with what its last transfer and our updates since then tell of it.
type zone struct {
	name       record.Name
	minTTL     record.Opt[uint32]
	connection *connection

	mu sync.Mutex // guards the rest, for a whole call
	// types has the types at each name that is in use; prerequisites derive from it.
	types map[record.Name]typeSet
	// serial is the zone's serial if nobody else has written since readAt.
	serial uint32
	// readAt is zero when the zone must be read again whatever its serial.
	readAt time.Time
	// transfers counts the transfers, and failedAt has their count when a change first failed its prerequisites.
	transfers int
	failedAt  map[string]int
}

// Caps is what a zone can hold unless Config.MinTTL is set.
func Caps() provider.Caps {
	return provider.Caps{Types: record.Types(), DefaultTTL: 60, MaxTTL: math.MaxInt32, Atomic: true, Conditional: true}
}

// Info implements provider.Zone.
func (z *zone) Info() provider.Info {
	caps := Caps()
	caps.DefaultTTL, caps.MinTTL = z.minTTL.Or(caps.DefaultTTL), z.minTTL.Or(0)
	caps.BatchLimit, caps.Cost = batchBytes, z.cost
	info := provider.Info{Name: z.name, Caps: caps}
	if z.connection.tls == nil {
		info.Server = z.connection.addresses[0]
	}
	return info
}

// Changed implements provider.Prober. Each of our updates adds one to the
// serial, so any other number is someone else's doing. A server that numbers
// by the clock costs one transfer after a write, and hides nothing.
func (z *zone) Changed(ctx context.Context) (bool, error) {
	z.mu.Lock()
	defer z.mu.Unlock()
	serial, err := z.askSerial(ctx)
	if err != nil {
		return false, err
	}
	if serial != z.serial || time.Since(z.readAt) > trustSerialFor {
		z.readAt = time.Time{}
	}
	return z.readAt.IsZero(), nil
}

func (z *zone) askSerial(ctx context.Context) (uint32, error) {
	reply, err := z.connection.ask(ctx, soaQuery(z.name))
	if err != nil {
		return 0, err
	}
	for _, rr := range reply.Answer {
		if soa, ok := rr.(*dns.SOA); ok && reply.Rcode == dns.RcodeSuccess && record.StoredName(soa.Hdr.Name) == z.name {
			return soa.Serial, nil
		}
	}
	return 0, z.connection.refusal(reply, "to give the SOA of "+string(z.name), "to query it")
}

// Apply implements provider.Zone.
func (z *zone) Apply(ctx context.Context, changes []record.Change) error {
	if len(changes) == 0 {
		return nil
	}
	z.mu.Lock()
	defer z.mu.Unlock()
	u := newUpdate(z.name, z.types, len(changes))
	for _, c := range changes {
		if err := u.add(c); err != nil {
			return err
		}
	}
	if err := z.send(ctx, u.msg); errors.Is(err, provider.ErrStale) {
		return z.staleOrHidden(ctx, changes)
	} else if err != nil {
		return err
	}
	if len(z.failedAt) > 0 {
		for _, c := range changes {
			delete(z.failedAt, c.String())
		}
	}
	if len(u.msg.Ns) > 0 {
		z.serial++
	}
	if z.types == nil {
		z.types = map[record.Name]typeSet{}
	}
	for name, at := range u.touched {
		if z.types[name] = at.types; at.types == 0 {
			delete(z.types, name)
		}
	}
	return nil
}

// staleOrHidden explains failed prerequisites. If the same changes failed before the
// last transfer, and the serial has not moved since, another transfer will not help.
func (z *zone) staleOrHidden(ctx context.Context, changes []record.Change) error {
	const maxRemembered = 10_000
	if z.failedAt == nil || len(z.failedAt) > maxRemembered {
		z.failedAt = map[string]int{}
	}
	repeated := true
	for _, c := range changes {
		at, known := z.failedAt[c.String()]
		if !known {
			z.failedAt[c.String()] = z.transfers
		}
		repeated = repeated && known && at < z.transfers
	}
	if !repeated {
		return provider.ErrStale
	}
	if serial, err := z.askSerial(ctx); err != nil || serial != z.serial {
		return provider.ErrStale
	}
	return provider.Refused("%s has a record at this name that its zone transfers leave out, such as a disabled one; delete or enable it there", z.connection)
}

// send makes one update and classifies the outcome.
func (z *zone) send(ctx context.Context, msg *dns.Msg) error {
	reply, err := z.connection.ask(ctx, msg)
	if err != nil {
		if !provider.IsRefused(err) {
			z.readAt = time.Time{}
		}
		return err
	}
	switch reply.Rcode {
	case dns.RcodeSuccess:
		return nil
	case dns.RcodeNXRrset, dns.RcodeYXRrset, dns.RcodeYXDomain, dns.RcodeNameError:
		z.readAt = time.Time{}
		return provider.ErrStale
	}
	// The same codes stand for one bad record and for a client without rights.
	// An empty update tells them apart, which spares splitting a hopeless batch.
	empty, err := z.connection.ask(ctx, updateMessage(z.name))
	if err != nil {
		return err
	}
	if empty.Rcode != dns.RcodeSuccess {
		return z.connection.refusal(empty, "updates of "+string(z.name), "to update it")
	}
	return provider.Refused("%s answered %s: %s", z.connection, dns.RcodeToString[reply.Rcode], likelyCause(reply.Rcode))
}
