package lookup

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/internal/base/egress"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

const dnsMessage = "application/dns-message"

// sharedTransport keeps the connections to the administrator's resolvers open.
var sharedTransport = egress.Rule(nil).Transport(nil)

func isHTTPS(server string) bool { return strings.HasPrefix(strings.ToLower(server), "https://") }

// ParseServers reads HOST, HOST:PORT, or the URL of a DNS-over-HTTPS resolver.
func ParseServers(list []string) (servers []string, err error) {
	for _, server := range list {
		if server = strings.TrimSpace(server); server == "" {
			continue
		}
		if !isHTTPS(server) {
			server, err = record.ParseServer(server, "53")
		} else if u, bad := url.Parse(server); bad != nil || u.Host == "" {
			err = errors.New("a DNS-over-HTTPS resolver must be a URL such as https://dns.example.com/dns-query")
		}
		if err != nil {
			return nil, err
		}
		servers = append(servers, server)
	}
	return servers, nil
}

// displayName leaves out the path of a URL, which some services use as an account's token.
func displayName(server string) string {
	if u, err := url.Parse(server); err == nil && isHTTPS(server) {
		return "https://" + u.Host
	}
	return server
}

// Ask returns a reply that says yes or "no such name"; anything else is an error.
func Ask(ctx context.Context, server string, name record.Name, qtype uint16, recurse bool) (*dns.Msg, error) {
	return Resolver{}.ask(ctx, server, name, qtype, recurse)
}

func (r Resolver) ask(ctx context.Context, server string, name record.Name, qtype uint16, recurse bool) (reply *dns.Msg, err error) {
	question := new(dns.Msg).SetQuestion(name.FQDN(), qtype).SetEdns0(1232, false)
	question.RecursionDesired = recurse
	rule := r.ruleFor(server)
	if isHTTPS(server) {
		reply, err = exchangeHTTPS(ctx, server, question, rule)
	} else {
		client := &dns.Client{Timeout: queryTimeout, Dialer: rule.Dialer(queryTimeout)}
		if reply, _, err = client.ExchangeContext(ctx, question, server); err == nil && reply.Truncated {
			client.Net = "tcp"
			reply, _, err = client.ExchangeContext(ctx, question, server)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("%s does not answer", displayName(server))
	}
	if reply.Rcode != dns.RcodeSuccess && reply.Rcode != dns.RcodeNameError {
		return nil, fmt.Errorf("%s answers %s", displayName(server), dns.RcodeToString[reply.Rcode])
	}
	return reply, nil
}

func exchangeHTTPS(ctx context.Context, server string, question *dns.Msg, rule egress.Rule) (*dns.Msg, error) {
	body, err := question.Pack()
	if err != nil {
		return nil, err
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, server, bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.Header = http.Header{"Content-Type": {dnsMessage}, "Accept": {dnsMessage}}
	transport := sharedTransport
	if rule != nil {
		transport = rule.Transport(nil)
		defer transport.CloseIdleConnections()
	}
	response, err := (&http.Client{Timeout: 3 * queryTimeout, Transport: transport}).Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	if body, err = io.ReadAll(io.LimitReader(response.Body, dns.MaxMsgSize)); err != nil || response.StatusCode != http.StatusOK {
		return nil, errors.Join(err, errors.New(response.Status))
	}
	reply := new(dns.Msg)
	return reply, reply.Unpack(body)
}
