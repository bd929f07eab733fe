package doctor

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/internal/base/problem"
	"github.com/signpost-dev/signpost/internal/cert/summary"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/internal/status/view"
)

// Certificates is the running part that issues certificates.
type Certificates interface {
	CAAIdentities(context.Context, summary.Issuer) ([]string, error)
	// TryWrite returns the problem that keeps any Certificate from being written, if there is one.
	TryWrite(context.Context) (_ problem.Problem, blocked bool)
}

func (in Install) certificates(ctx context.Context) []view.Check {
	if in.Certificates == nil {
		if in.Cluster != nil && in.Cluster.Certificates {
			return []view.Check{certificates.skip("only the running operator can tell")}
		}
		return nil
	}
	checks := in.problemChecks(certificates, view.Failure, func(p problem.Problem) bool { return p.Kind == problem.Issuer || p.Kind == problem.Certificate })
	if p, blocked := in.Certificates.TryWrite(ctx); blocked {
		checks = append(checks, certificates.check(view.Failure, p.Remedy, "%s: %s", p.Reason, p.Message))
	}
	if len(checks) == 0 {
		checks = append(checks, certificates.ok("%s and %s have no problem", view.Count(len(in.Status.Issuers), "issuer"), view.Count(len(in.Status.Certificates), "certificate")))
	}
	return checks
}

// caa looks for CAA records that will make a CA refuse the next order.
func (in Install) caa(ctx context.Context) (checks []view.Check) {
	lookups := &caaLookups{query: in.Resolver.Query}
	for _, issuer := range in.Status.Issuers {
		own := slices.DeleteFunc(slices.Clone(in.Status.Certificates), func(c summary.Certificate) bool { return !issuer.ACME || !issuer.Issues(c) })
		if len(own) == 0 {
			continue
		}
		name := issuer.Kind + " " + view.IssuerName(issuer)
		identities, err := in.Certificates.CAAIdentities(ctx, issuer)
		if err != nil {
			checks = append(checks, caa.skip("%s: %v", name, err))
			continue
		}
		found := inParallel(own, func(c summary.Certificate) []view.Check { return lookups.check(ctx, c, identities) })
		if len(found) == 0 {
			found = []view.Check{caa.ok("no CAA record forbids the CA of %s", name)}
		}
		checks = append(checks, limitChecks(caa, found)...)
	}
	return checks
}

// caaLookups asks for each name once, since certificates share their parents.
type caaLookups struct {
	query   func(context.Context, record.Name, uint16) (*dns.Msg, error)
	answers sync.Map // from record.Name to func() ([]*dns.CAA, error)
}

// check gives the first finding among a certificate's names.
func (l *caaLookups) check(ctx context.Context, c summary.Certificate, identities []string) []view.Check {
	for _, text := range c.Names {
		name, err := record.ParseName(text)
		if err != nil {
			continue // An address has no CAA record.
		}
		at, records, err := l.relevant(ctx, name)
		subject := fmt.Sprintf("Certificate %s, for %s", view.CertificateName(c), name)
		switch tag, allowed := permits(records, name.IsWildcard(), identities); {
		case err != nil:
			return []view.Check{caa.check(view.Warning, "if the CA cannot look it up either, it will refuse; check the zone's name servers", "%s: the CAA record at %s cannot be looked up: %v", subject, at, err)}
		case allowed:
		case len(identities) == 0:
			return []view.Check{caa.check(view.Warning, "check that it names your CA", "%s: the CAA record at %s limits who may issue, and the CA does not say what it is called there", subject, at)}
		case tag != "issue" && tag != "issuewild":
			return []view.Check{caa.check(view.Failure, "correct the tag, or remove the record", "%s: the CAA record at %s has the critical tag %q, which CAs do not know", subject, at, tag)}
		default:
			return []view.Check{caa.check(view.Failure, fmt.Sprintf("add `%s CAA 0 %s %q`", at.FQDN(), tag, identities[0]), "%s: the CAA record at %s forbids the CA %s", subject, at, identities[0])}
		}
	}
	return nil
}

// relevant finds the nearest CAA records at or above a name (RFC 8659, section 3). It leaves out the top-level domain.
func (l *caaLookups) relevant(ctx context.Context, name record.Name) (at record.Name, records []*dns.CAA, err error) {
	for at = record.Name(strings.TrimPrefix(string(name), "*.")); at.Parent() != ""; at = at.Parent() {
		if records, err = l.at(ctx, at); err != nil || len(records) > 0 {
			break
		}
	}
	return at, records, err
}

func (l *caaLookups) at(ctx context.Context, name record.Name) ([]*dns.CAA, error) {
	stored, _ := l.answers.LoadOrStore(name, sync.OnceValues(func() (records []*dns.CAA, _ error) {
		reply, err := l.query(ctx, name, dns.TypeCAA)
		if err != nil {
			return nil, err
		}
		for _, rr := range reply.Answer {
			if r, ok := rr.(*dns.CAA); ok {
				records = append(records, r)
			}
		}
		return records, nil
	}))
	answer, _ := stored.(func() ([]*dns.CAA, error))
	return answer()
}

var knownCAATags = []string{"issue", "issuewild", "iodef", "issuemail", "issuevmc", "contactemail", "contactphone"}

// permits reports whether records let a CA issue, and which tag decides that.
func permits(records []*dns.CAA, wildcard bool, identities []string) (tag string, allowed bool) {
	const critical = 128
	issuers := map[string][]string{}
	for _, r := range records {
		if tag = strings.ToLower(r.Tag); r.Flag&critical != 0 && !slices.Contains(knownCAATags, tag) {
			return tag, false
		}
		domain, _, _ := strings.Cut(r.Value, ";")
		issuers[tag] = append(issuers[tag], strings.TrimSpace(domain))
	}
	if tag = "issue"; wildcard && len(issuers["issuewild"]) > 0 {
		tag = "issuewild"
	}
	return tag, len(issuers[tag]) == 0 || slices.ContainsFunc(issuers[tag], func(domain string) bool {
		return slices.ContainsFunc(identities, func(own string) bool { return strings.EqualFold(own, domain) })
	})
}
