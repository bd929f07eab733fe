package http01

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"slices"
	"strings"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	gatewayv1 "sigs.k8s.io/gateway-api/apis/v1"

	"github.com/signpost-dev/signpost/internal/base/wait"
	"github.com/signpost-dev/signpost/internal/cert/work"
)

const (
	dialTimeout  = 2 * time.Second
	fetchTimeout = 5 * time.Second
	// One answer may come from the only replica of the ingress controller that has the route yet.
	successes = 3
	spacing   = 100 * time.Millisecond
)

// Await returns nil once the answer can be fetched: at the name's own address
// or, as without hairpin NAT, at that of the Ingress or Gateway. Otherwise it
// says why not: after patience, or a quarter of it if nothing could be reached.
func (r *Router) Await(ctx context.Context, c Challenge, patience time.Duration) (err error) {
	began := time.Now()
	wait.Poll(ctx, patience, func() bool {
		public := r.Resolver.Addresses(ctx, c.Host)
		if len(public) == 0 {
			err = fmt.Errorf("%s has no address", c.Host)
			return false
		}
		var reached bool
		if reached, err = r.try(ctx, c, public[0]); err == nil {
			return true
		}
		for _, inside := range r.insideAddresses(ctx, c) {
			if inside == public[0] {
				continue
			}
			answered, failure := r.try(ctx, c, inside)
			if failure == nil {
				err = nil
				return true
			}
			reached = reached || answered
		}
		return !reached && time.Since(began) >= patience/4
	})
	return err
}

func (r *Router) try(ctx context.Context, c Challenge, at netip.Addr) (reached bool, err error) {
	for i := range successes {
		if i > 0 {
			wait.Sleep(ctx, spacing)
		}
		if reached, err = r.fetch(ctx, c, at); err != nil {
			break
		}
	}
	return reached, err
}

// fetch does as the CA does: it follows redirects and checks no certificate. It never quotes a reply.
func (r *Router) fetch(ctx context.Context, c Challenge, at netip.Addr) (reached bool, err error) {
	client := &http.Client{Timeout: fetchTimeout, Transport: &http.Transport{
		DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			host, port, _ := net.SplitHostPort(address)
			addrs := []netip.Addr{at}
			if host != c.Host {
				addrs = r.Resolver.Addresses(ctx, host)
			}
			if len(addrs) == 0 || addrs[0].IsLinkLocalUnicast() || port != "80" && port != "443" {
				return nil, errors.New("a CA would not go there")
			}
			return (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, net.JoinHostPort(addrs[0].String(), port))
		},
	}}
	host := c.Host
	if strings.Contains(host, ":") {
		host = "[" + host + "]"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, "http://"+host+c.path(), nil)
	if err != nil {
		return false, err
	}
	response, err := client.Do(request)
	if err != nil {
		return false, fmt.Errorf("%s cannot be reached at %s from inside the cluster", c.Host, at)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<10))
	if response.StatusCode != http.StatusOK || strings.TrimSpace(string(body)) != c.Answer {
		return true, fmt.Errorf("%s at %s gives HTTP %d and not the challenge's answer; check the solver's ingress class or Gateway", c.Host, at, response.StatusCode)
	}
	return true, nil
}

// insideAddresses are those in the status of the challenge's Ingress or Gateways.
func (r *Router) insideAddresses(ctx context.Context, c Challenge) (addrs []netip.Addr) {
	var hosts []string
	if route := c.Route(); route.Gateway {
		for _, parent := range c.parents() {
			var gateway gatewayv1.Gateway
			_ = r.Cluster.Get(ctx, work.Key{Namespace: cmp.Or(parent.Namespace, c.Owner.Namespace), Name: parent.Name}, &gateway)
			for _, address := range gateway.Status.Addresses {
				hosts = append(hosts, address.Value)
			}
		}
	} else {
		var ingress networkingv1.Ingress
		_ = r.Cluster.Get(ctx, work.Key{Namespace: c.Owner.Namespace, Name: cmp.Or(route.Ingress, route.Name)}, &ingress)
		for _, address := range ingress.Status.LoadBalancer.Ingress {
			hosts = append(hosts, cmp.Or(address.IP, address.Hostname))
		}
	}
	for _, host := range hosts[:min(len(hosts), 3)] {
		found := r.Resolver.Addresses(ctx, host)
		addrs = append(addrs, found[:min(len(found), 1)]...)
	}
	return slices.Compact(addrs)
}
