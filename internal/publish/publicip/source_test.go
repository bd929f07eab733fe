package publicip

import (
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/miekg/dns"
)

func TestSourcesAsPeopleWriteThem(t *testing.T) {
	for text, want := range map[string]string{
		"":                        "https://www.cloudflare.com https://api64.ipify.org stun:stun.l.google.com:19302",
		"None":                    "",
		"UPnP:, natpmp://router,": "upnp: natpmp://router",
		"https://me:pw@a.example/ip?token=x,y,stun://b.example":   "https://a.example stun:b.example",
		"https://a.example\nhttps://a.example interface:wan#IPv6": "https://a.example interface:wan",
		"http://a.example/1 http://a.example/2":                   "http://a.example http://a.example (2)",
	} {
		sources, err := ParseSources([]string{text}, nil)
		var names []string
		for _, s := range sources {
			names = append(names, s.Name)
		}
		if got := strings.Join(names, " "); err != nil || got != want {
			t.Errorf("%q: got %q, %v; want %q", text, got, err, want)
		}
	}
}

func TestBadSourcesAreRefusedWithoutRepeatingACredential(t *testing.T) {
	for text, want := range map[string]string{
		"a.example/hunter2":                     "it must start with",
		"https://me:hunter2@a b.example":        "must start with",
		"https://me:hunter2@a.example:x":        "does not parse",
		"none upnp:":                            "cannot be combined",
		"fixed:192.168.1.1":                     "not a public address",
		"natpmp:#ipv6":                          "no IPv6 address",
		"node:a":                                "needs a cluster",
		"dns://192.0.2.53/a.example?type=MX":    "must be A, AAAA or TXT",
		strings.Repeat("stun:a ", MaxSources+1): "the limit is 16",
	} {
		if _, err := ParseSources([]string{text}, nil); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
}

// expect asks one source; want is the address or a part of the error.
func expect(t *testing.T, spec string, family Family, want string) {
	t.Helper()
	source, err := parseSource(spec, nil)
	if err != nil {
		t.Fatal(err)
	}
	addr, err := source.answer(t.Context(), family)
	if wanted := parseAddress(want); addr != wanted || !wanted.IsValid() && !strings.Contains(describe(err), want) {
		t.Errorf("%.80s: got %v, %v; want %s", spec, addr, err, want)
	}
}

var echoReplies = map[string]string{
	"203.0.113.7\r\n":                            "203.0.113.7",
	"\ufeff\"::ffff:203.0.113.7\"":               "203.0.113.7",
	`{"IP": "203.0.113.7", "via": "192.0.2.99"}`: "203.0.113.7",
	"h=192.0.2.99\nip=203.0.113.7\nwarp=off\n":   "203.0.113.7",
	"ip=203.0.113.7\nwarp=on\n":                  "WARP",
	"<html>Error 502 at 192.0.2.99</html>":       "not an address",
	"<a href=x>\nip=192.0.2.99\n":                "not an address",
	"192.0.2.99, 203.0.113.7":                    "not an address",
	"":                                           "not an address",
	"192.168.1.1":                                "not a public address",
	"100.64.12.34":                               "carrier NAT",
	"2001:db8::1":                                "other address family",
}

func TestOnlyABodyInAnExpectedFormIsAnAddress(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Set-Cookie", "edge=192.0.2.99")
		switch r.URL.Path {
		case "/failed":
			w.WriteHeader(http.StatusBadGateway)
		case "/portal":
			http.Redirect(w, r, strings.Replace("http://"+r.Host, "127.0.0.1", "localhost", 1)+"/?body=192.0.2.99", http.StatusFound)
		case "/long":
			_, _ = io.WriteString(w, strings.Repeat(" ", MaxReply))
		}
		_, _ = io.WriteString(w, r.FormValue("body"))
	}))
	defer server.Close()
	for body, want := range echoReplies {
		expect(t, server.URL+"/?body="+url.QueryEscape(body), IPv4, want)
	}
	expect(t, server.URL+"/failed?body=192.0.2.99", IPv4, "status 502")
	expect(t, server.URL+"/portal", IPv4, "status 302")
	expect(t, server.URL+"/long?body=192.0.2.99", IPv4, "longer than 64 KiB")
	expect(t, server.URL+"/?body=2001:db8::1%25eth0", IPv6, "not a public address")
}

// serveUDP answers each datagram with those that reply returns.
func serveUDP(t *testing.T, reply func(request []byte) [][]byte) string {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	go func() {
		for buf := make([]byte, 1500); ; {
			n, from, err := conn.ReadFrom(buf)
			if err != nil {
				return
			}
			for _, packet := range reply(buf[:n]) {
				_, _ = conn.WriteTo(packet, from)
			}
		}
	}()
	return conn.LocalAddr().String()
}

func TestDNSSource(t *testing.T) {
	server := serveUDP(t, func(request []byte) [][]byte {
		var query dns.Msg
		_ = query.Unpack(request)
		q, reply := query.Question[0], new(dns.Msg).SetReply(&query)
		for _, line := range map[string][]string{
			"me.example. IN A":    {"IN A 203.0.113.7"},
			"me.example. IN AAAA": {"IN AAAA 2001:db8::7"},
			"me.example. CH TXT":  {`CH TXT "edns0-client-subnet 192.0.2.0/24"`, `CH TXT "203.0.113.8"`},
		}[fmt.Sprint(q.Name, " ", dns.Class(q.Qclass), " ", dns.Type(q.Qtype))] {
			rr, _ := dns.NewRR(q.Name + " 0 " + line)
			reply.Answer = append(reply.Answer, rr)
		}
		packet, _ := reply.Pack()
		return [][]byte{[]byte("stray"), packet}
	})
	expect(t, "dns://"+server+"/me.example", IPv4, "203.0.113.7")
	expect(t, "dns://"+server+"/Me.Example.", IPv6, "2001:db8::7")
	expect(t, "dns://"+server+"/me.example?type=txt&class=ch", IPv4, "203.0.113.8")
	expect(t, "dns://"+server+"/other.example", IPv4, "holds no address")
}

// The header, SOFTWARE and XOR-MAPPED-ADDRESS of the sample responses in RFC 5769.
const (
	stunSampleKey  = "2112a442b7e7a701bc34d686fa87dfae"
	stunSampleIPv4 = "0101003c" + stunSampleKey + "8022000b7465737420766563746f7220" + "002000080001a147e112a643"
	stunSampleIPv6 = "01010048" + stunSampleKey + "8022000b7465737420766563746f7220" + "002000140002a1470113a9faa5d3f179bc25f4b5bed2b9d9"
)

func unhex(text string) []byte {
	b, _ := hex.DecodeString(text)
	return b
}

func TestSTUNSource(t *testing.T) {
	if got, err := parseSTUN(unhex(stunSampleIPv6), unhex(stunSampleKey)); got.String() != "2001:db8:1234:5678:11:2233:4455:6677" {
		t.Errorf("IPv6 sample: got %v, %v", got, err)
	}
	lost := false
	server := serveUDP(t, func(request []byte) [][]byte {
		if lost = !lost; lost {
			return [][]byte{unhex(stunSampleIPv6)} // the reply to another request
		}
		reply := unhex(stunSampleIPv4)
		copy(reply[4:stunHeader], request[4:])
		return [][]byte{reply}
	})
	expect(t, "stun:"+server, IPv4, "192.0.2.1")
}

func TestNATPMPSource(t *testing.T) {
	for reply, want := range map[string]string{
		"0080000000000001cb007107": "203.0.113.7",
		"008000000000000164400c22": "carrier NAT",
		"008000030000000100000000": "its link is down",
		"00800002":                 "switch NAT-PMP on",
		"02800001":                 "speaks PCP",
	} {
		expect(t, "natpmp://"+serveUDP(t, func([]byte) [][]byte { return [][]byte{unhex(reply)} }), IPv4, want)
	}
}

const description = `<?xml version="1.0" encoding="ISO-8859-1"?><root><device><friendlyName>B` + "\xfc" + `ro & co</friendlyName><serviceList>
<service><serviceType>urn:schemas-upnp-org:service:WANIPConnection:2</serviceType><controlURL>http://localhost/elsewhere</controlURL></service>
<service><serviceType>urn:schemas-upnp-org:service:WANIPConnection:1</serviceType><controlURL>/unused</controlURL></service>
<service><serviceType> urn:schemas-upnp-org:service:WANPPPConnection:1 </serviceType><controlURL>ppp</controlURL></service>
</serviceList></device></root>`

func TestUPnPFindsTheConnectionInUseOnASloppyRouter(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if _, err := netip.ParseAddrPort(r.Host); err != nil {
			http.NotFound(w, r) // as miniupnpd does
			return
		}
		_, _ = io.WriteString(w, map[string]string{
			"/dslite.xml": strings.Replace(description, ">ppp<", ">dslite<", 1),
			"/dslite":     "<r><NewExternalIPAddress>192.0.0.2</NewExternalIPAddress></r>",
			"/root.xml":   description,
			"/unused":     "<r><NewExternalIPAddress>0.0.0.0</NewExternalIPAddress></r>",
			"/ppp":        "<s:r><u:NewExternalIPAddress> 203.0.113.7 </u:NewExternalIPAddress></s:r>",
		}[r.URL.Path])
	}))
	defer server.Close()
	ssdp := serveUDP(t, func([]byte) [][]byte {
		reply := "HTTP/1.1 200 OK\r\nST: " + wanServices[2] + "\r\nLOCATION: %s/root.xml\r\n\r\n"
		return [][]byte{fmt.Appendf(nil, reply, strings.Replace(server.URL, "127.0.0.1", "localhost", 1)+"/elsewhere"), fmt.Appendf(nil, reply, server.URL)}
	})
	expect(t, "upnp://"+ssdp, IPv4, "203.0.113.7")
	expect(t, "upnp://"+server.Listener.Addr().String()+"/root.xml", IPv4, "203.0.113.7")
	expect(t, "upnp://"+server.Listener.Addr().String()+"/ppp", IPv4, "not an internet gateway")
	expect(t, strings.Replace(server.URL, "http://127.0.0.1", "upnp://localhost", 1)+"/root.xml", IPv4, "203.0.113.7")
	expect(t, "upnp://"+server.Listener.Addr().String()+"/dslite.xml", IPv4, "carrier NAT")
}

func TestAnEchoIsAskedForTextAndLeftAloneAfterTooManyRequests(t *testing.T) {
	var requests atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch {
		case requests.Add(1) > 1:
			w.WriteHeader(http.StatusTooManyRequests)
		case r.Header.Get("Accept") == "text/plain":
			_, _ = io.WriteString(w, "203.0.113.7")
		}
	}))
	defer server.Close()
	source, _ := parseSource(server.URL, nil)
	if addr, err := source.answer(t.Context(), IPv4); err != nil {
		t.Fatalf("got %v, %v", addr, err)
	}
	for range 5 {
		if _, err := source.answer(t.Context(), IPv4); !errors.Is(err, errRateLimited) {
			t.Errorf("got %v", err)
		}
	}
	if n := requests.Load(); n != 2 {
		t.Errorf("the service got %d requests, want 2", n)
	}
	for header, want := range map[string]time.Duration{"": minPause, "300": 5 * time.Minute, "999999": maxPause, "Fri, 31 Dec 2100 23:59:59 GMT": minPause} {
		if got := pauseAfter(http.Header{"Retry-After": {header}}); got != want {
			t.Errorf("Retry-After %q gives %s, want %s", header, got, want)
		}
	}
}

func FuzzAddressReplies(f *testing.F) {
	for body := range echoReplies {
		f.Add([]byte(body))
	}
	f.Add([]byte(description))
	f.Add([]byte("HTTP/1.1 200 OK\r\nST: " + wanServices[0] + "\r\nLOCATION: http://192.168.1.1/\r\n\r\n"))
	for _, packet := range []string{stunSampleIPv4, stunSampleIPv6, "0080000000000001cb007107"} {
		f.Add(unhex(packet))
	}
	router := netip.MustParseAddr("192.168.1.1")
	f.Fuzz(func(t *testing.T, reply []byte) {
		check := func(addr netip.Addr, err error) {
			if addr.IsValid() == (err != nil) {
				t.Fatalf("got %v with error %v", addr, err)
			}
		}
		check(parseEcho(string(reply)))
		check(parseSTUN(reply, unhex(stunSampleKey)))
		check(parseNATPMP(reply))
		if msg := new(dns.Msg); msg.Unpack(reply) == nil {
			check(addressInReply(msg))
		}
		urls := []*url.URL{parseSearchReply(reply, router)}
		for _, s := range parseDescription(reply, &url.URL{Scheme: "http", Host: router.String()}) {
			urls = append(urls, s.control, s.events)
		}
		for _, u := range urls {
			if u != nil && u.Hostname() != router.String() {
				t.Fatalf("the router sends us to %s", u)
			}
		}
	})
}

func FuzzSources(f *testing.F) {
	for _, text := range append(Defaults(), "upnp://r:1/d.xml,natpmp:#ipv4", "dns://[::1]/a.example?type=TXT", "fixed:2001:db8::1") {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		sources, _ := ParseSources([]string{text}, nil)
		seen := map[string]bool{"": true}
		for _, s := range sources {
			if seen[s.Name] || s.asker == nil {
				t.Fatalf("%q gives the source %+v", text, s)
			}
			seen[s.Name] = true
		}
	})
}
