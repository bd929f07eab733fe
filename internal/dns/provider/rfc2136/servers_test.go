package rfc2136_test

import (
	"crypto/hmac"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/rfc2136"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/lab"
)

// These tests use a small server for behaviour that neither BIND nor Knot shows.

const keyName, keySecret = "key.", "c2VjcmV0c2VjcmV0c2VjcmV0"

func serve(t *testing.T, handler dns.HandlerFunc) (address string) {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	lab.Must(t, err)
	server := &dns.Server{Listener: listener, Handler: handler, MsgAcceptFunc: func(dns.Header) dns.MsgAcceptAction { return dns.MsgAccept }}
	go func() { _ = server.ActivateAndServe() }()
	t.Cleanup(func() { _ = listener.Close() })
	return listener.Addr().String()
}

func replyWith(query *dns.Msg, line string) *dns.Msg {
	reply := new(dns.Msg).SetReply(query)
	rr, _ := dns.NewRR(line) // the tests' own text
	reply.Answer = []dns.RR{rr}
	return reply
}

const soa = apex + ". 60 SOA ns.example.net. admin.example.net. 1 60 60 60 60"

// sparselySigned serves a transfer with some unsigned messages between the first and the last.
func sparselySigned(unsigned int, signLast, tamper bool) dns.HandlerFunc {
	return func(w dns.ResponseWriter, query *dns.Msg) {
		sign := func(m *dns.Msg) *dns.Msg { return m.SetTsig(keyName, dns.HmacSHA256, 300, time.Now().Unix()) }
		first, mac, _ := dns.TsigGenerate(sign(replyWith(query, soa)), keySecret, query.IsTsig().MAC, false)
		_, _ = w.Write(first)
		var between []byte
		for i := range unsigned {
			packet, _ := replyWith(query, fmt.Sprintf("host-%d.%s. 60 A 192.0.2.1", i, apex)).Pack()
			if between = append(between, packet...); tamper {
				packet[len(packet)-1]++
			}
			_, _ = w.Write(packet)
		}
		last, _ := replyWith(query, soa).Pack()
		if signLast {
			last, _, _ = dns.TsigGenerateWithProvider(sign(replyWith(query, soa)), afterUnsigned(between), mac, true)
		}
		_, _ = w.Write(last)
	}
}

// afterUnsigned signs the previous MAC, the unsigned messages and then the rest (RFC 8945, 5.3.1).
type afterUnsigned []byte

func (between afterUnsigned) Generate(digested []byte, _ *dns.TSIG) ([]byte, error) {
	key, err := base64.StdEncoding.DecodeString(keySecret)
	h := hmac.New(sha256.New, key)
	h.Write(slices.Insert(digested, 2+sha256.Size, between...))
	return h.Sum(nil), err
}

func (afterUnsigned) Verify([]byte, *dns.TSIG) error { return dns.ErrSig }

func TestATransferMayHaveUnsignedMessagesBetweenSignedOnes(t *testing.T) {
	t.Parallel()
	transfer := func(address string) ([]record.Set, error) {
		return open(t, rfc2136.Config{Server: address, Zones: []record.Name{apex}, KeyName: keyName, Secret: secret.New(keySecret)}).Read(t.Context())
	}
	address := serve(t, sparselySigned(99, true, false))
	host, port, _ := net.SplitHostPort(address)
	out := lab.Output(t, lab.Command{Name: "dig", Args: []string{"@" + host, "-p", port, "-y", "hmac-sha256:" + keyName + ":" + keySecret, apex, "AXFR"}})
	if !strings.Contains(out, "XFR size: 101") || strings.Contains(out, "verify") {
		t.Fatalf("dig does not accept the transfer:\n%s", out)
	}
	if sets, err := transfer(address); len(sets) != 99 {
		t.Errorf("read %d sets: %v", len(sets), err)
	}
	for name, server := range map[string]dns.HandlerFunc{
		"100 unsigned": sparselySigned(100, true, false), "the last unsigned": sparselySigned(1, false, false), "one altered": sparselySigned(1, true, true),
	} {
		if _, err := transfer(serve(t, server)); err == nil || !strings.Contains(err.Error(), "not signed") {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestARecordThatTransfersLeaveOutIsNamedAsTheCause(t *testing.T) {
	t.Parallel()
	// Like Technitium with a disabled record at the name, it fails each prerequisite and transfers nothing.
	address := serve(t, func(w dns.ResponseWriter, query *dns.Msg) {
		reply := new(dns.Msg).SetRcode(query, dns.RcodeYXDomain)
		if query.Opcode == dns.OpcodeQuery {
			if reply = replyWith(query, soa); query.Question[0].Qtype == dns.TypeAXFR {
				reply.Answer = append(reply.Answer, reply.Answer[0])
			}
		}
		_ = w.WriteMsg(reply)
	})
	z := open(t, rfc2136.Config{Server: address, Zones: []record.Name{apex}})
	changes := []record.Change{{New: set("www", record.A, "192.0.2.1")}}
	read(t, z)
	if err := z.Apply(t.Context(), changes); !errors.Is(err, provider.ErrStale) {
		t.Fatalf("at first got %v, want ErrStale", err)
	}
	read(t, z)
	for range 2 {
		if err := z.Apply(t.Context(), changes); !provider.IsRefused(err) || !strings.Contains(err.Error(), "disabled") {
			t.Fatalf("after a new transfer got %v, want a refusal", err)
		}
	}
}
