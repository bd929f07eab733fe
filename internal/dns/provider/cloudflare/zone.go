package cloudflare

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"net/url"
	"slices"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

type zone struct {
	api  *client
	info provider.Info
}

func recordsPath(zoneID string) string { return "zones/" + zoneID + "/dns_records" }

// Info implements provider.Zone.
func (z *zone) Info() provider.Info { return z.info }

// Read implements provider.Zone.
func (z *zone) Read(ctx context.Context) ([]record.Set, error) { return z.read(ctx, url.Values{}) }

// Lookup implements provider.Looker.
func (z *zone) Lookup(ctx context.Context, name record.Name) ([]record.Set, error) {
	sets, err := z.read(ctx, url.Values{"name.exact": {string(name)}})
	return slices.DeleteFunc(sets, func(s record.Set) bool { return s.Name != name }), err
}

func (z *zone) read(ctx context.Context, query url.Values) ([]record.Set, error) {
	records, err := list[apiRecord](ctx, z.api, recordsPath(z.info.ID), query, recordsPerPage)
	if err != nil {
		return nil, err
	}
	// The first record of a set gives its options, and the first spelling of a value its comment.
	// One proxied address makes the whole name proxied, and a comment may be a mark.
	slices.SortFunc(records, func(a, b apiRecord) int {
		return cmp.Or(trueFirst(a.Proxied, b.Proxied), trueFirst(a.Comment != "", b.Comment != ""), cmp.Compare(a.ID, b.ID))
	})
	sets := make([]record.Set, len(records))
	for i, r := range records {
		sets[i] = r.set()
	}
	return record.Collect(sets), nil
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	}
	return 1
}

// Apply implements provider.Zone.
func (z *zone) Apply(ctx context.Context, changes []record.Change) error {
	var b batch
	for _, c := range changes {
		b.add(c)
		if b.touchesReadOnly {
			return provider.Refused("the %s record at %s conflicts: it is read-only, since a Worker, Email Routing or another Cloudflare product manages it; remove it there, or use another name", c.Old.Type, c.Old.Name)
		}
	}
	if b.size() > 0 {
		if err := z.send(ctx, &b); err != nil {
			return err
		}
	}
	for r, id := range b.handles {
		r.Handle = id
	}
	return nil
}

func (z *zone) send(ctx context.Context, b *batch) error {
	body, err := json.Marshal(b)
	if err != nil {
		return err
	}
	var result struct{ Patches, Posts []apiRecord }
	if _, err := z.api.call(ctx, http.MethodPost, recordsPath(z.info.ID)+"/batch", nil, body, &result); err != nil {
		return err
	}
	if len(result.Posts) != len(b.Posts) {
		return fmt.Errorf("the reply of Cloudflare lists %d new records, and %d were sent", len(result.Posts), len(b.Posts))
	}
	for i, made := range result.Posts {
		// The API does not refuse a name outside the zone: it appends the zone's name.
		if asked := b.Posts[i].Name; record.ShownName(made.Name) != asked {
			return fault.NeedsPerson(provider.ReasonAccessDenied, "Cloudflare stored %s as %s; the zone id is not that of %s", asked, made.Name, z.info.Name)
		}
		b.posted[i].Handle = made.ID
		if err := b.Posts[i].check(made, b.posted[i].Value); err != nil {
			return err
		}
	}
	for _, stored := range result.Patches {
		if i := slices.IndexFunc(b.Patches, func(f fields) bool { return f.ID == stored.ID }); i >= 0 {
			if err := b.Patches[i].check(stored, b.patched[i]); err != nil {
				return err
			}
		}
	}
	return nil
}

// check compares a record in a reply with the operation that made it.
func (f fields) check(stored apiRecord, value record.Value) error {
	set := stored.set()
	proxyStated := f.Proxied != nil || f.ID == ""
	if set.Records[0].Value != value || f.TTL != 0 && f.TTL != set.TTL || proxyStated && orZero(f.Proxied) != set.Proxied {
		return provider.NotStored("Cloudflare stored %s, which is not what was sent", set)
	}
	return nil
}

// batch is the body of a batch request. The API applies its lists in this order, in one transaction.
type batch struct {
	Deletes []fields `json:"deletes,omitempty"`
	Patches []fields `json:"patches,omitempty"`
	Posts   []fields `json:"posts,omitempty"`
	// posted has the record for each post, and handles the id of each record that is there already.
	posted  []*record.Record
	handles map[*record.Record]string
	// patched has the value that each patch leaves.
	patched         []record.Value
	touchesReadOnly bool
}

func (b *batch) size() int { return len(b.Deletes) + len(b.Patches) + len(b.Posts) }

// operations is a change's share of the limit on a batch.
func operations(c record.Change) int {
	var b batch
	b.add(c)
	return b.size()
}

// add turns a change into operations. A new value takes the record of one that
// goes, which halves the count and leaves no moment without an answer.
func (b *batch) add(c record.Change) {
	var spare []record.Record
	if c.Old != nil {
		spare = slices.DeleteFunc(slices.Clone(c.Old.Records), func(r record.Record) bool { return c.New.Has(r.Value) })
	}
	for i := range c.New.Values() {
		r := &c.New.Records[i]
		old, exists := c.Old.Find(r.Value)
		if !exists && len(spare) > 0 {
			old, spare, exists = spare[0], spare[1:], true
		}
		if exists {
			b.patch(c, old, r)
		} else {
			b.post(c.New, r)
		}
	}
	for _, r := range spare {
		b.Deletes = append(b.Deletes, fields{ID: r.Handle})
		b.touchesReadOnly = b.touchesReadOnly || r.Handle == readOnly
	}
}

func (b *batch) post(set *record.Set, r *record.Record) {
	f := fields{Name: set.Name, Type: set.Type, TTL: set.TTL}
	f.setValue(set.Type, r.Value)
	if set.Proxied {
		f.Proxied = &set.Proxied
	}
	if r.Comment != "" {
		f.Comment = &r.Comment
	}
	if len(set.Tags) > 0 {
		f.Tags = &set.Tags
	}
	b.Posts, b.posted = append(b.Posts, f), append(b.posted, r)
}

// patch sends only what differs, so a stranger's record in the set, and any setting that we do not know, stay as they are.
func (b *batch) patch(c record.Change, old record.Record, r *record.Record) {
	var f fields
	if old.Value != r.Value {
		f.setValue(c.New.Type, r.Value)
	}
	if old.Comment != r.Comment {
		f.Comment = &r.Comment
	}
	if c.Old.Proxied != c.New.Proxied {
		f.Proxied = &c.New.Proxied
	}
	if c.Old.TTL != c.New.TTL || f.Proxied != nil {
		f.TTL = c.New.TTL
	}
	if !slices.Equal(c.Old.Tags, c.New.Tags) {
		f.Tags = new(append([]string{}, c.New.Tags...))
	}
	if f != (fields{}) {
		// The API's schema requires the name and type, although its guide leaves them out.
		f.ID, f.Name, f.Type = old.Handle, c.New.Name, c.New.Type
		b.Patches, b.patched = append(b.Patches, f), append(b.patched, r.Value)
		b.touchesReadOnly = b.touchesReadOnly || old.Handle == readOnly
	}
	if b.handles == nil {
		b.handles = map[*record.Record]string{}
	}
	b.handles[r] = old.Handle
}
