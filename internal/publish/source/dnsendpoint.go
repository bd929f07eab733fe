package source

import (
	"cmp"
	"errors"
	"math"
	"slices"
	"strings"

	"github.com/signpost-dev/signpost/internal/api/dnsendpoint"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

type endpoints []dnsendpoint.Endpoint

func (list endpoints) claim(b *builder) {
	// The object's annotations are defaults for its entries, which bring their own names.
	defaults := without(b.notes, func(n note) bool {
		if n.family == own {
			return strings.HasSuffix(n.setting, "hostname")
		}
		return b.ExternalDNS || n.setting == "target" || strings.HasSuffix(n.setting, "hostname")
	})
	if !b.read(defaults) {
		return
	}
	common := b.settings
	for i, e := range list {
		if properties := b.properties(e); len(properties) > 0 {
			b.read(over(properties, defaults))
		}
		if err := b.claimEndpoint(e); err != nil {
			b.add(ReasonInvalidSpec, true, "spec.endpoints[%d] (%.80s): %v", i, e.DNSName, err)
		}
		b.settings = common
	}
}

// properties turns an entry's options into the annotations that mean the same.
func (b *builder) properties(e dnsendpoint.Endpoint) (notes []note) {
	if e.SetIdentifier != "" {
		notes = append(notes, note{family: externalDNS, setting: "set-identifier", key: "setIdentifier", value: e.SetIdentifier})
	}
	for _, p := range e.ProviderSpecific {
		n, ok := b.note(p.Name, p.Value)
		switch tool, _, scoped := strings.Cut(p.Name, "/"); {
		case ok:
		case p.Name == "alias" || tool == "aws" || tool == "webhook":
			n, ok = newNote(externalDNS, p.Name, strings.Replace(p.Name, "/", "-", 1), p.Value)
		case !scoped && p.Name != "":
			n, ok = note{family: externalDNS, setting: propertyPrefix + p.Name, key: p.Name, value: p.Value}, true
		}
		if ok {
			notes = append(notes, n)
		}
	}
	slices.SortStableFunc(notes, func(a, b note) int { return cmp.Compare(a.family, b.family) })
	return notes
}

// claimEndpoint claims what is valid in an entry, and returns the first fault.
func (b *builder) claimEndpoint(e dnsendpoint.Endpoint) error {
	if b.skip || b.ExternalDNS && e.RecordType == "" && len(e.Targets) > 0 {
		return nil
	}
	name, err := record.ParseName(e.DNSName)
	if err != nil {
		return err
	}
	var kind record.Type
	if e.RecordType != "" {
		if kind, err = record.ParseType(e.RecordType); err != nil {
			return err
		}
	}
	data, err := b.endpointData(kind, e.Targets)
	if err != nil && len(data) == 0 {
		return err
	}
	listed := claim.Target{Kind: claim.Fixed, Data: data, Origin: "the endpoint's targets"}
	if len(data) == 0 && len(b.DefaultTargets) > 0 {
		listed = b.defaultTarget()
	}
	c := b.newClaim(b.target, func() claim.Target { return listed })
	if !b.frozen && kind != "" && kind != record.A && kind != record.AAAA && kind != record.CNAME {
		c.Target, c.TargetAt = listed, nil
	}
	c.Target = inFamily(c.Target, kind)
	for provider, t := range c.TargetAt {
		c.TargetAt[provider] = inFamily(t, kind)
	}
	if len(c.Target.Data) == 0 && kind != "" && !kind.Directs() {
		b.keep("the " + string(kind) + " records of " + string(name) + " stay until the endpoint has targets")
	}
	c.Name, c.Labels = name, e.Labels
	if e.RecordTTL < 0 || e.RecordTTL > math.MaxInt32 {
		c.Options.KeepTTL = true
		b.add(ReasonInvalidSpec, false, "%s: recordTTL must be from 1 to %d", name, math.MaxInt32)
	} else if e.RecordTTL > 0 {
		c.Options.TTL = record.Some(uint32(e.RecordTTL))
	}
	b.claims = append(b.claims, c)
	return err
}

// inFamily narrows the public address to the type that an entry names.
func inFamily(t claim.Target, kind record.Type) claim.Target {
	switch {
	case t.Kind == claim.PublicIP && kind == record.A:
		t.Kind = claim.PublicIPv4
	case t.Kind == claim.PublicIP && kind == record.AAAA:
		t.Kind = claim.PublicIPv6
	}
	return t
}

func (b *builder) endpointData(kind record.Type, targets []string) ([]record.Datum, error) {
	alias := b.options.Extra.OrZero().Alias.On.Value && (kind == record.A || kind == record.AAAA)
	data, err := parseEach(targets, func(s string) (record.Datum, error) {
		if kind == "" {
			return parseAimEntry(s)
		}
		value, err := record.ParseValue(kind, s)
		if err != nil && alias {
			value, err = record.ParseValue(record.CNAME, s)
		}
		return record.Datum{Type: kind, Value: value}, err
	})
	data = sortedData(data)
	if usable := directing(data); len(usable) < len(data) {
		return usable, errors.New("a CNAME has one target and stands alone")
	}
	return data, err
}
