package azure

import (
	"context"
	"errors"
	"net/http"
	"net/url"
	"time"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/wait"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

type zone struct {
	api  *Provider
	url  *url.URL
	info provider.Info
	// versions has every set as last read or written, the empty ones too, which Read leaves out.
	versions map[setKey]version
}

type setKey struct {
	name   record.Name
	rrType record.Type
}

type version struct {
	etag string
	// readOnly sets are aliases, or belong to a virtual machine.
	readOnly bool
}

func (z *zone) Info() provider.Info { return z.info }

func (z *zone) Read(ctx context.Context) ([]record.Set, error) {
	listed, err := list[recordSet](ctx, z.api, z.url.JoinPath(z.api.dialect.allSets))
	if err != nil {
		return nil, err
	}
	if len(listed) == 0 {
		return nil, errors.New("the reply of Azure lacks even the zone's SOA record")
	}
	z.versions = make(map[setKey]version, len(listed))
	var sets []record.Set
	for _, rs := range listed {
		set := rs.decode(z.info.Name)
		at := setKey{set.Name, set.Type}
		if _, again := z.versions[at]; again {
			continue // a write between two pages has moved it
		}
		z.versions[at] = version{rs.ETag, rs.Properties.IsAutoRegistered || set.Has(managedElsewhere)}
		if len(set.Records) > 0 {
			sets = append(sets, set)
		}
	}
	return sets, nil
}

func (z *zone) Apply(ctx context.Context, changes []record.Change) error {
	if z.versions == nil {
		z.versions = map[setKey]version{}
	}
	for _, c := range changes {
		if s := c.Subject(); z.versions[setKey{s.Name, s.Type}].readOnly {
			return provider.Refused("%s %s is an alias or was registered for a virtual machine, and signpost changes neither; remove it in Azure, or use another name", s.Name, s.Type)
		}
	}
	var emptied record.Name
	for _, c := range changes {
		err := z.write(ctx, c)
		// The name does not resolve between the deletion of its old set and this write, so a throttled write is retried here.
		if f := fault.Of(err, ""); f.Kind == fault.Wait && c.Subject().Name == emptied && wait.Sleep(ctx, time.Until(f.Until)) {
			err = z.write(ctx, c)
		}
		if err != nil {
			return err
		}
		if c.New == nil {
			emptied = c.Old.Name
		}
	}
	return nil
}

// write changes one set. An update is a PATCH, which keeps the set's metadata.
func (z *zone) write(ctx context.Context, c record.Change) error {
	set := c.Subject()
	at := setKey{set.Name, set.Type}
	u := z.url.JoinPath(string(set.Type), url.PathEscape(provider.RelativeName(set.Name, z.info.Name)))
	method, condition := http.MethodPatch, http.Header{"If-Match": {z.versions[at].etag}}
	switch known := z.versions[at].etag != ""; {
	case !known && c.Old != nil:
		return provider.ErrStale
	case !known:
		method, condition = http.MethodPut, http.Header{"If-None-Match": {"*"}}
	case c.New == nil:
		err := z.api.call(ctx, http.MethodDelete, u, condition, nil, nil)
		if err == nil {
			delete(z.versions, at)
		}
		return err
	}
	var reply recordSet
	if err := z.api.call(ctx, method, u, condition, z.api.dialect.encode(c.New), &reply); err != nil {
		return err
	}
	if stored := reply.decode(z.info.Name); !stored.Equal(*c.New) {
		return provider.NotStored("Azure stored %s, and %s was sent", stored, c.New)
	}
	z.versions[at] = version{etag: reply.ETag}
	return nil
}
