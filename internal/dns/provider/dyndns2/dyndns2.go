// Package dyndns2 updates addresses through the protocol of DynDNS, which
// No-IP, Dynu and many others speak. The protocol cannot read or delete, and
// services block clients that repeat themselves, so this package remembers
// what it sent and what it was told.
package dyndns2

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/httpapi"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// Services demand a user agent of the form "maker product/version contact".
const userAgent = "signpost-dev signpost/1 https://github.com/signpost-dev/signpost"

const updateTimeout = 20 * time.Second

// Config names an account and its hosts.
type Config struct {
	// URL gets the path /nic/update if it has none. Its query is kept.
	URL       string
	Username  string
	Password  secret.Text
	Hostnames []record.Name
	// IPv6Parameter is empty to send both addresses in myip.
	IPv6Parameter string
}

// Provider is one account. Each host is a zone of its own.
type Provider struct {
	*httpapi.Client
	config Config
	url    *url.URL
	login  secret.Text
	hosts  []provider.Zone

	// mu makes one request at a time, so that a wrong password is sent only once.
	mu         sync.Mutex
	suspension suspension
}

// New checks the configuration.
func New(c Config) (*Provider, error) {
	u, err := httpapi.ParseURL(c.URL)
	switch {
	case err != nil:
		return nil, err
	case c.Password.Empty():
		return nil, errors.New("the dyndns2 password is empty")
	case len(c.Hostnames) == 0:
		return nil, errors.New("dyndns2 needs the list of host names that it may update")
	}
	if strings.Trim(u.Path, "/") == "" {
		u.Path = "/nic/update"
	}
	p := &Provider{
		Client: httpapi.New(u.Host, c.Password, nil),
		config: c,
		url:    u,
		login:  secret.New(base64.StdEncoding.EncodeToString([]byte(c.Username + ":" + c.Password.Reveal()))),
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(c.Hostnames))) {
		if name.IsWildcard() {
			return nil, fmt.Errorf("dyndns2 cannot update the wildcard %s; turn wildcards on at the service", name)
		}
		p.hosts = append(p.hosts, &host{account: p, name: name})
	}
	return p, nil
}

// Caps is what a host can hold.
func Caps() provider.Caps {
	return provider.Caps{
		Types:        []record.Type{record.A, record.AAAA},
		Marks:        provider.MarksNowhere,
		NoWildcards:  true,
		NoTTL:        true,
		Atomic:       true,
		BothFamilies: true,
		Rate:         1,
		Burst:        20,
	}
}

// Zones lists the configured hosts.
func (p *Provider) Zones(context.Context) ([]provider.Zone, error) { return slices.Clone(p.hosts), nil }

// addresses is what one update says. An empty family is not mentioned.
type addresses struct{ v4, v6 record.Value }

type host struct {
	account *Provider
	name    record.Name
	// sets is what Read returns; sent is the last update that the service took.
	sets       []record.Set
	sent       addresses
	suspension suspension
}

func (h *host) Info() provider.Info { return provider.Info{Name: h.name, Listed: true, Caps: Caps()} }

// Read returns what was last sent, which is nothing after a start.
func (h *host) Read(context.Context) ([]record.Set, error) { return slices.Clone(h.sets), nil }

// Forget implements provider.Rememberer. A reply that demanded a stop still stands.
func (h *host) Forget() { h.sets, h.sent = nil, addresses{} }

// Adjust refuses what one update cannot say.
func (h *host) Adjust(_ context.Context, wishes []record.Wish) ([]provider.Adjusted, error) {
	adjusted := make([]provider.Adjusted, len(wishes))
	for i, w := range wishes {
		if adjusted[i].Err = h.check(w.Name, len(w.Values)); adjusted[i].Err == nil {
			w.Extra = nil
			adjusted[i].Wishes = []record.Wish{w}
		}
	}
	return adjusted, nil
}

func (h *host) check(name record.Name, values int) error {
	switch {
	case name != h.name:
		return provider.Refused("%s is not in the provider's list of host names", name)
	case values > 1:
		return provider.Refused("a dyndns2 host has one address of each family, not %d; use the target public-ip", values)
	}
	return nil
}

// Apply sends the host's addresses if one is new. The protocol cannot delete, so a deletion changes only what Read returns.
func (h *host) Apply(ctx context.Context, changes []record.Change) error {
	after := h.sets
	for _, c := range changes {
		if err := h.check(c.Subject().Name, len(c.Subject().Records)); err != nil {
			return err
		}
		after = c.Apply(after)
	}
	var want addresses
	for _, s := range after {
		switch s.Type {
		case record.A:
			want.v4 = s.Records[0].Value
		case record.AAAA:
			want.v6 = s.Records[0].Value
		default:
			return provider.Refused("dyndns2 holds no %s records", s.Type)
		}
	}
	if want.v4 != "" && want.v4 != h.sent.v4 || want.v6 != "" && want.v6 != h.sent.v6 {
		// If the reply is lost, the service may have the old addresses or the new, so the next update must be sent whatever it says.
		h.sent = addresses{}
		if err := h.send(ctx, want); err != nil {
			h.sets = nil
			return err
		}
		h.sent = want
	}
	h.sets = after
	return nil
}

func (h *host) send(ctx context.Context, want addresses) error {
	p := h.account
	p.mu.Lock()
	defer p.mu.Unlock()
	if err := errors.Join(p.suspension.inForce(), h.suspension.inForce()); err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, updateTimeout)
	defer cancel()
	header := http.Header{"Authorization": {"Basic " + p.login.Reveal()}, "User-Agent": {userAgent}}
	reply, err := p.Do(ctx, http.MethodGet, p.updateURL(h.name, want), header, nil)
	if err != nil {
		return err
	}
	reply.Body = []byte(p.login.Scrub(string(reply.Body)))
	stop, wholeAccount := p.interpret(reply, want)
	if wholeAccount {
		p.suspension = stop
	} else {
		h.suspension = stop
	}
	return stop.err
}

// preserve tells deSEC to keep a family's address, which it deletes if the update leaves it out.
const preserve = "preserve"

// speaksDeSEC knows deSEC by its host name, and a server that runs its software by the word preserve in the URL.
func (p *Provider) speaksDeSEC() bool {
	query := p.url.Query()
	return record.StoredName(p.url.Hostname()).In("dedyn.io") || query.Get("myipv4") == preserve || query.Get("myipv6") == preserve
}

func (p *Provider) updateURL(name record.Name, want addresses) *url.URL {
	query := p.url.Query()
	query.Set("hostname", string(name))
	if p.speaksDeSEC() {
		query.Del("myip")
		query.Set("myipv4", cmp.Or(string(want.v4), preserve))
		query.Set("myipv6", cmp.Or(string(want.v6), preserve))
		want = addresses{}
	}
	if p.config.IPv6Parameter != "" && want.v6 != "" {
		query.Set(p.config.IPv6Parameter, string(want.v6))
		want.v6 = ""
	}
	if both := strings.Trim(string(want.v4+","+want.v6), ","); both != "" {
		query.Set("myip", both)
	}
	return httpapi.WithQuery(p.url, query)
}
