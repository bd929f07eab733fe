package source

import (
	"fmt"
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/claim"
)

// maxProblems keeps an object with thousands of bad entries from making as many events.
const maxProblems = 10

// problems gathers what is wrong with one object. Each list is cut at
// maxProblems, and only whether it is empty decides anything.
type problems struct {
	// failures and waits may hide names or values. Warnings cannot.
	failures, waits, warnings []claim.Problem
}

type reportFunc func(reason claim.Reason, format string, args ...any)

// fail reports a mistake. It makes the object incomplete, so that what it has published stays.
func (p *problems) fail(reason claim.Reason, format string, args ...any) {
	p.failures = appendProblem(p.failures, reason, format, args...)
}

// wait makes the object incomplete without a Warning event.
func (p *problems) wait(why string) {
	p.waits = appendProblem(p.waits, claim.ReasonPending, "%s", why)
}

// warn reports something that is known to hide no name and no value. In doubt, use fail.
func (p *problems) warn(reason claim.Reason, format string, args ...any) {
	p.warnings = appendProblem(p.warnings, reason, format, args...)
}

// escalateWarnings makes the object incomplete, with the warnings so far as the reason.
func (p *problems) escalateWarnings() {
	p.failures, p.warnings = slices.Concat(p.failures, p.warnings), nil
	if len(p.failures) == 0 {
		p.wait("waiting for valid annotations")
	}
}

// cosmeticSettings change how records are served, but never which records exist.
var cosmeticSettings = []string{"ttl", "comment", "cloudflare-tags", "proxied", "aws-evaluate-target-health"}

// reporterFor is how to report a mistake in a setting.
func (p *problems) reporterFor(setting string) reportFunc {
	if slices.Contains(cosmeticSettings, setting) {
		return p.warn
	}
	return p.fail
}

func appendProblem(list []claim.Problem, reason claim.Reason, format string, args ...any) []claim.Problem {
	if len(list) >= maxProblems {
		return list
	}
	problem := claim.Problem{Reason: reason, Message: fmt.Sprintf(format, args...)}
	if slices.Contains(list, problem) {
		return list
	}
	return append(list, problem)
}

func (p *problems) hideNothing() bool { return len(p.failures)+len(p.waits) == 0 }

func (p *problems) none() bool { return p.hideNothing() && len(p.warnings) == 0 }

// list has the problems that make the object incomplete first.
func (p *problems) list() []claim.Problem {
	var all []claim.Problem
	for _, problem := range slices.Concat(p.failures, p.waits, p.warnings) {
		all = appendProblem(all, problem.Reason, "%s", problem.Message)
	}
	return all
}
