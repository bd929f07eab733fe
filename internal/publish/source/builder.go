package source

import (
	"slices"
	"sync"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// builder gathers the claims of one object.
type builder struct {
	*Reader
	*Request
	view View

	// parser and settings are those of the annotations last given to read.
	parser parser
	settings
	// pods finds the target `pods`; nil for a kind that has none.
	pods func() claim.Target

	claims []claim.Claim
	problems
	usage
	// parentUnreadable says that a Gateway which might add addresses to the names could not be judged.
	parentUnreadable bool
	// hasNodePorts says that the names would have SRV records, even if those are not published.
	hasNodePorts bool
	// invalidEntries are those of a DNSEndpoint whose name parses.
	invalidEntries map[nameAndType]bool
}

// builders saves allocating one for each object: a builder is several times as large as the
// claims that it makes. So nothing that Claims returns may point into its builder.
var builders = sync.Pool{New: func() any { return &builder{} }}

// read takes the settings from annotations, and says whether to go on and make claims.
func (b *builder) read(annotations []annotation) bool {
	b.optedOut = false
	if !b.countAnnotations(annotations) {
		return false
	}
	before := b.problems
	b.parser = parser{annotations, &b.problems}
	if b.settings = b.parseSettings(b.parser, b.Kind); b.optedOut {
		b.problems = before
		return false
	}
	if b.keepRecords && len(b.failures) == 0 {
		// An unknown target keeps only addresses, and the object may have other records.
		b.escalateWarnings()
	}
	return b.namesWithinLimit(max(len(b.hostname.value), len(b.internal.value), len(b.dynamic.value)))
}

// wantsSpec says whether the hosts in the spec are published.
func (b *builder) wantsSpec() bool { return b.publishesSpec || b.PublishAll }

// asksByItself says whether the object's annotations, and not just a flag, ask for names.
func (b *builder) asksByItself() bool { return b.publishesSpec || b.hostname.given }

// explainNoClaims tells an object that asks for names why it gets none, unless another problem does.
func (b *builder) explainNoClaims(reason claim.Reason, format string, args ...any) {
	if b.none() && !b.QuietWithoutNames {
		b.warn(reason, format, args...)
	}
}

// names joins the hosts of a spec, if they are wanted, with those of the
// hostname annotation and of the template.
func (b *builder) names(hosts ...string) []record.Name {
	names := slices.Concat(b.specNames(hosts), b.hostname.value)
	named := len(names) > 0 || b.hostname.given || b.internal.given || b.dynamic.given
	if !named || b.CombineTemplate {
		names = append(names, b.templateNames()...)
	}
	if len(names) == 0 && !named && b.publishesSpec {
		b.explainNoClaims(ReasonNoNames, "the %s has no host to publish; add %shostname", b.Kind, Prefix)
	}
	return sortedSet(names)
}

func (b *builder) specNames(hosts []string) []record.Name {
	if !b.wantsSpec() {
		return nil
	}
	names, err := parseEach(hosts, record.ParseName)
	if err != nil {
		b.fail(ReasonInvalidSpec, "%v", err)
	}
	return names
}

// addressFunc finds an object's own address. It is called only if that is
// needed, because it may start a watch.
type addressFunc func() claim.Target

// noAddress is the addressFunc of a kind that has no address.
func (b *builder) noAddress() claim.Target {
	return waitingFor("the annotation " + Prefix + "target, since a " + string(b.Kind) + " has no address of its own")
}

// claimAll claims names, and those of the Cloudflare dynamic DNS controller's annotation.
func (b *builder) claimAll(names []record.Name, address addressFunc) {
	b.claimNames(slices.DeleteFunc(names, b.isDynamic), address)
	b.claimDynamic(address)
}

func (b *builder) isDynamic(name record.Name) bool {
	_, ok := slices.BinarySearch(b.dynamic.value, name)
	return ok
}

func (b *builder) claimNames(names []record.Name, address addressFunc) {
	if len(names) > 0 {
		b.claimEach(names, b.newClaim(b.target, address))
	}
}

func (b *builder) claimDynamic(address addressFunc) {
	if len(b.dynamic.value) == 0 {
		return
	}
	target := b.target
	if !target.given || target.from.family != own {
		target = parsed[targetValue]{given: true, value: targetValue{word: targetPublicIP}, from: b.dynamic.from}
	}
	c := b.newClaim(target, address)
	if c.Target.Kind == claim.PublicIP && target.from.family == dynamicDNS {
		c.Target.Kind = claim.PublicIPv4
	}
	c.Options.Proxied = b.dynamicProxied
	b.claimEach(b.dynamic.value, c)
}

// claimEach adds a copy of c for each name.
func (b *builder) claimEach(names []record.Name, c claim.Claim) {
	if !b.countClaims(len(names), c) {
		return
	}
	b.claims = slices.Grow(b.claims, len(names))
	for _, c.Name = range names {
		b.claims = append(b.claims, c)
	}
}

// newClaim is a claim that lacks only its name.
func (b *builder) newClaim(target parsed[targetValue], address addressFunc) claim.Claim {
	c := claim.Claim{ID: b.id, Providers: b.providers, Options: b.options, Suffix: b.suffix, Shared: b.shared}
	switch {
	case b.keepRecords:
		c.Target = invalidTarget("valid annotations")
		return c
	case target.given:
		c.Target = b.resolve(target, address)
	default:
		c.Target = address()
	}
	if b.check.given || b.fallback.given {
		c.Failover = &claim.Failover{Check: b.check.value}
	}
	if b.fallback.given {
		c.Failover.Fallback = new(b.resolve(b.fallback, address))
	}
	if len(b.targetAt) > 0 {
		c.TargetAt = make(map[string]claim.Target, len(b.targetAt))
		for provider, at := range b.targetAt {
			c.TargetAt[provider] = b.resolve(at, address)
		}
	}
	return c
}

// resolve turns a target annotation into a target.
func (b *builder) resolve(target parsed[targetValue], address addressFunc) claim.Target {
	var t claim.Target
	switch v := target.value; {
	case v.word == targetPublicIP:
		return claim.Target{Kind: claim.PublicIP, Origin: "the public address"}
	case v.word == targetObject:
		t = address()
	case v.word == targetPods && b.pods != nil:
		t = b.pods()
	case v.word == targetPods:
		b.fail(ReasonInvalidAnnotation, "the target pods needs a Service with a selector, or a workload; put the name on one of those")
		t = invalidTarget("a valid target")
	case len(v.data) == 0:
		t = invalidTarget("a valid target")
	default:
		t = claim.Target{Data: v.data, Partial: target.invalid, Origin: "the target annotation"}
	}
	t.Kind = claim.Fixed
	return t
}

// hostnameSource reads a setting that limits where names come from.
func (b *builder) hostnameSource(setting string) parsed[string] {
	return parseSetting(b.parser, setting, oneOf(definedHostsOnly, annotationOnly))
}

const (
	definedHostsOnly = "defined-hosts-only"
	annotationOnly   = "annotation-only"
)
