package lab

import (
	"crypto/rand"
	"encoding/base64"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/miekg/dns"
)

// Key is a TSIG key.
type Key struct {
	Name, Algorithm string
	Secret          string // base64
}

// NameServer is a real primary DNS server that takes RFC 2136 updates. Each zone
// starts with an SOA, the NS record ns.ZONE and that host's A record.
type NameServer struct {
	*Process
	Addr  string
	Zones []string
	// Key may update and transfer every zone.
	Key Key
	// ChallengeKey may update only TXT records and transfer nothing. It is HMAC-MD5, the default of cert-manager's solver.
	ChallengeKey Key
	// TLSAddr serves DNS over TLS with a throwaway certificate; BIND only.
	TLSAddr string

	// admin is the key of the test itself, whose requests are not counted.
	admin                    Key
	ownUpdates, ownTransfers atomic.Int64
	dir                      string
	configure                func(t T, keys []Key) string
	count                    func(t T) (updates, transfers int)
}

func newNameServer(t T, zones []string) *NameServer {
	newKey := func(name, algorithm string) Key {
		return Key{name, algorithm, base64.StdEncoding.EncodeToString([]byte(rand.Text()))}
	}
	s := &NameServer{Addr: FreeAddr(t), Zones: zones, dir: t.TempDir(),
		Key: newKey("signpost", "hmac-sha256"), ChallengeKey: newKey("acme", "hmac-md5"), admin: newKey("admin", "hmac-sha256")}
	for _, zone := range zones {
		text := "$TTL 300\n@ SOA ns hostmaster 1 3600 600 86400 1\n@ NS ns\nns A 127.0.0.1\n"
		if strings.Contains(zone, "/") { // no host may be named inside a classless reverse zone
			text = "$TTL 300\n@ SOA ns.example.net. hostmaster.example.net. 1 3600 600 86400 1\n@ NS ns.example.net.\n"
		}
		WriteFile(t, s.dir, zone+".zone", text)
	}
	return s
}

func (s *NameServer) keys() []Key { return []Key{s.Key, s.ChallengeKey, s.admin} }

func (s *NameServer) awaitZones(t T) {
	t.Helper()
	for _, zone := range s.Zones {
		s.Await(t, func() error {
			_, err := s.serial(zone)
			return err
		})
	}
}

// Restart kills the server if it runs and starts it again with the zones as they were. Counts begin anew.
func (s *NameServer) Restart(t T) {
	t.Helper()
	s.Process.Restart(t)
	s.awaitZones(t)
	updates, transfers := s.count(t)
	s.ownUpdates.Store(int64(updates))
	s.ownTransfers.Store(int64(transfers))
}

// RevokeKey restarts the server without Key, and RestoreKey with it.
func (s *NameServer) RevokeKey(t T) {
	t.Helper()
	s.configure(t, s.keys()[1:])
	s.Restart(t)
}

// RestoreKey undoes RevokeKey.
func (s *NameServer) RestoreKey(t T) {
	t.Helper()
	s.configure(t, s.keys())
	s.Restart(t)
}

// Flags make this server signpost's default provider, for all its zones. Env must go with them.
func (s *NameServer) Flags() []string {
	flags := []string{"--provider=rfc2136", "--rfc2136-server=" + s.Addr,
		"--rfc2136-tsig-key=" + s.Key.Name, "--rfc2136-tsig-algorithm=" + s.Key.Algorithm}
	for _, zone := range s.Zones {
		flags = append(flags, "--zone="+zone)
	}
	return flags
}

// Env holds the secret of Key.
func (s *NameServer) Env() []string { return []string{"SIGNPOST_RFC2136_TSIG_SECRET=" + s.Key.Secret} }

// Updates counts the UPDATE messages that others than the test have sent.
func (s *NameServer) Updates(t T) int {
	t.Helper()
	updates, _ := s.count(t)
	return updates - int(s.ownUpdates.Load())
}

// Transfers counts the zone transfers that others than the test have asked for.
func (s *NameServer) Transfers(t T) int {
	t.Helper()
	_, transfers := s.count(t)
	return transfers - int(s.ownTransfers.Load())
}

// Add adds records of one zone as a person would, each a zone-file line with a full name: "www.example.com 300 A 192.0.2.1".
func (s *NameServer) Add(t T, records ...string) {
	t.Helper()
	s.update(t, records, (*dns.Msg).Insert)
}

// Remove removes the given records.
func (s *NameServer) Remove(t T, records ...string) {
	t.Helper()
	s.update(t, records, (*dns.Msg).Remove)
}

func (s *NameServer) update(t T, records []string, edit func(*dns.Msg, []dns.RR)) {
	t.Helper()
	for lines := range slices.Chunk(records, 200) {
		rrs := make([]dns.RR, len(lines))
		for i, line := range lines {
			rr, err := dns.NewRR(line)
			Must(t, err)
			rrs[i] = rr
		}
		var zone string
		for _, z := range s.Zones {
			if dns.IsSubDomain(dns.Fqdn(z), rrs[0].Header().Name) && len(z) > len(zone) {
				zone = z
			}
		}
		msg := new(dns.Msg).SetUpdate(dns.Fqdn(zone))
		edit(msg, rrs)
		s.ownUpdates.Add(1)
		reply, _, err := (&dns.Client{Net: "tcp", Timeout: Patience, TsigSecret: s.sign(msg)}).Exchange(msg, s.Addr)
		Must(t, err)
		if reply.Rcode != dns.RcodeSuccess {
			t.Fatalf("updating %q: %s", lines, dns.RcodeToString[reply.Rcode])
		}
	}
}

func (s *NameServer) sign(msg *dns.Msg) (secrets map[string]string) {
	msg.SetTsig(dns.Fqdn(s.admin.Name), dns.HmacSHA256, 300, time.Now().Unix())
	return map[string]string{dns.Fqdn(s.admin.Name): s.admin.Secret}
}

// Records transfers a zone and returns sorted lines like "www.example.com. 300 A 192.0.2.1", less the three that it started with.
func (s *NameServer) Records(t T, zone string) []string {
	t.Helper()
	zone = dns.Fqdn(zone)
	msg := new(dns.Msg).SetAxfr(zone)
	s.ownTransfers.Add(1)
	messages, err := (&dns.Transfer{DialTimeout: Patience, ReadTimeout: Patience, TsigSecret: s.sign(msg)}).In(msg, s.Addr)
	Must(t, err)
	var lines []string
	for message := range messages {
		Must(t, message.Error)
		for _, rr := range message.RR {
			h := rr.Header()
			if h.Rrtype == dns.TypeSOA || h.Rrtype == dns.TypeNS && h.Name == zone || h.Name == "ns."+zone {
				continue
			}
			lines = append(lines, fmt.Sprintf("%s %d %s %s", h.Name, h.Ttl, dns.Type(h.Rrtype), strings.TrimPrefix(rr.String(), h.String())))
		}
	}
	slices.Sort(lines)
	return lines
}

// Serial is the zone's SOA serial, which every update that changes something raises by one.
func (s *NameServer) Serial(t T, zone string) uint32 {
	t.Helper()
	serial, err := s.serial(zone)
	Must(t, err)
	return serial
}

func (s *NameServer) serial(zone string) (uint32, error) {
	reply, _, err := (&dns.Client{Net: "tcp", Timeout: 10 * time.Second}).Exchange(new(dns.Msg).SetQuestion(dns.Fqdn(zone), dns.TypeSOA), s.Addr)
	if err != nil {
		return 0, err
	}
	for _, rr := range reply.Answer {
		if soa, ok := rr.(*dns.SOA); ok {
			return soa.Serial, nil
		}
	}
	return 0, fmt.Errorf("zone %s is not loaded: %s", zone, dns.RcodeToString[reply.Rcode])
}
