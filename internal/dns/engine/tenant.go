package engine

import (
	"slices"
	"strings"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

const challengeLabel = "_acme-challenge"

// AllowRule lets some namespaces claim some names.
type AllowRule struct {
	// Namespaces may hold "*", which also stands for objects that have no namespace.
	Namespaces []string
	// Names are exact, or "*.x" for everything below x, or "*" for everything.
	Names []record.Name
}

// ruleFor reports whether a rule lets namespace claim name.
func (p *providerState) ruleFor(namespace string, name record.Name) bool {
	return slices.ContainsFunc(p.Allow, func(r AllowRule) bool {
		return (slices.Contains(r.Namespaces, namespace) || slices.Contains(r.Namespaces, "*")) &&
			(slices.Contains(r.Names, "*") || slices.ContainsFunc(r.Names, name.Matches))
	})
}

// askForRule is the advice for a claim that needs a rule.
func (p *providerState) askForRule(namespace string, name record.Name) string {
	advice := "ask the administrator for one, such as --allow " + namespace + "=" + string(name)
	if len(p.Allow) == 0 {
		advice += ", together with rules for all other names: once there is a rule, the names that none covers are refused, and their removal waits for approval"
	}
	return advice
}

// admit refuses a claim that has no right to its name, and so must not compete for it.
func admit(en *entry, p *providerState, data []record.Datum) claim.Verdict {
	namespace := en.object.Namespace
	switch {
	case mark.Reserved(en.Name):
		return refusal(claim.ReasonNotAllowed, "names with a label that starts with _signpost are kept for ownership marks; choose another")
	case p.ruleFor(namespace, en.Name):
	case len(p.Allow) > 0:
		return refusal(claim.ReasonNotAllowed, "no allow rule lets namespace %q claim this name; ask the administrator for one, or choose another name", namespace)
	case slices.ContainsFunc(data, func(d record.Datum) bool { return d.Type.Delegates() }):
		return refusal(claim.ReasonNotAllowed, "NS and DS records need an allow rule; %s", p.askForRule(namespace, en.Name))
	case strings.Contains("."+string(en.Name), "."+challengeLabel+"."):
		return refusal(claim.ReasonNotAllowed, "%s names need an allow rule; %s", challengeLabel, p.askForRule(namespace, en.Name))
	}
	return claim.Verdict{}
}

// refuseContent refuses what a claim asks for, while it keeps what it has.
func (e *Engine) refuseContent(en *entry, data []record.Datum) claim.Verdict {
	forged := func(d record.Datum) bool {
		return d.Type == record.TXT && (mark.Resembles(string(d.Value)) || e.config.ExternalDNS.Reads(d.Value))
	}
	switch comment := en.Options.Comment.Value; {
	case en.overQuota:
		return refusal(claim.ReasonLimitExceeded, "namespace %q claims more than %d names; remove some, or raise --max-names-per-namespace", en.object.Namespace, e.config.MaxNames)
	case slices.ContainsFunc(data, forged):
		return refusal(claim.ReasonNotAllowed, "a TXT value reads as an ownership mark; change its text")
	case comment != "" && mark.Resembles(comment):
		return refusal(claim.ReasonNotAllowed, "the comment reads as an ownership mark; change its text")
	}
	return claim.Verdict{}
}
