package source

import (
	"cmp"
	"slices"
	"strings"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// builder gathers the claims of one object.
type builder struct {
	*Reader
	*Request
	view View

	// parser and settings belong to the notes last given to read.
	parser parser
	settings
	// pods finds the target `pods`; nil for a kind that has none.
	pods func() claim.Target

	claims []claim.Claim
	problems
}

// read takes its settings from notes, and says whether the object is to be published.
func (b *builder) read(notes []note) bool {
	if len(notes) > MaxAnnotations {
		b.add(claim.ReasonLimitExceeded, true, "the object has %d DNS annotations or options, and the limit is %d; remove some", len(notes), MaxAnnotations)
		b.skip = true
		return false
	}
	before := len(b.problems)
	b.parser = parser{notes, &b.problems}
	if b.settings = b.Reader.settings(b.parser, b.Kind); b.skip {
		b.problems = b.problems[:before]
	} else if b.frozen {
		// An unknown target keeps only addresses, and the object may have other records.
		b.problems[len(b.problems)-1].Hides = true
	}
	return !b.skip && b.withinLimit(max(len(b.hostname.value), len(b.internal.value), len(b.dynamic.value)))
}

// withinLimit is asked before names are multiplied, and again at the end.
func (b *builder) withinLimit(names int) bool {
	if names > MaxNames {
		b.claims = nil
		b.add(claim.ReasonLimitExceeded, true, "the object asks for %d names, and the limit is %d; split it", names, MaxNames)
	}
	return names <= MaxNames
}

// wantsSpec says whether the hosts in the spec are published.
func (b *builder) wantsSpec() bool { return b.asked || b.PublishAll }

// names joins the hosts of a spec, if they are wanted, with those of the
// hostname annotation and of the template.
func (b *builder) names(hosts ...string) []record.Name {
	names := slices.Concat(b.specNames(hosts), b.hostname.value)
	named := len(names) > 0 || b.hostname.given || b.internal.given || b.dynamic.given
	if !named || b.CombineTemplate {
		names = append(names, b.templateNames()...)
	}
	if len(names) == 0 && !named && b.asked && len(b.problems) == 0 && !b.ExternalDNS {
		b.add(ReasonNoNames, false, "the %s has no host to publish; add %shostname", b.Kind, Prefix)
	}
	return sortedSet(names)
}

func (b *builder) specNames(hosts []string) []record.Name {
	if !b.wantsSpec() {
		return nil
	}
	names, err := parseEach(hosts, record.ParseName)
	if err != nil {
		b.add(ReasonInvalidSpec, true, "%v", err)
	}
	return names
}

func (b *builder) templateNames() []record.Name {
	if !b.wantsSpec() && !b.hostname.given {
		return nil
	}
	names, err := parseEach(b.templated, record.ParseName)
	if err = cmp.Or(b.templateErr, err); err != nil {
		b.add(ReasonTemplateFailed, true, "--fqdn-template: %v; name the object with %shostname", err, Prefix)
	}
	return names
}

// finder finds an object's own address. It is called only if that is needed,
// because it may start a watch.
type finder func() claim.Target

func found(origin string, data []record.Datum) claim.Target {
	return claim.Target{Data: directing(sortedData(data)), Origin: origin}
}

func waitingFor(what string) claim.Target { return claim.Target{Origin: what} }

// noAddress is the finder of a kind that has no address.
func (b *builder) noAddress() claim.Target {
	return waitingFor("the annotation " + Prefix + "target, since a " + string(b.Kind) + " has no address of its own")
}

// claimAll claims names, and those of the Cloudflare dynamic DNS controller.
func (b *builder) claimAll(names []record.Name, address finder) {
	b.claimNames(slices.DeleteFunc(names, b.isDynamic), address)
	b.claimDynamic(address)
}

func (b *builder) isDynamic(name record.Name) bool {
	_, ok := slices.BinarySearch(b.dynamic.value, name)
	return ok
}

func (b *builder) claimNames(names []record.Name, address finder) {
	if len(names) > 0 {
		b.claimEach(names, b.newClaim(b.target, address))
	}
}

func (b *builder) claimDynamic(address finder) {
	if len(b.dynamic.value) == 0 {
		return
	}
	target := b.target
	if !target.given || target.from.family != own {
		target = picked[aim]{given: true, value: aim{word: aimPublicIP}, from: b.dynamic.from}
	}
	c := b.newClaim(target, address)
	if c.Target.Kind == claim.PublicIP && target.from.family == dynamicDNS {
		c.Target.Kind = claim.PublicIPv4
	}
	c.Options.Proxied = b.dynamicProxied
	b.claimEach(b.dynamic.value, c)
}

func (b *builder) claimEach(names []record.Name, c claim.Claim) {
	b.claims = slices.Grow(b.claims, len(names))
	for _, c.Name = range names {
		b.claims = append(b.claims, c)
	}
}

// newClaim is a claim that lacks only its name.
func (b *builder) newClaim(target picked[aim], address finder) claim.Claim {
	c := claim.Claim{ID: b.id, Providers: b.providers, Options: b.options, Suffix: b.suffix, Shared: b.shared}
	switch {
	case b.frozen:
		c.Target = claim.Target{Kind: claim.Fixed, Origin: "valid annotations"}
		return c
	case target.given:
		c.Target = b.resolve(target.value, address)
	default:
		c.Target = address()
	}
	if len(b.targetAt) > 0 {
		c.TargetAt = make(map[string]claim.Target, len(b.targetAt))
		for provider, at := range b.targetAt {
			c.TargetAt[provider] = b.resolve(at, address)
		}
	}
	return c
}

func (b *builder) resolve(a aim, address finder) claim.Target {
	var t claim.Target
	switch {
	case a.word == aimPublicIP:
		return claim.Target{Kind: claim.PublicIP, Origin: "the public address"}
	case a.word == aimObject:
		t = address()
	case a.word == aimPods && b.pods != nil:
		t = b.pods()
	case a.word == aimPods:
		b.add(ReasonInvalidAnnotation, false, "the target pods needs a Service with a selector, or a workload; put the name on one of those")
		t = waitingFor("a valid target")
	case len(a.data) == 0:
		t = waitingFor("a valid target")
	default:
		t = claim.Target{Data: a.data, Origin: "the target annotation"}
	}
	t.Kind = claim.Fixed
	return t
}

// keep holds on to what the object has published, without a warning.
func (b *builder) keep(why string) { b.add(claim.ReasonPending, true, "%s", why) }

// hostnameSource reads a setting that limits where names come from.
func (b *builder) hostnameSource(setting string) picked[string] {
	return pick(b.parser, setting, oneOf(definedHostsOnly, annotationOnly))
}

const (
	definedHostsOnly = "defined-hosts-only"
	annotationOnly   = "annotation-only"
)

// parseData reads addresses and host names from a status, passing over what is neither.
func parseData(values ...string) []record.Datum {
	var data []record.Datum
	for _, value := range values {
		if value == "" {
			continue
		}
		if d, err := record.ParseTarget(value); err == nil {
			data = append(data, d)
		}
	}
	return data
}

func sortedData(data []record.Datum) []record.Datum {
	if len(data) < 2 {
		return data
	}
	data = slices.Clone(data)
	slices.SortFunc(data, func(a, b record.Datum) int {
		return cmp.Or(strings.Compare(string(a.Type), string(b.Type)), strings.Compare(string(a.Value), string(b.Value)))
	})
	return slices.Compact(data)
}

// directing cuts sorted data down to what one name can hold: addresses, or else one host name.
func directing(data []record.Datum) []record.Datum {
	if i := slices.IndexFunc(data, func(d record.Datum) bool { return d.Type == record.CNAME }); i >= 0 {
		return data[:max(i, 1)]
	}
	return data
}
