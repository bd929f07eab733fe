// Package azure writes the zones of Azure DNS and Azure Private DNS.
//
// The API changes one set in each request, guarded by the set's ETag.
package azure

import (
	"cmp"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/httpapi"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// Config names a resource group and how to sign in.
type Config struct {
	SubscriptionID, ResourceGroup string
	// Private chooses Azure Private DNS.
	Private bool
	// Zones are asked for one by one if the identity may not list the group's zones, or if OnlyZones is set.
	Zones     []record.Name
	OnlyZones bool

	// With a ClientSecret, signpost signs in as that application. Without, it uses the pod's workload
	// identity if it has one and ManagedIdentity is not set, and otherwise the node's managed identity.
	TenantID, ClientID string
	ClientSecret       secret.Text
	ManagedIdentity    bool
	// IdentityResourceID picks a managed identity, as ClientID does.
	IdentityResourceID string
	// NoAmbient forbids the process's own identities, for a tenant's configuration.
	NoAmbient bool

	// Cloud is AzurePublicCloud unless set. URL and AuthorityHost replace its addresses.
	Cloud, URL, AuthorityHost string
	// TLS is nil for the system's defaults.
	TLS *tls.Config
}

// Provider is the public or the private zones of one resource group.
type Provider struct {
	*httpapi.Client
	config  Config
	cloud   cloudHosts
	dialect dialect
	// zones is the URL of the group's list of zones.
	zones *url.URL

	// credential makes the credential on first use.
	credential func() (azcore.TokenCredential, error)
}

// dialect is what differs between the two services.
type dialect struct{ zones, version, allSets, ttlField string }

var (
	publicDialect  = dialect{"dnsZones", "2018-05-01", "recordsets", "TTL"}
	privateDialect = dialect{"privateDnsZones", "2024-06-01", "ALL", "ttl"}
)

// New checks the configuration.
func New(c Config) (*Provider, error) {
	hosts, known := clouds[strings.ToLower(cmp.Or(c.Cloud, "AzurePublicCloud"))]
	switch {
	case !known:
		return nil, fmt.Errorf("the Azure cloud %q is not AzurePublicCloud, AzureUSGovernmentCloud or AzureChinaCloud", c.Cloud)
	case c.SubscriptionID == "" || c.ResourceGroup == "":
		return nil, errors.New("azure needs a subscription id and a resource group")
	case c.NoAmbient && c.ClientSecret.Empty():
		return nil, errors.New("signpost's own Azure identity may not be used here: give a client secret")
	case !c.ClientSecret.Empty() && (c.TenantID == "" || c.ClientID == ""):
		return nil, errors.New("an Azure client secret needs a tenant id and a client id")
	}
	base, err := httpapi.ParseURL(cmp.Or(c.URL, hosts.management))
	if err != nil {
		return nil, err
	}
	p := &Provider{Client: httpapi.New("Azure", c.ClientSecret, c.TLS), config: c, cloud: hosts, dialect: publicDialect}
	if c.Private {
		p.dialect = privateDialect
	}
	p.zones = base.JoinPath("subscriptions", url.PathEscape(c.SubscriptionID), "resourceGroups", url.PathEscape(c.ResourceGroup), "providers/Microsoft.Network", p.dialect.zones)
	p.credential = sync.OnceValues(p.newCredential)
	return p, nil
}

// Caps is what a public zone can hold. A private one holds no NS and no CAA records.
func Caps() provider.Caps {
	return provider.Caps{
		Types:       []record.Type{record.A, record.AAAA, record.CNAME, record.TXT, record.MX, record.SRV, record.PTR, record.NS, record.CAA},
		DefaultTTL:  60,
		MinTTL:      1,
		MaxTTL:      math.MaxInt32,
		Conditional: true,
		Propagation: time.Minute,
		// Each change is a request, and all must fit in the writer's time for one call.
		BatchLimit: 20,
	}
}

// Zones implements provider.Provider.
func (p *Provider) Zones(ctx context.Context) ([]provider.Zone, error) {
	names, err := p.zoneNames(ctx)
	if err != nil {
		return nil, err
	}
	caps := Caps()
	if p.config.Private {
		caps.Types = slices.DeleteFunc(caps.Types, func(t record.Type) bool { return t == record.NS || t == record.CAA })
	}
	zones := make([]provider.Zone, len(names))
	for i, name := range names {
		u := p.zones.JoinPath(url.PathEscape(string(name)))
		id := "/" + strings.TrimPrefix(u.Path, "/")
		zones[i] = &zone{api: p, url: u, info: provider.Info{Name: name, ID: id, Private: p.config.Private, Caps: caps}}
	}
	return zones, nil
}

func (p *Provider) zoneNames(ctx context.Context) (names []record.Name, err error) {
	if !p.config.OnlyZones {
		listed, err := list[struct{ Name string }](ctx, p, p.zones)
		for _, z := range listed {
			names = append(names, record.StoredName(z.Name))
		}
		if !provider.IsDenied(err) || len(p.config.Zones) == 0 {
			return names, err
		}
	}
	var ids []string
	for _, name := range p.config.Zones {
		ids = append(ids, string(name))
	}
	return provider.ByID(ids, func(id string) (record.Name, error) {
		return record.Name(id), p.call(ctx, http.MethodGet, p.zones.JoinPath(url.PathEscape(id)), nil, nil, nil)
	})
}

// list returns the entries of all pages, or fails.
func list[T any](ctx context.Context, p *Provider, u *url.URL) (all []T, err error) {
	for {
		var page struct {
			Value    []T
			NextLink string
		}
		if err := p.call(ctx, http.MethodGet, u, nil, nil, &page); err != nil {
			return nil, err
		}
		if page.Value == nil {
			return nil, errors.New("the reply of Azure holds no list")
		}
		if all = append(all, page.Value...); page.NextLink == "" {
			return all, nil
		}
		next, err := url.Parse(page.NextLink)
		if err != nil {
			return nil, errors.New("the reply of Azure names no valid next page")
		}
		// Only the query is taken from the link, so that the token goes to no other host.
		u = httpapi.WithQuery(u, next.Query())
	}
}

// call makes one request. result is nil if the reply has no body.
func (p *Provider) call(ctx context.Context, method string, u *url.URL, condition http.Header, body, result any) error {
	token, err := p.token(ctx)
	if err != nil {
		return err
	}
	header, query := http.Header{"Authorization": {"Bearer " + token}}, u.Query()
	maps.Copy(header, condition)
	query.Set("api-version", p.dialect.version)
	reply, err := p.DoJSON(ctx, method, httpapi.WithQuery(u, query), header, body)
	switch {
	case err != nil:
		return err
	case !reply.OK():
		return p.failure(method != http.MethodGet, reply)
	case result == nil:
		return nil
	}
	return p.Decode(reply, result)
}

// failure classifies a reply that is no success.
func (p *Provider) failure(write bool, reply httpapi.Reply) error {
	// The resource manager wraps its errors, and the DNS service does not.
	type problem struct{ Code, Message string }
	var body struct {
		problem
		Error problem
	}
	_ = json.Unmarshal(reply.Body, &body) // without a code, the status decides
	e := cmp.Or(body.problem, body.Error)
	text := "Azure answered " + p.Excerpt(e.Code+": "+e.Message)
	switch status := reply.Status; {
	case e.Code == "" || status == http.StatusTooManyRequests:
		return p.Failure(reply)
	case status == http.StatusUnauthorized || status == http.StatusForbidden:
		return fault.NeedsPerson(provider.ReasonAccessDenied, "%s; check that the identity has the role DNS Zone Contributor, or Private DNS Zone Contributor", text)
	case write && (status == http.StatusBadRequest || e.Code == "ScopeLocked"):
		return provider.Refused("%s", text)
	case status == http.StatusPreconditionFailed || status == http.StatusConflict || write && e.Code == "NotFound":
		return fmt.Errorf("%w: %s", provider.ErrStale, text)
	case status == http.StatusNotFound:
		return fault.NeedsPerson(provider.ReasonAccessDenied, "%s; check the subscription, the resource group and the zone", text)
	}
	return errors.New(text)
}
