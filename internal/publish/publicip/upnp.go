package publicip

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"encoding/xml"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/html/charset"
)

const ssdpGroup = "239.255.255.250:1900"

var wanServices = []string{
	"urn:schemas-upnp-org:service:WANIPConnection:2",
	"urn:schemas-upnp-org:service:WANIPConnection:1",
	"urn:schemas-upnp-org:service:WANPPPConnection:1",
}

// upnp asks an internet gateway device. With a path, url is the device's
// description; with only a host, that host is searched; otherwise the LAN is.
type upnp struct {
	url *url.URL
	// known is the service that answered last.
	known atomic.Pointer[wanService]
}

// wanService is the part of a router that knows its outside address.
type wanService struct {
	kind            string
	control, events *url.URL
}

func newUPnP(u *url.URL) (Source, error) {
	if u.Hostname() == "" && u.Path != "" {
		return Source{}, errors.New("write upnp:, upnp://ROUTER or upnp://ROUTER:PORT/DESCRIPTION.xml")
	}
	return Source{Name: routerName(u), only: IPv4, inside: true, asker: &upnp{url: u}}, nil
}

func (u *upnp) ask(ctx context.Context, _ Family) (netip.Addr, error) {
	if service := u.known.Load(); service != nil {
		if addr, err := service.address(ctx); err == nil {
			return addr, nil
		}
		// Routers often choose another port when they restart.
		u.known.Store(nil)
	}
	_, addr, err := u.find(ctx)
	return addr, err
}

// find returns the first service of the router that has an address. Routers
// list connections that are not in use, too.
func (u *upnp) find(ctx context.Context) (*wanService, netip.Addr, error) {
	location, err := u.locate(ctx)
	if err != nil {
		return nil, netip.Addr{}, err
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, location.String(), nil)
	if err != nil {
		return nil, netip.Addr{}, err
	}
	description, _, err := fetch(req, IPv4)
	if err != nil {
		return nil, netip.Addr{}, err
	}
	services := parseDescription(description, location)
	if len(services) == 0 {
		return nil, netip.Addr{}, errors.New("the device is not an internet gateway")
	}
	var first error
	for _, service := range services {
		addr, err := service.address(ctx)
		if err == nil {
			u.known.Store(service)
			return service, addr, nil
		}
		first = cmp.Or(first, err)
	}
	return services[0], netip.Addr{}, first
}

func (u *upnp) locate(ctx context.Context) (*url.URL, error) {
	switch {
	case strings.Trim(u.url.Path, "/") != "":
		// miniupnpd answers only if the Host header is an address.
		_, router, err := route(ctx, hostPort(u.url, "80"))
		if err != nil {
			return nil, err
		}
		location := *u.url
		location.Scheme, location.Host = "http", net.JoinHostPort(router.String(), cmp.Or(u.url.Port(), "80"))
		return &location, nil
	case u.url.Hostname() == "":
		return search(ctx, ssdpGroup)
	}
	_, router, err := route(ctx, hostPort(u.url, "1900"))
	if err != nil {
		return nil, err
	}
	return search(ctx, net.JoinHostPort(router.String(), cmp.Or(u.url.Port(), "1900")))
}

// search asks by SSDP where a gateway's description is.
func search(ctx context.Context, address string) (*url.URL, error) {
	to, err := netip.ParseAddrPort(address)
	if err != nil {
		return nil, err
	}
	conn, err := net.ListenUDP("udp4", nil)
	if err != nil {
		return nil, err
	}
	defer func() { _ = conn.Close() }()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	buf := make([]byte, 2048)
	for range 3 {
		for _, kind := range wanServices {
			request := "M-SEARCH * HTTP/1.1\r\nHOST: " + address + "\r\nMAN: \"ssdp:discover\"\r\nMX: 1\r\nST: " + kind + "\r\n\r\n"
			if _, err := conn.WriteToUDPAddrPort([]byte(request), to); err != nil {
				return nil, cmp.Or(ctx.Err(), err)
			}
		}
		_ = conn.SetReadDeadline(time.Now().Add(1200 * time.Millisecond))
		for {
			size, from, err := conn.ReadFromUDPAddrPort(buf)
			if errors.Is(err, os.ErrDeadlineExceeded) {
				break
			} else if err != nil {
				return nil, cmp.Or(ctx.Err(), err)
			}
			sender := from.Addr().Unmap()
			if location := parseSearchReply(buf[:size], sender); location != nil && (to.Addr().IsMulticast() || sender == to.Addr()) {
				return location, nil
			}
		}
	}
	return nil, errors.New("no router answered: switch UPnP on in its settings, and use hostNetwork or name the router")
}

// parseSearchReply is nil unless the sender is a gateway that points at itself:
// a device on the LAN must not be able to send our requests elsewhere.
func parseSearchReply(packet []byte, sender netip.Addr) *url.URL {
	reply, err := http.ReadResponse(bufio.NewReader(bytes.NewReader(packet)), nil)
	if err != nil {
		return nil
	}
	_ = reply.Body.Close()
	location, err := url.Parse(reply.Header.Get("Location"))
	if err != nil || location.Scheme != "http" || location.Hostname() != sender.String() || !slices.Contains(wanServices, reply.Header.Get("St")) {
		return nil
	}
	return location
}

// parseDescription lists the WAN services, at any depth, that are on the host of location.
func parseDescription(description []byte, location *url.URL) []*wanService {
	var services []*wanService
	base := location
	resolve := func(reference string) *url.URL {
		u, err := base.Parse(strings.TrimSpace(reference))
		if err != nil || reference == "" || u.Scheme != "http" || u.Hostname() != location.Hostname() {
			return nil
		}
		return u
	}
	walkXML(description, func(d *xml.Decoder, start xml.StartElement) {
		var s struct {
			Text    string `xml:",chardata"`
			Kind    string `xml:"serviceType"`
			Control string `xml:"controlURL"`
			Events  string `xml:"eventSubURL"`
		}
		switch name := start.Name.Local; {
		case name == "URLBase" && d.DecodeElement(&s, &start) == nil:
			base = cmp.Or(resolve(s.Text), base)
		case name == "service" && d.DecodeElement(&s, &start) == nil:
			if kind := strings.TrimSpace(s.Kind); slices.Contains(wanServices, kind) && resolve(s.Control) != nil {
				services = append(services, &wanService{kind, resolve(s.Control), resolve(s.Events)})
			}
		}
	})
	return services
}

func (s *wanService) address(ctx context.Context) (netip.Addr, error) {
	const envelope = `<?xml version="1.0"?><s:Envelope xmlns:s="http://schemas.xmlsoap.org/soap/envelope/" ` +
		`s:encodingStyle="http://schemas.xmlsoap.org/soap/encoding/"><s:Body><u:GetExternalIPAddress xmlns:u="%s"/></s:Body></s:Envelope>`
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, s.control.String(), strings.NewReader(fmt.Sprintf(envelope, s.kind)))
	if err != nil {
		return netip.Addr{}, err
	}
	req.Header.Set("Content-Type", `text/xml; charset="utf-8"`)
	req.Header["SOAPAction"] = []string{`"` + s.kind + `#GetExternalIPAddress"`} // Some routers mind the letter case.
	reply, _, err := fetch(req, IPv4)
	if err != nil {
		return netip.Addr{}, err
	}
	text, _ := elementText(reply, "NewExternalIPAddress")
	if addr, err := netip.ParseAddr(text); err == nil && !addr.IsUnspecified() {
		return addr, nil
	}
	return netip.Addr{}, errNoWAN
}

func elementText(document []byte, name string) (text string, found bool) {
	walkXML(document, func(d *xml.Decoder, start xml.StartElement) {
		if start.Name.Local == name && d.DecodeElement(&text, &start) == nil {
			found = true
		}
	})
	return strings.TrimSpace(text), found
}

// walkXML visits elements up to the first error. Routers' XML is often sloppy.
func walkXML(document []byte, visit func(*xml.Decoder, xml.StartElement)) {
	d := xml.NewDecoder(bytes.NewReader(document))
	d.Strict = false
	d.CharsetReader = charset.NewReaderLabel
	for {
		token, err := d.Token()
		if err != nil {
			return
		}
		if start, ok := token.(xml.StartElement); ok {
			visit(d, start)
		}
	}
}
