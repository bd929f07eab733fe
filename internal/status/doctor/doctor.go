// Package doctor looks for what is set up wrong, and gives a remedy for each finding. It writes nothing.
package doctor

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/signpost-dev/signpost/internal/base/problem"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/lookup"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/internal/publish/publicip"
	"github.com/signpost-dev/signpost/internal/status/view"
)

// timeout bounds a whole examination.
const timeout = 30 * time.Second

// Install is what is examined.
type Install struct {
	Status view.Status
	// Contents is what the zones hold at a name.
	Contents func(record.Name) []view.NameInZone
	// AskSources asks every address source afresh.
	AskSources func(context.Context) []publicip.State
	Resolver   lookup.Resolver
	// Cluster is nil when manifests come from files.
	Cluster *Cluster
	// Certificates is nil unless that part is running.
	Certificates Certificates
}

// Examine runs all checks in parallel.
func Examine(ctx context.Context, in Install) view.Diagnosis {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	parts := []func(context.Context) []view.Check{in.providers, in.delegation, in.address, in.objects, in.names, in.certificates, in.caa, in.rights, in.otherWriters}
	return view.Diagnosis{Checks: inParallel(parts, func(part func(context.Context) []view.Check) []view.Check { return part(ctx) })}
}

// inParallel calls f for up to 16 items at once, and joins the results in the order of the items.
func inParallel[T, U any](items []T, f func(T) []U) []U {
	results, slots := make([][]U, len(items)), make(chan struct{}, 16)
	var wg sync.WaitGroup
	for i, item := range items {
		slots <- struct{}{}
		wg.Go(func() {
			results[i] = f(item)
			<-slots
		})
	}
	wg.Wait()
	return slices.Concat(results...)
}

// topic is what a check is about.
type topic string

func (t topic) check(result view.Result, remedy, format string, args ...any) view.Check {
	return view.Check{Topic: string(t), Result: result, Message: fmt.Sprintf(format, args...), Remedy: remedy}
}

func (t topic) ok(format string, args ...any) view.Check {
	return t.check(view.OK, "", format, args...)
}

func (t topic) skip(format string, args ...any) view.Check {
	return t.check(view.Skipped, "", format, args...)
}

const (
	credentials  topic = "credentials"
	zoneAccess   topic = "zone access"
	delegation   topic = "delegation"
	sources      topic = "address sources"
	carrierNAT   topic = "carrier NAT"
	objects      topic = "objects"
	dnsNames     topic = "names"
	certificates topic = "certificates"
	caa          topic = "CAA"
	rbac         topic = "RBAC"
	otherWriters topic = "rivals"
)

func (in Install) providers(context.Context) (checks []view.Check) {
	if len(in.Status.Providers) == 0 {
		checks = append(checks, credentials.check(view.Warning, "set CF_API_TOKEN, pass --provider, or create a DNSProvider", "there is no provider, so no name is published"))
	}
	for _, p := range in.Status.Providers {
		switch {
		case p.HasNoZones():
			checks = append(checks, zoneAccess.check(view.Failure, "give the credential access to the zone, and check --zone or spec.zones", "provider %s lists no zone", p.Name))
		case p.Error != "":
			checks = append(checks, credentials.check(view.Failure, "check the provider's address, and that its credential is current and may list zones", "provider %s: %s", p.Name, p.Error))
		case !p.Listed:
			checks = append(checks, credentials.skip("provider %s has not answered yet", p.Name))
		case slices.ContainsFunc(p.Zones, func(z view.Zone) bool { return z.Synced && z.Error == "" }):
			checks = append(checks, credentials.ok("provider %s gives access to %s", p.Name, view.Count(len(p.Zones), "zone")))
		}
		for _, z := range p.Zones {
			if z.Error != "" {
				checks = append(checks, zoneAccess.check(view.Failure, "check the provider's address and credential, which must be allowed to read and edit this zone's records", "%s at %s: %s", z.Name, p.Name, z.Error))
			} else if !z.Synced {
				checks = append(checks, zoneAccess.skip("%s at %s has not been read by this replica", z.Name, p.Name))
			} else if p.Error == "" {
				checks = append(checks, zoneAccess.ok("%s at %s can be read, and has %s of ours (writing is not tried)", z.Name, p.Name, view.Count(z.Owned, "name")))
			}
		}
	}
	if names := in.namesWith(claim.ReasonNoZone); len(names) > 0 && len(in.Status.Providers) > 0 {
		checks = append(checks, zoneAccess.check(view.Warning, "add the zone to a provider, or correct the name", "no provider has a zone for %s", view.JoinFew(names)))
	}
	return checks
}

func (in Install) objects(context.Context) (checks []view.Check) {
	for _, cause := range in.Status.Unread {
		checks = append(checks, objects.check(view.Failure, problem.RemedyFor(string(claim.ReasonSourceUnreadable)), "%s", cause))
	}
	// A DNSProvider's object may have a problem that its provider does not have.
	ofObject := func(p problem.Problem) bool {
		return p.Kind == problem.Object || p.Kind == problem.Provider && p.Object != ""
	}
	mistakes := map[string]bool{}
	for _, p := range in.Status.ObjectProblems {
		mistakes[p.Reason] = true
	}
	// A mistake in asking for a name is only a warning, since what is published stays.
	return slices.Concat(checks,
		in.problemChecks(objects, view.Failure, func(p problem.Problem) bool { return ofObject(p) && !mistakes[p.Reason] }),
		in.problemChecks(objects, view.Warning, func(p problem.Problem) bool { return ofObject(p) && mistakes[p.Reason] }))
}

// names reports the problems of names that no other check covers.
func (in Install) names(context.Context) []view.Check {
	elsewhere := []claim.Reason{claim.ReasonNoZone, claim.ReasonConflict, claim.ReasonDuplicateOwner}
	return in.problemChecks(dnsNames, view.Warning, func(p problem.Problem) bool {
		return p.Kind == problem.Zone || p.Kind == problem.Name && !slices.Contains(elsewhere, claim.Reason(p.Reason))
	})
}

// problemChecks turns the wanted problems of the status into checks. Those of the severity Error get the result forError.
func (in Install) problemChecks(t topic, forError view.Result, wanted func(problem.Problem) bool) (checks []view.Check) {
	byReason := map[string][]view.Check{}
	var reasons []string
	for _, p := range in.Status.ProblemList {
		if !wanted(p) {
			continue
		}
		result := forError
		if p.Severity == problem.Warning {
			result = view.Warning
		}
		if byReason[p.Reason] == nil {
			reasons = append(reasons, p.Reason)
		}
		byReason[p.Reason] = append(byReason[p.Reason], t.check(result, p.Remedy, "%s: %s: %s", view.Subject(p), p.Reason, p.Message))
	}
	for _, reason := range reasons {
		checks = append(checks, limitChecks(t, byReason[reason])...)
	}
	return checks
}

// limitChecks replaces all but the first ten checks with a count, so that one cause does not fill the report.
func limitChecks(t topic, checks []view.Check) []view.Check {
	const few = 10
	if len(checks) <= few+1 {
		return checks
	}
	worst := view.Warning
	if slices.ContainsFunc(checks[few:], func(c view.Check) bool { return c.Result == view.Failure }) {
		worst = view.Failure
	}
	return append(checks[:few:few], t.check(worst, "", "and %d more like these", len(checks)-few))
}

func (in Install) namesWith(reason claim.Reason) (names []string) {
	for _, n := range in.Status.Names {
		if slices.ContainsFunc(n.Claims, func(c view.Claim) bool { return c.Reason == string(reason) }) {
			names = append(names, string(n.Name))
		}
	}
	return names
}
