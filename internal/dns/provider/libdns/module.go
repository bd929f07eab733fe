package libdns

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"strings"
	"time"

	"github.com/libdns/gandi"
	api "github.com/libdns/libdns"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/recordapi"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// module is an account behind a libdns module. Reading its source must have shown that it lists
// every record, deletes by value, obeys its context, and passes values on in zone-file form.
type module struct {
	client interface {
		api.RecordGetter
		api.RecordAppender
		api.RecordSetter
		api.RecordDeleter
	}
	names []record.Name
	// classify sorts the module's errors, which libdns leaves untyped.
	classify func(err error, write bool) error
	// respell gives another spelling to try after a failed deletion.
	respell func(data string) string
}

// moduleTimeout bounds one call, since modules use an HTTP client without a time-out.
const moduleTimeout = 30 * time.Second

func gandiService() Service {
	return Service{
		Name: "gandi", NeedsZones: true, Credentials: []Credential{{"token", "GANDI_PAT", false}, {"sharingID", "GANDI_SHARING_ID", true}},
		// The module cannot read a zone with an SRV record whose name lacks _service._proto, so none is written.
		types: commonTypes(record.CAA), minTTL: 300, maxTTL: 2_592_000,
		connect: func(c Config, _ *url.URL) account {
			token := c.Credentials["token"]
			return &module{
				client: &gandi.Provider{BearerToken: token.Reveal(), SharingId: c.Credentials["sharingID"].Reveal()},
				names:  c.Zones, classify: func(err error, write bool) error { return classifyGandi(token.Scrub(err.Error()), write) },
				// To delete the last value of a set, the module wants it without quotes at its ends.
				respell: func(data string) string { return strings.Trim(data, `"`) },
			}
		},
	}
}

// classifyGandi finds the HTTP status in the module's message. Gandi's refusals of a record carry none, and read as 0.
func classifyGandi(message string, write bool) error {
	rest, answered := strings.CutPrefix(message, "LiveDNS returned a ")
	switch status, _, _ := strings.Cut(rest, " "); {
	case !answered:
	case status == "429":
		return fault.WaitUntil(time.Now().Add(time.Minute), provider.ReasonRateLimited, "%.300s", message)
	case status == "401" || status == "403" || status == "404" && !write:
		return fault.NeedsPerson(provider.ReasonAccessDenied, "%.300s; check the token, its expiry and the zone", message)
	case status == "404" || status == "409":
		return fmt.Errorf("%w: %.300s", provider.ErrStale, message)
	case write && (status == "400" || status == "0"):
		return provider.Refused("Gandi refuses it: %.300s", message)
	}
	return fmt.Errorf("cannot use Gandi: %.300s", message)
}

func (m *module) Close() error                                 { return nil }
func (m *module) zones(context.Context) ([]record.Name, error) { return m.names, nil }
func (m *module) records(zone record.Name) recordapi.Backend   { return moduleZone{m, zone} }

// moduleZone is one zone. An entry's ID is its value as the module spelled it.
type moduleZone struct {
	*module
	zone record.Name
}

// call keeps a panic in the module, on a reply that it does not expect, from ending the process.
func (z moduleZone) call(ctx context.Context, write bool, do func(context.Context) error) (err error) {
	ctx, cancel := context.WithTimeout(ctx, moduleTimeout)
	defer cancel()
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the libdns module failed: %v", cause)
		}
	}()
	if err := do(ctx); err != nil {
		return z.classify(fault.WithoutURL(err), write)
	}
	return nil
}

func (z moduleZone) List(ctx context.Context) (entries []recordapi.Entry, err error) {
	err = z.call(ctx, false, func(ctx context.Context) error {
		listed, err := z.client.GetRecords(ctx, z.zone.FQDN())
		for _, r := range listed {
			rr := r.RR()
			t, text := record.Type(rr.Type), rr.Data
			if (t == record.CNAME || t == record.MX || t == record.NS) && !strings.HasSuffix(text, ".") {
				text = strings.Replace(text+"."+string(z.zone), "@.", "", 1) // a relative host
			}
			entries = append(entries, recordapi.Entry{
				Name: absolute(rr.Name, z.zone), Datum: record.Datum{Type: t, Value: record.StoredValue(t, text)}, TTL: uint32(rr.TTL.Seconds()), ID: rr.Data,
			})
		}
		return err
	})
	return entries, err
}

// write gives the module one record. An empty value is never sent: to a deletion, it would match every record.
func (z moduleZone) write(ctx context.Context, method func(context.Context, string, []api.Record) ([]api.Record, error), e recordapi.Entry, data string) error {
	if data == "" {
		return provider.Refused("libdns cannot name the empty %s value at %s", e.Type, e.Name)
	}
	return z.call(ctx, true, func(ctx context.Context) error {
		_, err := method(ctx, z.zone.FQDN(), []api.Record{api.RR{Name: provider.RelativeName(e.Name, z.zone), Type: string(e.Type), Data: data, TTL: time.Duration(e.TTL) * time.Second}})
		return err
	})
}

func (z moduleZone) Add(ctx context.Context, e recordapi.Entry) error {
	return z.write(ctx, z.client.AppendRecords, e, e.Value.ZoneFile(e.Type))
}

func (z moduleZone) Delete(ctx context.Context, old recordapi.Entry) error {
	err := z.write(ctx, z.client.DeleteRecords, old, old.ID)
	if other := z.respell(old.ID); errors.Is(err, provider.ErrStale) && other != old.ID {
		return z.write(ctx, z.client.DeleteRecords, old, other)
	}
	return err
}

func (z moduleZone) Replace(ctx context.Context, old, e recordapi.Entry) error {
	switch {
	case e.Type == record.CNAME:
		// SetRecords replaces a whole set, which is safe only where that has one value.
		return z.write(ctx, z.client.SetRecords, e, e.Value.ZoneFile(e.Type))
	case e.Value == old.Value:
		// Appending a value that is there gives its set the new TTL.
		return z.write(ctx, z.client.AppendRecords, e, old.ID)
	}
	if err := z.Add(ctx, e); err != nil {
		return err
	}
	return z.Delete(ctx, old)
}
