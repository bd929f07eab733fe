package builtin

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/internal/dns/record"
)

const (
	// fallbackTimeout is how long one resolver may take.
	fallbackTimeout = 2 * time.Second
	// maxFallbackTTL bounds how long an answer is kept, here and by clients, and so how long it can hide a new claim.
	maxFallbackTTL = 60
	// failureTTL keeps a resolver that is down from being asked for every query.
	failureTTL = 2 * time.Second
	// maxCachedBytes bounds one zone's cache. Each answer counts with entryOverhead more than its size on the wire.
	maxCachedBytes, entryOverhead = 4 << 20, 512

	// A resolver that sends the zone's queries back to a signpost returns loopText for a name that starts with loopLabel.
	loopLabel, loopText = "_signpost-loop-", "signpost"
	loopCheckEvery      = time.Minute
)

var errLoop = errors.New("it sends the zone's queries back to signpost")

// parseResolvers reads ADDRESS or ADDRESS:PORT. A host name would have to be looked up, perhaps at this server.
func parseResolvers(texts []string) (resolvers []netip.AddrPort, err error) {
	for _, text := range texts {
		server, err := record.ParseServer(text, "53")
		address, notAddress := netip.ParseAddrPort(server)
		if err != nil || notAddress != nil {
			return nil, fmt.Errorf("the fallback resolver %q is not of the form ADDRESS or ADDRESS:PORT", text)
		}
		resolvers = append(resolvers, address)
	}
	return resolvers, nil
}

// fallback asks resolvers for what nobody claims in one zone.
type fallback struct {
	zone      record.Name
	resolvers []*resolver

	mu sync.Mutex // guards cache and cachedBytes
	// cache also has the lookups under way, so that a question is asked once however many clients wait for it.
	cache       map[question]*lookup
	cachedBytes int
}

type question struct {
	name  record.Name
	qtype uint16
}

// lookup is a resolver's answer. Its fields are set before done is closed.
type lookup struct {
	done    chan struct{}
	rcode   int
	records []dns.RR
	err     error
	expires time.Time
	// size is zero while the lookup is under way.
	size int
}

// newFallback returns nil without resolvers.
func newFallback(zone record.Name, addresses []netip.AddrPort, log *slog.Logger) *fallback {
	if len(addresses) == 0 {
		return nil
	}
	f := &fallback{zone: zone, cache: map[question]*lookup{}}
	for _, address := range addresses {
		f.resolvers = append(f.resolvers, &resolver{address: address.String(), log: log})
	}
	return f
}

// lookUp returns an answer from the cache, or else from the first resolver that has one.
func (f *fallback) lookUp(q question) *lookup {
	f.mu.Lock()
	l := f.cache[q]
	if l != nil && (l.size == 0 || time.Now().Before(l.expires)) {
		f.mu.Unlock()
		<-l.done
		return l
	}
	f.forget(q)
	l = &lookup{done: make(chan struct{})}
	f.cache[q] = l
	f.mu.Unlock()

	defer close(l.done)
	size := entryOverhead
	if reply, err := f.ask(q); err != nil {
		l.err, l.expires = err, time.Now().Add(failureTTL)
	} else {
		l.rcode, l.records, l.expires = reply.Rcode, reply.Answer, time.Now().Add(lifetime(reply))
		size += reply.Len()
	}
	f.mu.Lock()
	defer f.mu.Unlock()
	// Evict in the map's random order, so that a flood of queries cannot choose which answers go.
	for other, o := range f.cache {
		if f.cachedBytes+size <= maxCachedBytes {
			break
		} else if o.size > 0 {
			f.forget(other)
		}
	}
	l.size, f.cachedBytes = size, f.cachedBytes+size
	return l
}

func (f *fallback) forget(q question) {
	if l := f.cache[q]; l != nil {
		f.cachedBytes -= l.size
		delete(f.cache, q)
	}
}

func lifetime(reply *dns.Msg) time.Duration {
	ttl := uint32(maxFallbackTTL)
	if len(reply.Answer) == 0 || reply.Rcode == dns.RcodeNameError {
		ttl = negativeTTL
	}
	for _, rr := range reply.Answer {
		ttl = min(ttl, rr.Header().Ttl)
	}
	return time.Duration(ttl) * time.Second
}

func (f *fallback) ask(q question) (reply *dns.Msg, err error) {
	for _, r := range f.resolvers {
		if err = r.checkForLoop(f.zone); err == nil {
			reply, err = r.exchange(q)
		}
		if err == nil {
			return reply, nil
		}
		err = fmt.Errorf("fallback resolver %s: %w", r.address, err)
	}
	return nil, err
}

// resolver is one fallback resolver, for one zone.
type resolver struct {
	address string
	log     *slog.Logger

	mu sync.Mutex // held during a check
	// unusable is the outcome of the last check, which counts until nextCheck.
	unusable  error
	nextCheck time.Time
}

// checkForLoop fails if the resolver asks this server, or another replica, for the zone.
func (r *resolver) checkForLoop(zone record.Name) error {
	r.mu.Lock()
	defer r.mu.Unlock()
	if time.Now().Before(r.nextCheck) {
		return r.unusable
	}
	reply, err := r.exchange(question{zone.Child(loopLabel + strings.ToLower(rand.Text())), dns.TypeTXT})
	if r.nextCheck = time.Now().Add(loopCheckEvery); err != nil {
		r.nextCheck = time.Now().Add(failureTTL)
	} else if slices.ContainsFunc(reply.Answer, isLoopText) {
		if err = errLoop; !errors.Is(r.unusable, errLoop) {
			r.log.Warn("a fallback resolver sends the zone's queries back to signpost, and is not used; name one that asks the internet", "resolver", r.address, "zone", zone)
		}
	}
	r.unusable = err
	return err
}

func isLoopText(rr dns.RR) bool {
	txt, ok := rr.(*dns.TXT)
	return ok && slices.Equal(txt.Txt, []string{loopText})
}

func (r *resolver) exchange(q question) (*dns.Msg, error) {
	ctx, cancel := context.WithTimeout(context.Background(), fallbackTimeout)
	defer cancel()
	query := new(dns.Msg).SetQuestion(q.name.FQDN(), q.qtype).SetEdns0(maxUDPSize, false)
	reply, _, err := new(dns.Client).ExchangeContext(ctx, query, r.address)
	if err == nil && reply.Truncated {
		reply, _, err = (&dns.Client{Net: "tcp"}).ExchangeContext(ctx, query, r.address)
	}
	switch {
	case err != nil:
		return nil, errors.New("it does not answer")
	case reply.Rcode != dns.RcodeSuccess && reply.Rcode != dns.RcodeNameError:
		return nil, fmt.Errorf("it answers %s", dns.RcodeToString[reply.Rcode])
	case len(reply.Question) != 1 || reply.Question[0].Qtype != q.qtype || nameOf(reply.Question[0].Name) != q.name:
		return nil, errors.New("it answers another question")
	case !reply.RecursionAvailable && !reply.Authoritative:
		return nil, errors.New("it does not resolve names")
	}
	return reply, nil
}

// recordsAt copies the records of one name, for a client: with that spelling, and the time that they have left.
func (l *lookup) recordsAt(name record.Name, owner string) (records []dns.RR) {
	for _, rr := range l.records {
		if nameOf(rr.Header().Name) == name {
			rr = dns.Copy(rr)
			rr.Header().Name, rr.Header().Ttl = owner, uint32(max(0, time.Until(l.expires).Round(time.Second)/time.Second)) //nolint:gosec // It is at most maxFallbackTTL.
			records = append(records, rr)
		}
	}
	return records
}
