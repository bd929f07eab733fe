package engine

import (
	"slices"
	"strings"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/plan"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

const challengeLabel = "_acme-challenge"

// NamespacePlaceholder, in a name of an AllowRule, stands for the namespace that claims.
const NamespacePlaceholder = "{namespace}"

// AllowRule lets some namespaces claim some names. The zero value allows nothing.
type AllowRule struct {
	// Namespaces may hold "*", which also stands for objects that have no namespace.
	Namespaces []string
	// NamespaceLabels, if set, chooses further namespaces.
	NamespaceLabels LabelSelector
	// Names are exact, or "*.x" for everything below x, or "*" for everything.
	Names []record.Name
	// Types, if not empty, are the only types that the rule allows.
	Types []record.Type
}

// permission is what the rules give a namespace at a name, from least to most.
type permission uint8

const (
	denied permission = iota
	// labelsUnknown means that a rule may apply, and the namespace's labels are not known.
	labelsUnknown
	// byOldLabels means that a rule applies by labels that cannot be read at the moment.
	byOldLabels
	// byPool means that a rule for "*" or with a selector applies.
	byPool
	// byName means that a rule names the namespace.
	byName
)

// Namespaces is what is known of the namespaces' labels.
type Namespaces struct {
	Labels map[string]claim.LabelSet
	// Err says why Labels may be out of date.
	Err error
}

// SetNamespaces brings the labels that allow rules select by. The engine keeps the map.
func (e *Engine) SetNamespaces(now Namespaces) {
	e.update(func() {
		before := e.namespaces
		e.namespaces = now
		// Labels that go out of date change nothing at once: they only keep new names back.
		recovered := before.Err != nil && now.Err == nil
		changed := map[string]bool{}
		for namespace := range e.quotas {
			was, known := before.Labels[namespace]
			if is, knownNow := now.Labels[namespace]; recovered || was != is || known != knownNow {
				changed[namespace] = true
			}
		}
		if len(changed) == 0 {
			return
		}
		for _, o := range e.objects {
			if changed[o.Namespace] {
				for _, en := range o.entries {
					e.replan(en)
				}
			}
		}
	})
}

func (r *AllowRule) coversName(namespace string, name record.Name) bool {
	return slices.ContainsFunc(r.Names, func(pattern record.Name) bool {
		if strings.Contains(string(pattern), NamespacePlaceholder) {
			return namespace != "" && name.Matches(record.Name(strings.ReplaceAll(string(pattern), NamespacePlaceholder, namespace)))
		}
		return pattern == "*" || name.Matches(pattern)
	})
}

func (r *AllowRule) permissionOf(namespace string, known Namespaces) permission {
	switch {
	case slices.Contains(r.Namespaces, namespace):
		return byName
	case slices.Contains(r.Namespaces, "*"):
		return byPool
	case r.NamespaceLabels == nil || namespace == "":
		return denied
	}
	switch labels, ok := known.Labels[namespace]; {
	case !ok:
		return labelsUnknown
	case !r.NamespaceLabels(labels):
		return denied
	case known.Err != nil:
		return byOldLabels
	}
	return byPool
}

// permission is the most that a provider's rules give a namespace at name, for any of the types. No types stand for all.
func (e *Engine) permission(p *providerState, namespace string, name record.Name, types ...record.Type) (most permission) {
	for i := range p.Allow {
		r := &p.Allow[i]
		coversType := len(r.Types) == 0 || len(types) == 0 || slices.ContainsFunc(types, func(t record.Type) bool { return slices.Contains(r.Types, t) })
		if given := r.permissionOf(namespace, e.namespaces); given > most && coversType && r.coversName(namespace, name) {
			most = given
		}
	}
	return most
}

// permissionFor is the least that the rules give an entry for any type of its data, with that type.
func (e *Engine) permissionFor(en *entry, p *providerState, data []record.Datum) (least permission, of record.Type) {
	namespace := en.object.Namespace
	if len(data) == 0 {
		least, of = e.permission(p, namespace, en.Name, plan.AddressTypes()...), record.A
	}
	for i, d := range data {
		if i > 0 && d.Type == data[i-1].Type {
			continue
		}
		if given := e.permission(p, namespace, en.Name, d.Type); i == 0 || given < least {
			least, of = given, d.Type
		}
	}
	// Whoever has a challenge name can get a certificate for the name above it.
	if domain, ok := challengedDomain(en.Name); ok && least < byName {
		least = min(least, e.permission(p, namespace, domain))
	}
	return least, of
}

// challengedDomain is the name whose ACME challenges stand at or above name, if there is one.
func challengedDomain(name record.Name) (record.Name, bool) {
	domain, ok := strings.CutPrefix(string(name), challengeLabel+".")
	if !ok {
		_, domain, ok = strings.Cut(string(name), "."+challengeLabel+".")
	}
	return record.Name(domain), ok
}

func delegates(data []record.Datum) bool {
	return slices.ContainsFunc(data, func(d record.Datum) bool { return d.Type.Delegates() })
}

// askForRule is the advice for a claim that needs a rule.
func (p *providerState) askForRule(namespace string, name record.Name) string {
	advice := "ask the administrator for one, such as --allow " + namespace + "=" + string(name)
	if len(p.Allow) == 0 {
		advice += ", together with rules for all other names: once there is a rule, the names that none covers are refused, and their removal waits for approval"
	}
	return advice
}

// admission is how the rules judge one claim at one provider.
type admission struct {
	permission
	// refused, if it has failed, means that the claim has no right to its name, and must not compete for it.
	refused claim.Verdict
	// undecided, if it has failed, means that the claim keeps what it has and gets nothing new.
	undecided claim.Verdict
}

func notAllowed(format string, args ...any) admission {
	return admission{refused: claim.Failure(claim.ReasonNotAllowed, format, args...)}
}

// admit judges a claim by the rules alone, whoever else wants its name.
func (e *Engine) admit(en *entry, p *providerState, data []record.Datum) admission {
	namespace := en.object.Namespace
	if mark.Reserved(en.Name) {
		return notAllowed("names with a label that starts with _signpost are kept for ownership marks; choose another")
	}
	domain, isChallenge := challengedDomain(en.Name)
	switch {
	case len(p.Allow) > 0:
	case delegates(data):
		return notAllowed("NS and DS records need an allow rule; %s", p.askForRule(namespace, en.Name))
	case isChallenge:
		return notAllowed("%s names need an allow rule; %s", challengeLabel, p.askForRule(namespace, en.Name))
	default:
		return admission{}
	}
	switch given, typ := e.permissionFor(en, p, data); {
	case given == labelsUnknown:
		return admission{permission: given, undecided: e.awaitLabels(namespace)}
	case given != denied:
		return admission{permission: given}
	case e.permission(p, namespace, en.Name) == denied:
		return notAllowed("no allow rule lets namespace %q claim this name; ask the administrator for one, or choose another name", namespace)
	case e.permission(p, namespace, en.Name, typ) == denied:
		return notAllowed("no allow rule lets namespace %q have %s records at this name; ask the administrator for one, or choose another type", namespace, typ)
	}
	return notAllowed("this name proves control of %s, which no allow rule gives to namespace %q; %s", domain, namespace, p.askForRule(namespace, en.Name))
}

func (e *Engine) awaitLabels(namespace string) claim.Verdict {
	cause := "it has not been seen"
	if e.namespaces.Err != nil {
		cause = "namespaces cannot be read; see the operator's log"
	}
	return claim.Failure(claim.ReasonSourceUnreadable, "an allow rule needs the labels of namespace %q, and %s; what is published stays", namespace, cause)
}

// refuseContent refuses what a claim asks for, while it keeps what it has.
func (e *Engine) refuseContent(en *entry, data []record.Datum) claim.Verdict {
	forged := func(d record.Datum) bool {
		return d.Type == record.TXT && (mark.Resembles(string(d.Value)) || e.config.ExternalDNS.Reads(d.Value))
	}
	switch comment := en.Options.Comment.Value; {
	case en.overQuota:
		return claim.Failure(claim.ReasonLimitExceeded, "namespace %q claims more than %d names; remove some, or raise --max-names-per-namespace", en.object.Namespace, e.config.MaxNames)
	case slices.ContainsFunc(data, forged):
		return claim.Failure(claim.ReasonNotAllowed, "a TXT value reads as an ownership mark; change its text")
	case comment != "" && mark.Resembles(comment):
		return claim.Failure(claim.ReasonNotAllowed, "the comment reads as an ownership mark; change its text")
	}
	return claim.Verdict{}
}
