package engine

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/plan"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// MayCertify says why the allow rules keep a namespace from a certificate for domain, whatever the challenge.
// The error needs a person if they refuse it, and is one to try again if that cannot be known yet.
func (e *Engine) MayCertify(ctx context.Context, namespace string, domain record.Name) error {
	var refused error
	err := e.await(ctx, func() bool {
		if e.deferred > 0 {
			return false
		}
		for _, p := range e.providers {
			if len(p.Allow) > 0 && !p.listed && len(p.zones) == 0 {
				refused = fault.TryAgain(string(claim.ReasonProviderError), "provider %s has allow rules, and has not listed the zones that they are for", p.Name)
				return p.lastingError() != nil
			}
		}
		zones := e.longestZones(withoutWildcard(domain))
		if slices.ContainsFunc(zones, e.awaitsHolders) {
			return false
		}
		refused = e.judgeCertificate(zones, namespace, domain)
		return true
	})
	if errors.Is(err, context.DeadlineExceeded) {
		return fault.TryAgain(string(claim.ReasonPending), "the allow rules for %s cannot be checked before the providers and their zones have been read", domain)
	}
	return cmp.Or(err, refused)
}

// longestZones has, for each provider, the longest zones that hold name.
func (e *Engine) longestZones(name record.Name) (zones []*providerZone) {
	longest := map[*providerState]record.Name{}
	for scope, z := range e.zonesHolding(name) {
		if own, has := longest[z.provider]; !has || own == scope {
			longest[z.provider], zones = scope, append(zones, z)
		}
	}
	return zones
}

// judgeCertificate needs a rule at one of the public zones, or, if there is none, at one of the others.
// A name that another namespace holds in any of them is refused.
func (e *Engine) judgeCertificate(zones []*providerZone, namespace string, domain record.Name) (err error) {
	deciding := e.publicZones(withoutWildcard(domain))
	if len(deciding) == 0 {
		deciding = zones
	}
	for _, z := range deciding {
		if len(z.provider.Allow) == 0 {
			err = nil
		} else {
			err = e.needsRule(z.provider, namespace, domain)
		}
		if err == nil {
			break
		}
	}
	for _, z := range zones {
		err = cmp.Or(err, e.heldByAnother(z, namespace, domain))
	}
	return err
}

// needsRule is nil if a rule gives a namespace certificates for name. A rule without address types gives none.
func (e *Engine) needsRule(p *providerState, namespace string, name record.Name) error {
	switch e.permission(p, namespace, name, plan.AddressTypes()...) {
	case denied:
		return fault.NeedsPerson(string(claim.ReasonNotAllowed),
			"no allow rule of provider %s lets namespace %q solve challenges for %s; %s", p.Name, namespace, name, p.askForRule(namespace, name))
	case labelsUnknown, byOldLabels:
		return fault.TryAgain(string(claim.ReasonSourceUnreadable), "an allow rule of provider %s needs the labels of namespace %q, which are not known at the moment", p.Name, namespace)
	}
	return nil
}

// awaitsHolders reports whether a zone's pool is about to learn who holds its names.
func (e *Engine) awaitsHolders(z *providerZone) bool {
	switch {
	case !e.hasPool(z.provider) || z.knowsHolders():
		return false
	case z.writer != nil:
		return z.writer.Status().Err == nil
	case z.client == nil:
		return z.whyNoZone() == nil
	}
	return e.term != nil // a standby never learns them
}

func (z *providerZone) knowsHolders() bool { return z.writer != nil && z.writer.Status().Synced }

// heldByAnother is nil unless a zone's pool keeps a namespace from certificates for name.
func (e *Engine) heldByAnother(z *providerZone, namespace string, name record.Name) error {
	switch {
	case !e.hasPool(z.provider) || e.permission(z.provider, namespace, name, plan.AddressTypes()...) == byName:
		return nil
	case z.client == nil && z.provider.listed: // the zone does not exist
		return nil
	case !z.knowsHolders():
		return fault.TryAgain(string(claim.ReasonProviderError), "zone %s at provider %s has not been read, so it is not known who holds %s", z.info.Name, z.provider.Name, name)
	}
	return z.pool.judgeCertificate(namespace, name).asFault(namespace, name)
}

func (o *obstacle) asFault(namespace string, name record.Name) error {
	if o == nil {
		return nil
	}
	return fault.NeedsPerson(string(claim.ReasonNotAllowed), "%s: %s; choose another name, or ask the administrator for an allow rule that names namespace %q", name, o.cause, namespace)
}

// judgeChallenge says why the rules keep a challenge from a zone.
func (e *Engine) judgeChallenge(z *providerZone, c Challenge) error {
	p := z.provider
	if !c.NeedsRule && (len(p.Allow) == 0 || c.Renews) {
		return nil
	}
	names := []record.Name{c.Domain}
	label, parent := c.Name.Split()
	redirected := label != challengeLabel || parent != withoutWildcard(c.Domain)
	if c.NeedsRule && redirected {
		// Whoever chooses the CA chooses the value, and could aim a CNAME at another's challenge.
		if names = append(names, c.Name); label == challengeLabel {
			names[1] = parent
		}
	}
	for _, name := range names {
		if err := e.needsRule(p, c.Namespace, name); err != nil {
			return err
		}
	}
	if z.pool == nil || z.writer == nil {
		return nil
	}
	if c.NeedsRule {
		// The value may as well be one that proves the domain or its wildcard to a real CA.
		names = append(names, domainOf(c.Name), domainOf(c.Name).Child("*"))
	}
	for _, name := range names {
		if err := e.heldByAnother(z, c.Namespace, name); err != nil && e.permission(p, c.Namespace, c.Domain) != byName {
			return err
		}
	}
	if redirected && e.permission(p, c.Namespace, domainOf(c.Name)) != byName {
		return z.pool.judgeChallengeAt(c.Namespace, c.Name).asFault(c.Namespace, c.Name)
	}
	return nil
}
