package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/internal/status/authority"
)

// Types are those worth asking a name server for.
func (z NameInZone) Types() []record.Type {
	types := []record.Type{record.A, record.AAAA}
	for _, set := range z.Records {
		if !slices.Contains(types, set.Type) {
			types = append(types, set.Type)
		}
	}
	return types
}

// Expected lists the addresses that the zone's name servers must give. Other
// sets cannot be foretold: a provider may proxy, flatten or choose among them.
func (z NameInZone) Expected() (records []string) {
	for _, set := range z.Records {
		if set.Proxied || set.ID != "" || set.Alias {
			return nil
		}
		for _, v := range set.Values {
			if set.Type == record.A || set.Type == record.AAAA {
				records = append(records, authority.Spell(set.Type, v))
			}
		}
	}
	return records
}

// Contradicts reports whether a server's answer lacks something that the provider holds.
func (z NameInZone) Contradicts(a authority.Answer) bool {
	return a.Error == "" && slices.ContainsFunc(z.Expected(), func(r string) bool { return !slices.Contains(a.Records, r) })
}

// advise lists what the reader should do about the name.
func (e Explanation) advise() (steps []string) {
	add := func(format string, args ...any) {
		if step := fmt.Sprintf(format, args...); !slices.Contains(steps, step) {
			steps = append(steps, step)
		}
	}
	if len(e.Claims) == 0 && len(e.Selections) > 0 {
		add("%s asks for this name, and no provider selects it. Change the object or a provider's select, or name a provider with signpost.dev/provider.", e.Selections[0].Object)
	} else if e.Wildcard != "" {
		add("No object asks for this name itself, but one claims %s; see `signpost explain '%[1]s'`.", e.Wildcard)
	} else if len(e.Claims) == 0 {
		add("No object asks for this name. To publish it, annotate a Service or Ingress with signpost.dev/hostname=%s; if one has that, look at its events.", e.Name.Name)
	}
	for _, c := range e.Claims {
		switch {
		case c.State.Troubled():
			add("%s: %s.", c.Object, strings.TrimSuffix(c.Message, "."))
		case c.Reason == string(claim.ReasonDryRun):
			add("A change is due, and --dry-run keeps it back.")
		case c.State == Pending:
			add("Wait a moment: the name is being written.")
		}
	}
	for _, z := range e.Zones {
		if z.Held != "" {
			add("A change to this name is held (%s). See `signpost status`, and release it with `signpost approve`.", z.Held)
		}
		for _, a := range z.Answers {
			if z.Contradicts(a) {
				add("%s does not answer what provider %s holds. If that lasts, run `signpost doctor`: the zone may be delegated elsewhere.", a.Server, z.Provider)
			} else if a.Error != "" {
				add("A name server of %s could not be asked; `signpost doctor` checks the delegation.", z.Zone)
			}
		}
	}
	for _, c := range e.Certificates {
		if c.Reason != "" {
			add("Certificate %s/%s: %s.", c.Namespace, c.Name, strings.TrimSuffix(c.Cause, "."))
		}
	}
	if len(steps) == 0 {
		add("Nothing to do: the name is published. Resolvers may keep an earlier answer until its TTL runs out.")
	}
	return steps
}
