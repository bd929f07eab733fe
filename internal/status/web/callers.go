package web

import (
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"
)

// meshProxy is the address from which Istio's sidecar passes on what other pods send.
var meshProxy = netip.MustParseAddr("127.0.0.6")

// restrictCallers serves loopback callers that ask for a loopback host, and anyone who
// asks for one of hosts. The Host header keeps out a web site whose name has
// been pointed at the visitor's own machine.
func restrictCallers(hosts []string, next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		host := hostName(r.Host)
		opened := slices.ContainsFunc(hosts, func(h string) bool { return h == "*" || hostName(h) == host })
		if !opened && (!isLocal(r) || !isLoopback(host)) {
			http.Error(w, "The status page answers only on localhost. Use kubectl port-forward, or open it with --status-page-host.", http.StatusForbidden)
			return
		}
		h := w.Header()
		h.Set("Content-Security-Policy", "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'")
		h.Set("X-Content-Type-Options", "nosniff")
		h.Set("Referrer-Policy", "no-referrer")
		h.Set("Cache-Control", "no-store")
		next.ServeHTTP(w, r)
	})
}

func hostName(hostPort string) string {
	if addr, err := netip.ParseAddr(hostPort); err == nil {
		return addr.String()
	}
	return strings.ToLower(strings.TrimSuffix((&url.URL{Host: strings.TrimSpace(hostPort)}).Hostname(), "."))
}

func isLoopback(host string) bool {
	addr, _ := netip.ParseAddr(host)
	return host == "localhost" || addr.IsLoopback()
}

// isLocal is false for a proxy on this machine that speaks for someone else.
func isLocal(r *http.Request) bool {
	caller, _ := netip.ParseAddrPort(r.RemoteAddr)
	proxied := r.Header.Get("Forwarded")+r.Header.Get("X-Forwarded-For")+r.Header.Get("X-Real-Ip") != ""
	return caller.Addr().IsLoopback() && caller.Addr().Unmap() != meshProxy && !proxied
}
