package view

import (
	"fmt"
	"slices"
	"strings"

	"github.com/signpost-dev/signpost/internal/base/problem"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/internal/status/authority"
)

// Types are the record types to ask a name server for: A, AAAA, and those that the zone has at the name.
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
// answers cannot be predicted: a provider may proxy, flatten or choose among them.
func (z NameInZone) Expected() (records []string) {
	for _, set := range z.Records {
		if set.Proxied || set.ID != "" || set.Alias {
			return nil
		}
		for _, v := range set.Values {
			if set.Type == record.A || set.Type == record.AAAA {
				records = append(records, authority.FormatRecord(set.Type, v))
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
	for _, m := range e.Mentions {
		if e.Wildcard == "" {
			add("%s", m.advice())
		}
	}
	if len(e.Claims) == 0 && len(e.Selections) > 0 {
		add("%s asks for this name, and no provider selects it. Change the object or a provider's select, or name a provider with signpost.dev/provider.", e.Selections[0].Object)
	} else if e.Wildcard != "" {
		add("No object asks for this name itself, but one claims %s; see `signpost explain '%[1]s'`.", e.Wildcard)
	} else if len(e.Claims)+len(e.Mentions) == 0 {
		add("No object asks for this name. To publish it, annotate a Service or Ingress with signpost.dev/hostname=%s; if one has that, look at its events.", e.Name.Name)
	}
	for _, p := range e.Problems {
		add("%s", adviceFor(p))
	}
	for _, c := range e.Claims {
		switch {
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
			if advice := e.adviceOnAnswer(z, a); advice != "" {
				add("%s", advice)
			}
		}
	}
	for _, c := range e.Certificates {
		if CertificateState(c) == "Pending" {
			add("Wait a moment: Certificate %s is being issued.", CertificateName(c))
		}
	}
	if len(steps) == 0 {
		add("Nothing to do: the name is published. Resolvers may keep an earlier answer until its TTL runs out.")
	}
	return steps
}

// adviceOnAnswer says what to do about a server's answer, or is empty. It suspects the delegation only if that led to the server.
func (e Explanation) adviceOnAnswer(z NameInZone, a authority.Answer) string {
	_, explained := e.firstError(problem.Name, aboutAnswer)
	switch {
	case explained:
		return ""
	case z.Contradicts(a) && z.ownServer:
		return fmt.Sprintf("%s does not answer what provider %s holds. Someone may have changed the zone; signpost mends that at its next check.", a.Server, z.Provider)
	case z.Contradicts(a):
		return fmt.Sprintf("%s does not answer what provider %s holds. If that lasts, run `signpost doctor`: the zone may be delegated elsewhere.", a.Server, z.Provider)
	case a.Error == "":
		return ""
	case z.builtIn && strings.HasSuffix(a.Error, "SERVFAIL"):
		return "The built-in server answers SERVFAIL until it knows the name's records, so that no resolver remembers the name as missing."
	case z.ownServer:
		return fmt.Sprintf("The server of provider %s gives no answer for the name: %s.", z.Provider, a.Error)
	}
	return fmt.Sprintf("A name server of %s could not be asked; `signpost doctor` checks the delegation.", z.Zone)
}

// adviceFor is a problem as a line of advice. The general remedy is left out if the message has its own, after a semicolon.
func adviceFor(p problem.Problem) string {
	subject := Subject(p)
	if p.Kind == problem.Name {
		subject = p.Object
	}
	text := subject + ": " + strings.TrimSuffix(p.Message, ".")
	if p.Remedy != "" && !strings.Contains(p.Message, "; ") {
		text += "; " + p.Remedy
	}
	return text + "."
}

func (m Mention) advice() string {
	command := fmt.Sprintf("`kubectl annotate --overwrite --namespace %s %s %s signpost.dev/publish=true`", m.Object.Namespace, m.Resource, m.Object.Name)
	switch strings.ToLower(strings.TrimSpace(m.Publish)) {
	case "true":
		return fmt.Sprintf("%s has this host and asks to be published, but is left out. Look at its events, and at --sources, --ingress-class and the filters.", m.Object)
	case "false":
		return fmt.Sprintf("%s has this host, and has opted out. To publish it, run %s.", m.Object, command)
	}
	return fmt.Sprintf("%s has this host, but does not ask for it to be published. Run %s.", m.Object, command)
}
