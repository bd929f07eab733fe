// Package adguard writes the DNS rewrites of AdGuard Home, one entry in each request.
// It leaves the custom filtering rules alone, since the API can only replace them all at once.
package adguard

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
	"time"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/httpapi"
	"github.com/signpost-dev/signpost/internal/dns/provider/recordapi"
	"github.com/signpost-dev/signpost/internal/dns/provider/storedmarks"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// retryDeniedAfter keeps failed logins apart: five in a row block the address for 15 minutes, whatever password follows.
const retryDeniedAfter = 2 * time.Minute

// Config names a server.
type Config struct {
	// URL is the web interface's.
	URL string
	// Username and Password are empty for a server that has no users.
	Username string
	Password secret.Text
	// TLS is nil for the system's defaults.
	TLS *tls.Config
	// Store keeps the ownership marks. Without one there are none.
	Store provider.Store
}

// Provider is one server, as one zone that takes any name.
type Provider struct {
	*httpapi.Client
	config  Config
	base    *url.URL
	denials httpapi.Denials
}

// New checks the configuration.
func New(c Config) (*Provider, error) {
	base, err := httpapi.ParseURL(c.URL)
	if err != nil {
		return nil, err
	}
	if (c.Username == "") != c.Password.Empty() {
		return nil, errors.New("AdGuard Home needs both a user name and a password, or neither")
	}
	base.Path, base.Fragment = strings.TrimSuffix(strings.TrimRight(base.Path, "/"), "/control"), ""
	return &Provider{Client: httpapi.New("AdGuard Home", c.Password, c.TLS), config: c, base: base}, nil
}

// Caps is what the rewrites can hold.
func Caps() provider.Caps {
	return provider.Caps{Types: []record.Type{record.A, record.AAAA, record.CNAME}, Marks: provider.MarksNowhere, NoTTL: true, BatchLimit: 50}
}

// Zones implements provider.Provider.
func (p *Provider) Zones(context.Context) ([]provider.Zone, error) {
	zone := recordapi.NewZone(provider.Info{Private: true, Caps: Caps()}, &rewrites{api: p})
	return []provider.Zone{storedmarks.Wrap(zone, p.config.Store, p.base)}, nil
}

func (p *Provider) call(ctx context.Context, method, action string, body any) (httpapi.Reply, error) {
	if err := p.denials.Check(); err != nil {
		return httpapi.Reply{}, err
	}
	header := http.Header{}
	if c := p.config; c.Username != "" {
		header.Set("Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(c.Username+":"+c.Password.Reveal())))
	}
	r, err := p.DoJSON(ctx, method, p.base.JoinPath("control/rewrite", action), header, body)
	switch {
	case err != nil:
	case r.OK():
		p.denials.Accepted()
	case r.Status == http.StatusUnauthorized || r.Status == http.StatusForbidden:
		err = fault.NeedsPerson(provider.ReasonAccessDenied, "AdGuard Home refuses the user name or password; after five failed logins it also refuses the right one for 15 minutes")
		p.denials.Denied(err, retryDeniedAfter)
	case r.Status == http.StatusBadRequest && body != nil:
		err = provider.Refused("%s", p.Describe(r))
	default:
		err = p.Failure(r)
	}
	return r, err
}

// rewrite is one entry. The server finds it again by both fields, exactly as it listed them.
type rewrite struct {
	Domain string `json:"domain"`
	Answer string `json:"answer"`
}

func listedAs(e recordapi.Entry) rewrite {
	domain, answer, _ := strings.Cut(e.ID, " ")
	return rewrite{domain, answer}
}

type rewrites struct {
	api *Provider
	// disabled has the entries of the last listing that someone has switched off.
	disabled map[rewrite]bool
}

func (s *rewrites) List(ctx context.Context) (all []recordapi.Entry, err error) {
	var listed []struct {
		rewrite
		// Enabled is absent before v0.107.68.
		Enabled *bool
	}
	r, err := s.api.call(ctx, http.MethodGet, "list", nil)
	if err = cmp.Or(err, s.api.Decode(r, &listed)); err != nil {
		return nil, err
	}
	s.disabled = map[rewrite]bool{}
	for _, r := range listed {
		if r.Enabled != nil && !*r.Enabled {
			s.disabled[r.rewrite] = true
			continue
		}
		e := recordapi.Entry{Name: record.ShownName(r.Domain), ID: r.Domain + " " + r.Answer}
		switch addr, notAddress := netip.ParseAddr(r.Answer); {
		case r.Answer == "A" || r.Answer == "AAAA":
			e.Type, e.Value, e.ReadOnly = record.Type(r.Answer), "(from upstream)", "it is an exception that someone made in AdGuard Home; remove it there"
		case notAddress == nil:
			e.Datum = record.Address(addr)
		default:
			e.Type, e.Value = record.CNAME, record.StoredValue(record.CNAME, r.Answer)
		}
		all = append(all, e)
	}
	return all, nil
}

// spell refuses the twin of a disabled entry, since deleting it later would delete both.
func (s *rewrites) spell(e recordapi.Entry) (rewrite, error) {
	r := rewrite{string(e.Name), string(e.Value)}
	if s.disabled[r] {
		return r, provider.Refused("the rewrite of %s to %s is switched off in AdGuard Home; switch it on or delete it there", r.Domain, r.Answer)
	}
	return r, nil
}

func (s *rewrites) Add(ctx context.Context, e recordapi.Entry) error {
	r, err := s.spell(e)
	if err == nil {
		_, err = s.api.call(ctx, http.MethodPost, "add", r)
	}
	return err
}

func (s *rewrites) Replace(ctx context.Context, old, e recordapi.Entry) error {
	r, err := s.spell(e)
	if err == nil {
		_, err = s.api.call(ctx, http.MethodPut, "update", map[string]rewrite{"target": listedAs(old), "update": r})
	}
	return err
}

func (s *rewrites) Delete(ctx context.Context, old recordapi.Entry) error {
	_, err := s.api.call(ctx, http.MethodPost, "delete", listedAs(old))
	return err
}
