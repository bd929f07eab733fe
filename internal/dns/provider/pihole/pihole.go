// Package pihole writes the local DNS records of Pi-hole v6, one entry in each request.
package pihole

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"github.com/signpost-dev/signpost/internal/base/flagtype"
	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/httpapi"
	"github.com/signpost-dev/signpost/internal/dns/provider/recordapi"
	"github.com/signpost-dev/signpost/internal/dns/provider/storedmarks"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// Config names a server.
type Config struct {
	// URL is the web interface's, with or without /admin or /api.
	URL string
	// Password is empty for a server that has none.
	Password secret.Text
	// TLS is nil for the system's defaults.
	TLS *tls.Config
	// Store keeps the ownership marks. Without one there are none.
	Store provider.Store
}

// Provider is one Pi-hole, as one zone that takes any name.
type Provider struct {
	*session
	store provider.Store
}

// New checks the configuration.
func New(c Config) (*Provider, error) {
	base, err := httpapi.ParseURL(c.URL)
	if err != nil {
		return nil, err
	}
	base.Path = strings.TrimSuffix(strings.TrimSuffix(strings.TrimRight(base.Path, "/"), "/admin"), "/api")
	return &Provider{&session{http: httpapi.New("Pi-hole", c.Password, c.TLS), base: base, password: c.Password}, c.Store}, nil
}

// Caps is what Pi-hole can hold.
func Caps() provider.Caps {
	return provider.Caps{
		Types:       []record.Type{record.A, record.AAAA, record.CNAME},
		Marks:       provider.MarksNowhere,
		NoWildcards: true,
		NoTTL:       true,
		// A CNAME takes a restart, and a batch must fit in the writer's time for one call.
		BatchLimit: 50,
		Cost: func(c record.Change) int {
			if c.Subject().Type == record.CNAME {
				return 10
			}
			return 1
		},
	}
}

// Zones implements provider.Provider.
func (p *Provider) Zones(context.Context) ([]provider.Zone, error) {
	zone := recordapi.NewZone(provider.Info{Private: true, Caps: Caps()}, entries{p.session})
	return []provider.Zone{storedmarks.Wrap(zone, p.store, p.base)}, nil
}

// entries is the two lists of the configuration. An entry's ID is its line.
type entries struct{ *session }

const (
	hostsList  = "config/dns/hosts"
	cnamesList = "config/dns/cnameRecords"
)

func (s entries) List(ctx context.Context) ([]recordapi.Entry, error) {
	var reply struct {
		Config struct {
			DNS struct{ Hosts, CNAMERecords []string }
		}
	}
	for _, list := range []string{hostsList, cnamesList} {
		r, err := s.call(ctx, http.MethodGet, list, nil)
		if err == nil && !r.OK() {
			err = s.failure(r)
		}
		if err = cmp.Or(err, s.http.Decode(r, &reply)); err != nil {
			return nil, err
		}
	}
	lists := reply.Config.DNS
	if lists.Hosts == nil || lists.CNAMERecords == nil {
		return nil, errors.New("the reply of Pi-hole has no list of local records")
	}
	var all []recordapi.Entry
	for _, line := range lists.Hosts {
		all = append(all, parseHost(line)...)
	}
	for _, line := range lists.CNAMERecords {
		all = append(all, parseCNAME(line)...)
	}
	return all, nil
}

// parseHost reads "ADDRESS NAME [NAME...] [# comment]".
func parseHost(line string) []recordapi.Entry {
	text, _, _ := strings.Cut(line, "#")
	fields := strings.Fields(text)
	if len(fields) < 2 {
		return nil
	}
	addr, err := netip.ParseAddr(fields[0])
	if err != nil {
		return nil
	}
	return entriesOf(line, fields[1:], record.Address(addr))
}

// parseCNAME reads "NAME[,NAME...],TARGET[,TTL]".
func parseCNAME(line string) []recordapi.Entry {
	fields := flagtype.Split(line)
	if n := len(fields); n > 2 && strings.Trim(fields[n-1], "0123456789") == "" {
		fields = fields[:n-1]
	}
	if len(fields) < 2 {
		return nil
	}
	last := len(fields) - 1
	return entriesOf(line, fields[:last], record.Datum{Type: record.CNAME, Value: record.StoredValue(record.CNAME, fields[last])})
}

func entriesOf(line string, names []string, datum record.Datum) (all []recordapi.Entry) {
	for _, name := range names {
		e := recordapi.Entry{Name: record.ShownName(name), Datum: datum, ID: line}
		if len(names) > 1 {
			e.ReadOnly = "its line in Pi-hole has other names too; give it a line of its own, or remove it"
		}
		all = append(all, e)
	}
	return all
}

func (s entries) Add(ctx context.Context, e recordapi.Entry) error {
	line := string(e.Value) + " " + string(e.Name)
	if e.Type == record.CNAME {
		line = string(e.Name) + "," + string(e.Value)
	}
	return s.write(ctx, http.MethodPut, e.Type, line, true)
}

func (s entries) Delete(ctx context.Context, old recordapi.Entry) error {
	return s.write(ctx, http.MethodDelete, old.Type, old.ID, true)
}

// Replace cannot add a CNAME first, as the resolver does not start with two at one name. It
// deletes the old one without a restart, so that one is answered until the new one is in.
func (s entries) Replace(ctx context.Context, old, e recordapi.Entry) error {
	if e.Type != record.CNAME {
		if err := s.Add(ctx, e); err != nil {
			return err
		}
		return s.Delete(ctx, old)
	}
	if err := s.write(ctx, http.MethodDelete, old.Type, old.ID, false); err != nil {
		return err
	}
	return s.Add(ctx, e)
}

// write succeeds where the line is already there, or already gone.
func (s entries) write(ctx context.Context, method string, t record.Type, line string, restart bool) error {
	list, query := hostsList, url.Values{}
	if t == record.CNAME {
		list = cnamesList
		query.Set("restart", strconv.FormatBool(restart))
	}
	r, err := s.call(ctx, method, list+"/"+url.PathEscape(line), query)
	switch {
	case err != nil:
		return err
	case r.OK() && t == record.CNAME && restart:
		s.expectRestart()
	case r.OK(), r.Status == http.StatusNotFound && method == http.MethodDelete:
	case r.Status == http.StatusBadRequest && bytes.Contains(r.Body, []byte("already present")):
	case r.Status == http.StatusBadRequest:
		return provider.Refused("%s", s.describe(r))
	default:
		return s.failure(r)
	}
	return nil
}
