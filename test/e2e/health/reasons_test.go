package health

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signpost-dev/signpost/internal/base/problem"
	"github.com/signpost-dev/signpost/internal/status/view"
	"github.com/signpost-dev/signpost/test/lab"
)

// A new error or warning in docs/reference/reasons.md fails this test until one of the scenarios raises it.
func TestEveryReasonIsInTheStatusOnItsObjectAndInAMetricThatFiresAnAlert(t *testing.T) {
	t.Parallel()
	scenarios := map[string]func(*scenario){
		"own cluster": raiseInOwnCluster, "names": raiseForNames, "provider": raiseAtProvider, "checks": raiseWithChecks, "rights": raiseWithFewRights,
		"private CAs": raiseWithPrivateCAs, "ACME": raiseWithACME, "cert-manager": raiseBesideCertManager,
	}
	types := reasonTypes(t)
	var mu sync.Mutex
	var finished []*scenario
	for name, raise := range scenarios {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := &scenario{install: &install{t: t}, types: types}
			raise(s)
			checkAlerts(t, s.scrapes...)
			mu.Lock()
			defer mu.Unlock()
			finished = append(finished, s)
		})
	}
	t.Cleanup(func() {
		if len(finished) < len(scenarios) { // One has failed, or -run has left it out.
			return
		}
		for reason, reasonType := range types {
			if reasonType != normal && !slices.ContainsFunc(finished, func(s *scenario) bool { return slices.Contains(s.raised, reason) }) {
				t.Errorf("no scenario raises the reason %s", reason)
			}
		}
		for _, class := range problem.Classes() {
			if types[class.Reason] != string(class.Severity) {
				t.Errorf("%s has a remedy and the severity %s, but the type %q in the reference", class.Reason, class.Severity, types[class.Reason])
			}
		}
	})
}

// normal is the type of the reasons that are no problem.
const normal = "normal"

// reasonTypes has the type of each reason in the reference.
func reasonTypes(t *testing.T) map[string]string {
	types := map[string]string{}
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\w+)` \\| (\\w+) ").FindAllStringSubmatch(lab.ReadFile(t, lab.Path(t, "docs", "reference", "reasons.md")), -1) {
		types[row[1]] = row[2]
	}
	return types
}

// scenario is an install in which things go wrong.
type scenario struct {
	*install
	types map[string]string
	// raised has the reasons that were seen in the status, on their object and in one of scrapes.
	raised  []string
	scrapes []*scrape
}

// fault is a reason, and how to raise it.
type fault struct {
	reason string
	// object is the name of the object that has the reason.
	object    string
	manifests []string
	// subject is a part of the problem's subject in the status.
	subject string
	// conditionOf is the kind of an object that has the reason in a condition. Other objects have it in an event.
	conditionOf string
	// repeat is called again and again until the reason is seen.
	repeat func()
	// alert must fire beside the one for all problems of the severity, once the metrics have a line that matches series.
	alert, series string
}

func on(object, reason string, manifests ...string) fault {
	return fault{reason: reason, object: object, subject: object, manifests: manifests}
}

func onAddress(reason string) fault {
	return on("default", reason).listedAs("IPv").inConditionOf("publicaddress")
}

func (f fault) listedAs(subject string) fault {
	f.subject = subject
	return f
}

func (f fault) inConditionOf(kind string) fault {
	f.conditionOf = kind
	return f
}

func (f fault) by(repeat func()) fault {
	f.repeat = repeat
	return f
}

func (f fault) firing(alert, series string) fault {
	f.alert, f.series = alert, series
	return f
}

// raise applies the faults' manifests, and waits until each reason has been in the status, in the metric and on its object.
func (s *scenario) raise(faults ...fault) {
	s.t.Helper()
	for _, f := range faults {
		s.apply(f.manifests...)
	}
	unlisted := slices.Clone(faults)
	lab.Eventually(s.t, func() (missing error) {
		time.Sleep(200 * time.Millisecond) // to spare the processor
		problems, metrics := s.problems(), &scrape{text: s.operator.Get(s.t, "/metrics"), at: time.Now()}
		unlisted = slices.DeleteFunc(unlisted, func(f fault) bool {
			err := s.findProblem(f, problems, metrics)
			if missing = errors.Join(missing, err); err != nil && f.repeat != nil {
				f.repeat()
			}
			return err == nil
		})
		if len(metrics.reasons) > 0 {
			s.scrapes = append(s.scrapes, metrics)
		}
		if missing != nil {
			return fmt.Errorf("%w\nthe problems are %s", missing, describe(problems))
		}
		return nil
	})
	lab.Eventually(s.t, func() (missing error) {
		warnings := s.warningEvents()
		faults = slices.DeleteFunc(faults, func(f fault) bool {
			err := s.findOnObject(f, warnings)
			if missing = errors.Join(missing, err); err == nil {
				s.raised = append(s.raised, f.reason)
			}
			return err == nil
		})
		if missing != nil {
			time.Sleep(500 * time.Millisecond) // Some events wait for their grace.
		}
		return missing
	})
}

// problems are those in the status. Each must be complete, and have a reason that the reference calls a problem.
func (s *scenario) problems() []problem.Problem {
	var status view.Status
	lab.Must(s.t, json.Unmarshal([]byte(s.operator.Get(s.t, "/api/v1/status")), &status))
	for _, p := range status.ProblemList {
		if !s.isProblem(p.Reason) || p.Message == "" || p.Remedy == "" {
			s.t.Fatalf("the status has %+v, whose reason has the type %q in the reference", p, s.types[p.Reason])
		}
	}
	return status.ProblemList
}

// warningEvents are signpost's, in the namespace and on objects that have none. Each must have a reason that the reference calls a problem.
func (s *scenario) warningEvents() (all []corev1.Event) {
	for _, namespace := range []string{s.Namespace, metav1.NamespaceDefault} {
		events, err := s.Cluster.Clientset.CoreV1().Events(namespace).List(s.t.Context(), metav1.ListOptions{FieldSelector: "type=Warning,source=signpost"})
		lab.Must(s.t, err)
		all = append(all, events.Items...)
	}
	for _, e := range all {
		if !s.isProblem(e.Reason) {
			s.t.Fatalf("%s has the warning %s, which has the type %q in the reference", e.InvolvedObject.Name, e.Reason, s.types[e.Reason])
		}
	}
	return all
}

func (s *scenario) isProblem(reason string) bool {
	return s.types[reason] != "" && s.types[reason] != normal
}

// findProblem looks in the status and the metrics. It notes in the scrape which alerts must fire for it.
func (s *scenario) findProblem(f fault, problems []problem.Problem, metrics *scrape) error {
	i := slices.IndexFunc(problems, func(p problem.Problem) bool { return p.Reason == f.reason && strings.Contains(p.Subject(), f.subject) })
	if i < 0 {
		return fmt.Errorf("the status has no %s for %s", f.reason, f.subject)
	}
	if problems[i].Since.IsZero() {
		return fmt.Errorf("the status does not say since when %s has %s", f.subject, f.reason)
	}
	class := problem.Class{Reason: f.reason, Severity: problems[i].Severity}
	if !metrics.counts(class) {
		return fmt.Errorf("signpost_problems does not count %v", class)
	}
	if f.alert != "" {
		if !regexp.MustCompile("(?m)^" + f.series + "$").MatchString(metrics.text) {
			return fmt.Errorf("the metrics have no %s", f.series)
		}
		metrics.alerts = append(metrics.alerts, f.alert)
	}
	metrics.reasons = append(metrics.reasons, class)
	return nil
}

func (s *scenario) findOnObject(f fault, warnings []corev1.Event) error {
	var reasons []string
	if f.conditionOf != "" {
		reasons = strings.Fields(s.Cluster.Kubectl(s.t, "get", f.conditionOf, f.object, "--namespace="+s.Namespace, "-o=jsonpath={.status.conditions[*].reason}"))
	} else {
		for _, e := range warnings {
			if e.InvolvedObject.Name == f.object {
				reasons = append(reasons, e.Reason)
			}
		}
	}
	if !slices.Contains(reasons, f.reason) {
		return fmt.Errorf("%s has no %s, only %q", f.object, f.reason, reasons)
	}
	return nil
}

// patchStatus does what another controller would.
func (s *scenario) patchStatus(object, status string) {
	s.Cluster.Kubectl(s.t, "patch", object, "--namespace="+s.Namespace, "--subresource=status", "--type=merge", "--patch=status: {"+status+"}")
}

func describe(problems []problem.Problem) []string {
	return view.Map(problems, func(p problem.Problem) string { return "\n" + p.Subject() + ": " + p.Reason + ": " + p.Message })
}
