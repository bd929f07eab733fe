package publicip

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/signpost-dev/signpost/internal/base/secret"
)

// The least and most time for which an echo service is left alone after it refused a request as one too many.
const (
	minPause = time.Minute
	maxPause = time.Hour
)

// echo is a web service that replies with the address of its caller.
type echo struct {
	url secret.Text
	// pausedUntil is a time.Time for each Family in which the service has asked for a pause.
	pausedUntil sync.Map
}

func newEcho(u *url.URL) (Source, error) {
	if u.Hostname() == "" {
		return Source{}, errors.New("the URL has no host")
	}
	return Source{Name: u.Scheme + "://" + u.Host, asker: &echo{url: secret.New(u.String())}}, nil
}

func (e *echo) ask(ctx context.Context, family Family) (netip.Addr, error) {
	stored, _ := e.pausedUntil.Load(family)
	if until, _ := stored.(time.Time); time.Now().Before(until) {
		return netip.Addr{}, errRateLimited
	}
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, e.url.Reveal(), nil)
	if err != nil {
		return netip.Addr{}, errors.New("the URL does not parse")
	}
	// ifconfig.co sends a web page unless the header is exactly this.
	req.Header.Set("Accept", "text/plain")
	body, header, err := fetch(req, family)
	if errors.Is(err, errRateLimited) {
		e.pausedUntil.Store(family, time.Now().Add(pauseAfter(header)))
	}
	if err != nil {
		return netip.Addr{}, err
	}
	return parseEcho(string(body))
}

// pauseAfter reads Retry-After only as seconds. A date would depend on the server's clock.
func pauseAfter(header http.Header) time.Duration {
	seconds, _ := strconv.ParseUint(header.Get("Retry-After"), 10, 32)
	return min(max(time.Duration(seconds)*time.Second, minPause), maxPause)
}

var errNoAddress = errors.New("the reply is not an address, a JSON object with one, or key=value lines with one")

// parseEcho never searches a text for something that looks like an address:
// error pages are full of those.
func parseEcho(body string) (netip.Addr, error) {
	body = strings.TrimSpace(strings.TrimPrefix(body, "\ufeff"))
	if addr, err := netip.ParseAddr(strings.Trim(body, `"`)); err == nil {
		return addr, nil
	}
	fields := echoFields(body)
	if warp := fields["warp"]; warp == "on" || warp == "plus" {
		return netip.Addr{}, errors.New("the request went through Cloudflare WARP, so the address is not this network's")
	}
	for _, key := range []string{"ip", "address", "ip_addr", "origin", "query"} {
		if addr, err := netip.ParseAddr(fields[key]); err == nil {
			return addr, nil
		}
	}
	return netip.Addr{}, errNoAddress
}

// echoFields reads a JSON object or key=value lines; anything else has no fields.
func echoFields(body string) map[string]string {
	fields := map[string]string{}
	var object map[string]any
	if json.Unmarshal([]byte(body), &object) == nil {
		for key, value := range object {
			fields[strings.ToLower(key)], _ = value.(string)
		}
		return fields
	}
	for line := range strings.Lines(body) {
		key, value, ok := strings.Cut(line, "=")
		if key = strings.TrimSpace(key); key == "" && !ok {
			continue
		}
		if !ok || strings.ContainsAny(key, "<> {") {
			return nil
		}
		fields[strings.ToLower(key)] = strings.TrimSpace(value)
	}
	return fields
}
