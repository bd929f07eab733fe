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

	"github.com/signpost-dev/signpost/internal/base/egress"
	"github.com/signpost-dev/signpost/internal/base/wait"
	"github.com/signpost-dev/signpost/internal/cert/work"
)

const (
	dialTimeout  = 2 * time.Second
	fetchTimeout = 5 * time.Second
	// One answer may come from the only replica of the ingress controller that has the route yet.
	successes = 3
	spacing   = time.Second
	// maxAddresses is how many of a name's addresses, or of a load balancer's, are tried.
	maxAddresses = 4
	// slowRoute multiplies the timeout while the route is not in place. A cloud load balancer can take ten minutes.
	slowRoute = 8
)

// errUnreachable means that no connection could be made, which says nothing about the route.
var errUnreachable = errors.New("from inside the cluster")

// Await returns nil once the answer can be fetched: at the name's own addresses or, as without hairpin NAT, at
// those of the Ingress or Gateway. Otherwise it says why not. If all those addresses exist and none can be reached,
// the check cannot work, and it gives up after a quarter of timeout. In all other cases it waits slowRoute times timeout.
func (r *Router) Await(ctx context.Context, c Challenge, timeout time.Duration) (err error) {
	began := time.Now()
	wait.Poll(ctx, slowRoute*timeout, func() bool {
		public := r.Resolver.Addresses(ctx, c.Host)
		if len(public) == 0 {
			public = r.Resolver.AuthoritativeAddresses(ctx, c.Host)
		}
		if len(public) == 0 {
			err = fmt.Errorf("%s has no address", c.Host)
			return false
		}
		if err = r.try(ctx, c, public); err == nil {
			return true
		}
		inside := r.insideAddresses(ctx, c)
		cannotCheck := len(inside) > 0 && errors.Is(err, errUnreachable)
		// If the load balancer itself gave the wrong answer, asking it at another of its addresses proves nothing.
		if shared := slices.ContainsFunc(inside, func(a netip.Addr) bool { return slices.Contains(public, a) }); len(inside) > 0 && (!shared || cannotCheck) {
			failure := r.try(ctx, c, inside)
			if failure == nil {
				err = nil
				return true
			}
			cannotCheck = cannotCheck && errors.Is(failure, errUnreachable)
		}
		return cannotCheck && time.Since(began) >= timeout/4
	})
	return err
}

// try fetches the answer from each address several times. An address that cannot be
// reached, as an IPv6 one from a cluster without IPv6, counts only if none can.
func (r *Router) try(ctx context.Context, c Challenge, addrs []netip.Addr) error {
	if len(addrs) > maxAddresses { // IPv6 comes last, and the CA tries it first.
		addrs = slices.Concat(addrs[:maxAddresses/2], addrs[len(addrs)-maxAddresses/2:])
	}
	for round := range successes {
		if round > 0 {
			wait.Sleep(ctx, spacing)
		}
		var answering []netip.Addr
		var unreachable error
		for _, at := range addrs {
			switch err := r.fetch(ctx, c, at); {
			case err == nil:
				answering = append(answering, at)
			case errors.Is(err, errUnreachable):
				unreachable = cmp.Or(unreachable, err)
			default:
				return err
			}
		}
		if addrs = answering; len(addrs) == 0 {
			return unreachable
		}
	}
	return nil
}

// mayDial keeps a tenant's records and redirects from leading the check to other ports, or to the node's metadata service.
func mayDial(addr netip.Addr, port string) bool {
	return egress.NoMetadata(addr) == nil && (port == "80" || port == "443")
}

// fetch does as the CA does: it follows redirects and checks no certificate. It never quotes a reply.
func (r *Router) fetch(ctx context.Context, c Challenge, at netip.Addr) error {
	client := &http.Client{Timeout: fetchTimeout, Transport: &http.Transport{
		DisableKeepAlives: true, TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
		DialContext: func(ctx context.Context, network, address string) (net.Conn, error) {
			host, port, _ := net.SplitHostPort(address)
			addrs := []netip.Addr{at}
			if host != c.Host {
				addrs = r.Resolver.Addresses(ctx, host)
			}
			if len(addrs) == 0 || !mayDial(addrs[0], port) {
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
		return err
	}
	response, err := client.Do(request)
	if err != nil {
		return fmt.Errorf("%s cannot be reached at %s %w", c.Host, at, errUnreachable)
	}
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, 1<<10))
	if response.StatusCode != http.StatusOK || strings.TrimSpace(string(body)) != c.Answer {
		return fmt.Errorf("%s at %s gives HTTP %d and not the challenge's answer; check the solver's ingress class or Gateway", c.Host, at, response.StatusCode)
	}
	return nil
}

// insideAddresses are those in the status of the challenge's Ingress or Gateways.
func (r *Router) insideAddresses(ctx context.Context, c Challenge) (addrs []netip.Addr) {
	var hosts []string
	if route := c.Route(); route.Gateway {
		parents, _ := r.parents(ctx, c) // Without them there is no address to try.
		for _, parent := range parents {
			if cmp.Or(parent.Kind, kindGateway) != kindGateway {
				continue
			}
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
	for _, host := range hosts[:min(len(hosts), maxAddresses)] {
		found := r.Resolver.Addresses(ctx, host)
		addrs = append(addrs, found[:min(len(found), 1)]...)
	}
	return slices.Compact(addrs)
}
