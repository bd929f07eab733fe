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

func (list endpoints) claim(b *builder) bool {
	// The object's annotations are defaults for its entries, which bring their own names.
	defaults := without(b.annotations, func(a annotation) bool { return a.listsNames() || a.family != own && a.setting == "target" })
	if !b.read(defaults) {
		return b.optedOut
	}
	common := b.settings
	for i, e := range list {
		if properties := b.properties(e); len(properties) == 0 || b.read(withDefaults(properties, defaults)) {
			if err := b.claimEndpoint(e); err != nil {
				b.fail(ReasonInvalidSpec, "spec.endpoints[%d] (%.80s): %v", i, e.DNSName, err)
			}
		}
		b.settings = common
		if b.overLimit {
			return false
		}
	}
	b.markSiblingsPartial()
	return true
}

// markSiblingsPartial is for a name that has an invalid entry beside valid ones.
// The invalid entry may have given values of the same type.
func (b *builder) markSiblingsPartial() {
	if len(b.failures) == 0 {
		return
	}
	for i := range b.claims {
		c := &b.claims[i]
		c.Target.Partial = c.Target.Partial || slices.ContainsFunc(c.Target.Data, func(d record.Datum) bool {
			return b.invalidEntries[nameAndType{c.Name, d.Type}] || b.invalidEntries[nameAndType{c.Name, ""}]
		})
	}
}

// nameAndType has no type if that is unknown.
type nameAndType struct {
	name record.Name
	kind record.Type
}

// properties turns an entry's options into the annotations that mean the same.
func (b *builder) properties(e dnsendpoint.Endpoint) (annotations []annotation) {
	if e.SetIdentifier != "" {
		annotations = append(annotations, annotation{family: externalDNS, setting: "set-identifier", key: "setIdentifier", value: e.SetIdentifier})
	}
	for _, p := range e.ProviderSpecific {
		n, ok := b.annotationOf(p.Name, p.Value)
		switch tool, _, scoped := strings.Cut(p.Name, "/"); {
		case ok:
		case p.Name == "alias" || tool == "aws" || tool == "webhook":
			n, ok = newAnnotation(externalDNS, p.Name, strings.Replace(p.Name, "/", "-", 1), p.Value)
		case !scoped && p.Name != "":
			n, ok = annotation{family: externalDNS, setting: propertyPrefix + p.Name, key: p.Name, value: p.Value}, true
		}
		if ok {
			annotations = append(annotations, n)
		}
	}
	slices.SortStableFunc(annotations, func(a, b annotation) int { return cmp.Compare(a.family, b.family) })
	return annotations
}

// claimEndpoint claims what is valid in an entry, and returns the first mistake.
func (b *builder) claimEndpoint(e dnsendpoint.Endpoint) error {
	name, err := record.ParseName(e.DNSName)
	if err != nil {
		return err
	}
	var kind record.Type
	var data []record.Datum
	switch {
	case e.RecordType != "":
		kind, err = record.ParseType(e.RecordType)
	case b.RequireRecordType && len(e.Targets) > 0:
		err = errors.New("it has no recordType")
	}
	if err == nil {
		data, err = b.endpointData(kind, e.Targets)
	}
	if err != nil {
		if b.invalidEntries == nil {
			b.invalidEntries = map[nameAndType]bool{}
		}
		b.invalidEntries[nameAndType{name, kind}] = true
	}
	if err != nil && len(data) == 0 {
		// The claim keeps the name even if its last other claimant goes.
		b.claimEach([]record.Name{name}, claim.Claim{ID: b.id, Providers: b.providers, Target: invalidTarget("a valid entry")})
		return err
	}
	listed := claim.Target{Kind: claim.Fixed, Data: data, Partial: err != nil, Origin: "the endpoint's targets"}
	if len(data) == 0 && len(b.DefaultTargets) > 0 {
		listed = b.defaultTarget()
	}
	c := b.newClaim(b.target, func() claim.Target { return listed })
	if !b.keepRecords && kind != "" && kind != record.A && kind != record.AAAA && kind != record.CNAME {
		c.Target, c.TargetAt, c.Failover = listed, nil, nil
	}
	c.Target = inFamily(c.Target, kind)
	for provider, t := range c.TargetAt {
		c.TargetAt[provider] = inFamily(t, kind)
	}
	if len(c.Target.Data) == 0 && kind != "" && !kind.Directs() {
		b.wait("the " + string(kind) + " records of " + string(name) + " stay until the endpoint has targets")
	}
	c.Labels = e.Labels
	if e.RecordTTL < 0 || e.RecordTTL > math.MaxInt32 {
		c.Options.KeepTTL = true
		b.warn(ReasonInvalidSpec, "%s: recordTTL must be from 1 to %d", name, math.MaxInt32)
	} else if e.RecordTTL > 0 {
		c.Options.TTL = record.Some(uint32(e.RecordTTL))
	}
	b.claimEach([]record.Name{name}, c)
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
			return parseTargetEntry(s)
		}
		value, err := record.ParseValue(kind, s)
		if err != nil && alias {
			value, err = record.ParseValue(record.CNAME, s)
		}
		return record.Datum{Type: kind, Value: value}, err
	})
	data = sortedData(data)
	if usable := addressesOrOneHost(data); len(usable) < len(data) {
		return usable, errors.New("a CNAME has one target and stands alone")
	}
	return data, err
}
