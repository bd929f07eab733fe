package engine

import (
	"cmp"
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/plan"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// resolution is a target with nothing symbolic left in it.
type resolution struct {
	data   []record.Datum
	origin string
	// unknown has the types for which there may be values that we do not know.
	unknown []record.Type
	// unconfirmed has the types whose data may be older than the record.
	unconfirmed []record.Type
	// isFallback says that the data is the fallback's, because of carrier NAT.
	isFallback bool
	// verdict says why there is no data that can be used.
	verdict claim.Verdict
}

// targetAt is where an entry's name points at a provider.
func (e *Engine) targetAt(en *entry, p *providerState) claim.Target {
	t, ok := en.TargetAt[p.Name]
	if !ok {
		t = p.selectedTarget(en)
	}
	switch {
	case t.Kind != claim.Default:
	case p.DefaultPublicIP:
		return claim.Target{Kind: claim.PublicIP}
	case len(p.DefaultData) > 0:
		return claim.Target{Data: p.DefaultData, Origin: "the provider's default target"}
	case p.DefaultService.Name != "":
		return e.serviceAddresses[p.DefaultService]
	}
	return t
}

func (e *Engine) resolveTarget(en *entry, p *providerState) resolution {
	t := e.targetAt(en, p)
	switch {
	case t.Kind.Public() && t.Kind != claim.PublicIPv6 && e.address.behindCarrierNAT():
		return e.fallbackFromCarrierNAT(en, p, e.address.resolve(t.Kind, en.Suffix))
	case t.Kind.Public():
		return e.address.resolve(t.Kind, en.Suffix)
	case len(t.Data) == 0:
		return resolution{origin: t.Origin, unknown: plan.AddressTypes(), verdict: waitingFor(cmp.Or(t.Origin, "a target"))}
	case t.Partial:
		return resolution{data: t.Data, origin: t.Origin, unknown: plan.TypesInClass(t.Data[0].Type)}
	}
	return resolution{data: t.Data, origin: t.Origin}
}

func waitingFor(what string) claim.Verdict {
	return claim.Verdict{State: claim.Waiting, Reason: claim.ReasonWaitingForTarget, Message: "waiting for " + what + "; what is published stays"}
}

// keptVerdict is for a name that stays only because its object is incomplete.
func (o *object) keptVerdict() claim.Verdict {
	return waitingFor("the problem of " + o.String() + " to be mended, since it may still ask for this name")
}

// resolve turns an entry into wants for name at a zone, one for each class of
// type. An entry that has no say there gives no want, and the reason.
func (e *Engine) resolve(en *entry, z *providerZone, name record.Name, evidence *evidence) ([]plan.Want, claim.Verdict) {
	target := e.resolveTarget(en, z.provider)
	if z.info.BothFamilies && e.targetAt(en, z.provider).Kind.Public() {
		target = e.address.forBothFamilies(target)
	}
	admission := e.admit(en, z.provider, target.data)
	if admission.refused.State == claim.Failed {
		evidence.refuse(en.object.by)
		return nil, admission.refused
	}
	o := en.object
	blank := plan.Want{
		Object: o.Ref, Created: o.Created, By: o.by, Labels: en.Labels, Shared: en.Shared,
		Unconfirmed: target.unconfirmed, Verdict: target.verdict, LastKnown: en.lastKnown, Listed: en.listed, MayHaveOthers: en.listed && o.neverComplete,
	}
	if r := en.resultAt(z); r != nil {
		blank.New = !r.everWritten
	}
	if en.missing {
		blank.Unknown, blank.OnlyLastKnown = plan.TypesInClass(en.class()), len(target.unknown) == 0
		blank.LastKnown, blank.Verdict = slices.Concat(en.lastKnown, target.data), o.keptVerdict()
		return []plan.Want{blank}, claim.Verdict{}
	}
	var wants []plan.Want
	if len(target.unknown) > 0 && e.targetAt(en, z.provider).Kind.Public() {
		blank.Former = e.formerAddresses.values(en.Suffix)
	}
	if len(target.unknown) > 0 {
		wants = append(wants, blank)
		wants[0].Unknown = target.unknown
	}
	for _, wish := range wishes(name, en.Claim, target.data) {
		if e.config.Types != nil && !slices.Contains(e.config.Types, wish.Type) {
			continue
		}
		i := slices.IndexFunc(wants, func(w plan.Want) bool { return plan.SameClass(w.Type(), wish.Type) })
		if i < 0 {
			i, wants = len(wants), append(wants, blank)
		}
		wants[i].Wishes = append(wants[i].Wishes, wish)
	}
	if len(wants) == 0 {
		return nil, claim.Failure(claim.ReasonNotAllowed, "%s is not among the record types that are managed", target.data[0].Type)
	}
	for i := range wants {
		e.addChecks(&wants[i], en, z, name, target)
	}
	if v := cmp.Or(admission.undecided, e.refuseContent(en, target.data)); v.State == claim.Failed {
		for i := range wants {
			wants[i].Refuse(v)
		}
	}
	return wants, claim.Verdict{}
}

// wishes groups data by type. A CNAME can have one value and no company, so
// addresses win over host names, and the first host name over the others.
func wishes(name record.Name, c *claim.Claim, data []record.Datum) (all []record.Wish) {
	hasAddress := slices.ContainsFunc(data, func(d record.Datum) bool { return d.Type.Directs() && d.Type != record.CNAME })
	for _, d := range data {
		if d.Type == record.CNAME && hasAddress {
			continue
		}
		i := slices.IndexFunc(all, func(w record.Wish) bool { return w.Type == d.Type })
		if i < 0 {
			i, all = len(all), append(all, record.Wish{Name: name, Key: record.Key{Type: d.Type, ID: c.ID}, Options: c.Options})
		}
		all[i].Values = append(all[i].Values, d.Value)
	}
	for i := range all {
		slices.Sort(all[i].Values)
		if all[i].Values = slices.Compact(all[i].Values); all[i].Type == record.CNAME {
			all[i].Values = all[i].Values[:1]
		}
	}
	return all
}
