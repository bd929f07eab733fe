package watch

import (
	"fmt"
	"slices"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/signpost-dev/signpost/internal/base/problem"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/kube"
	"github.com/signpost-dev/signpost/internal/publish/source"
)

const (
	// maxWarnings and maxListed bound the events of an object with many names.
	maxWarnings = 10
	maxListed   = 5

	// WarningsKey is what the recorder keeps the warnings about names under.
	WarningsKey = "dns"
)

type recorder interface {
	Normal(ref kube.Ref, reason, message string)
	Warn(ref kube.Ref, reason, message string)
	SetWarnings(ref kube.Ref, key string, warnings ...kube.Warning) (ended bool)
}

// reporter turns the engine's reports into events.
type reporter struct {
	events recorder

	mu       sync.Mutex
	versions map[claim.Kind]string
	// withProblems has the objects that have a problem, or are recovering. The value is
	// true if a recorded warning has ended, so that the object is owed an event when it recovers.
	withProblems map[claim.Ref]bool
}

func newReporter(events recorder) *reporter {
	return &reporter{events: events, versions: map[claim.Kind]string{}, withProblems: map[claim.Ref]bool{}}
}

func (r *reporter) servedAt(kind claim.Kind, gv schema.GroupVersion) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.versions[kind] = gv.String()
}

func (r *reporter) subject(ref claim.Ref, uid string) kube.Ref {
	return kube.Ref{APIVersion: r.versions[ref.Kind], Kind: source.APIOf(ref.Kind).Name, Namespace: ref.Namespace, Name: ref.Name, UID: types.UID(uid)}
}

// report says whether it now holds state for the object, which forget must drop.
func (r *reporter) report(report claim.Report) (withProblems bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.emit(report)
	_, withProblems = r.withProblems[report.Object.Ref]
	return withProblems
}

func (r *reporter) emit(report claim.Report) {
	object := report.Object
	warnings := warningsOf(report)
	var recovered bool
	if warned, known := r.withProblems[object.Ref]; known || len(warnings) > 0 {
		warned = r.events.SetWarnings(r.subject(object.Ref, object.UID), WarningsKey, warnings...) || warned
		recovered = warned && !isPending(report) && !slices.ContainsFunc(warnings, isError)
		r.withProblems[object.Ref] = warned && !recovered
		if len(warnings) == 0 && (recovered || !warned) {
			delete(r.withProblems, object.Ref)
		}
	}
	for _, o := range report.Outcomes {
		if len(o.Overwritten) > 0 {
			r.events.Warn(r.subject(object.Ref, object.UID), string(claim.ReasonDriftRemoved), overwrittenMessage(o))
		}
	}
	if message := publishedMessage(report.Outcomes, recovered); message != "" {
		r.events.Normal(r.subject(object.Ref, object.UID), string(claim.ReasonPublished), message)
	}
}

func overwrittenMessage(o claim.Outcome) string {
	var values []string
	for _, d := range o.Overwritten {
		values = append(values, fmt.Sprintf("%s %s", d.Type, d.Value))
	}
	return fmt.Sprintf("%s at provider %s: removed %s, which someone else had put into a record that signpost owns; to keep a value, add it to this object's targets",
		o.Name, o.Provider, strings.Join(values, ", "))
}

func (r *reporter) forget(ref claim.Ref) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if _, known := r.withProblems[ref]; known {
		r.events.SetWarnings(r.subject(ref, ""), WarningsKey)
		delete(r.withProblems, ref)
	}
}

func isError(w kube.Warning) bool { return problem.SeverityOf(w.Reason) == problem.Error }

// isPending says whether another report is sure to follow.
func isPending(report claim.Report) bool {
	return slices.ContainsFunc(report.Outcomes, func(o claim.Outcome) bool { return o.State == claim.Pending })
}

// warningsOf describes all that is wrong, the worst first. Names with one cause share a message.
func warningsOf(report claim.Report) (warnings []kube.Warning) {
	for _, p := range report.Object.Problems {
		if p.Reason != claim.ReasonPending {
			warnings = append(warnings, kube.Warning{Reason: string(p.Reason), Message: p.Message})
		}
	}
	type cause struct {
		claim.Verdict
		provider string
	}
	var causes []cause
	var names map[cause][]string
	for _, o := range report.Outcomes {
		p, ok := o.Problem()
		if !ok {
			continue
		}
		if names == nil {
			names = map[cause][]string{}
		}
		c := cause{claim.Verdict{State: o.State, Reason: p.Reason, Message: p.Message}, o.Provider}
		if names[c] == nil {
			causes = append(causes, c)
		}
		names[c] = append(names[c], string(o.Name))
	}
	slices.SortStableFunc(causes, func(a, b cause) int { return int(b.State) - int(a.State) })
	for i, c := range causes[:min(len(causes), maxWarnings)] {
		message := enumerate(names[c], ", ") + at(c.provider) + ": " + c.Message
		if more := len(causes) - maxWarnings; more > 0 && i == maxWarnings-1 {
			message += fmt.Sprintf(" (signpost status shows %d more problems)", more)
		}
		warnings = append(warnings, kube.Warning{Reason: string(c.Reason), Message: message})
	}
	return warnings
}

// publishedMessage describes what has just been written, or with all, everything that is published.
func publishedMessage(outcomes []claim.Outcome, all bool) string {
	var parts []string
	for _, o := range outcomes {
		if o.State != claim.Published || !o.Wrote && !all {
			continue
		}
		values := make([]string, len(o.Data))
		for i, d := range o.Data {
			values[i] = fmt.Sprintf("%s %.80s", d.Type, d.Value)
		}
		parts = append(parts, string(o.Name)+at(o.Provider)+" is "+enumerate(values, ", "))
	}
	return enumerate(parts, "; ")
}

func at(provider string) string {
	if provider == "" || provider == "default" {
		return ""
	}
	return " at provider " + provider
}

func enumerate(items []string, separator string) string {
	slices.Sort(items)
	if items = slices.Compact(items); len(items) > maxListed {
		return fmt.Sprintf("%s and %d more", strings.Join(items[:maxListed], separator), len(items)-maxListed)
	}
	return strings.Join(items, separator)
}
