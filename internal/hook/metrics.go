package hook

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/promhttp"
)

// maxSeries bounds the series that each hook may keep.
const maxSeries = 50_000

type action string

const (
	actionAdd     action = "add"
	actionSet     action = "set"
	actionObserve action = "observe"
	actionExpire  action = "expire"
)

var (
	metricName = regexp.MustCompile(`^[a-zA-Z_:][a-zA-Z0-9_:]*$`)
	labelName  = regexp.MustCompile(`^[a-zA-Z_][a-zA-Z0-9_]*$`)
)

// metricOperation is one line of METRICS_PATH. Once parsed, it is in the long form.
type metricOperation struct {
	Name    string            `json:"name"`
	Group   string            `json:"group"`
	Action  action            `json:"action"`
	Value   *float64          `json:"value"`
	Add     *float64          `json:"add"`
	Set     *float64          `json:"set"`
	Labels  map[string]string `json:"labels"`
	Buckets []float64         `json:"buckets"`
}

func parseMetricOperations(text []byte) ([]metricOperation, error) {
	var operations []metricOperation
	for decoder := json.NewDecoder(bytes.NewReader(text)); ; {
		var s metricOperation
		err := decoder.Decode(&s)
		if errors.Is(err, io.EOF) {
			return operations, nil
		}
		if err == nil {
			err = s.normalize()
		}
		if err != nil {
			return nil, fmt.Errorf("entry %d: %w", len(operations)+1, err)
		}
		operations = append(operations, s)
	}
}

func (s *metricOperation) normalize() error {
	switch {
	case s.Add != nil && s.Set != nil:
		return errors.New("use either add or set")
	case s.Add != nil:
		s.Action, s.Value = actionAdd, s.Add
	case s.Set != nil:
		s.Action, s.Value = actionSet, s.Set
	}
	switch {
	case s.Action == actionExpire && s.Group == "":
		return errors.New("expire needs a group")
	case s.Action == actionExpire:
		return nil
	case s.Action != actionAdd && s.Action != actionSet && s.Action != actionObserve:
		return fmt.Errorf("action %q: use add, set, observe or expire", s.Action)
	case !metricName.MatchString(s.Name):
		return fmt.Errorf("%q is not a metric's name", s.Name)
	case s.Value == nil:
		return fmt.Errorf("%s needs a value", s.Name)
	case s.Action == actionAdd && *s.Value < 0:
		return fmt.Errorf("%s is a counter and cannot go down; use set", s.Name)
	case s.Action == actionObserve && s.Group != "":
		return fmt.Errorf("%s: observe cannot be used in a group", s.Name)
	}
	for name := range s.Labels {
		if !labelName.MatchString(name) || strings.HasPrefix(name, "__") || name == "le" && s.Action == actionObserve {
			return fmt.Errorf("%s: %q cannot be a label's name", s.Name, name)
		}
	}
	if len(s.Buckets) == 0 {
		s.Buckets = prometheus.DefBuckets
	}
	return nil
}

type series struct {
	name, group string
	action      action
	labels      map[string]string
	// value is the sum, for a histogram.
	value   float64
	count   uint64
	buckets map[float64]uint64
}

// hookMetrics holds what hooks have written. It cannot use the library's vectors, since
// series of one name may have different label names.
type hookMetrics struct {
	mu sync.Mutex
	// byHook holds each hook's series by name and labels.
	byHook map[string]map[string]series
}

func newHookMetrics() *hookMetrics { return &hookMetrics{byHook: map[string]map[string]series{}} }

func (m *hookMetrics) handler() http.Handler {
	registry := prometheus.NewRegistry()
	registry.MustRegister(m)
	return promhttp.HandlerFor(registry, promhttp.HandlerOpts{MaxRequestsInFlight: 8, ErrorHandling: promhttp.ContinueOnError})
}

// record applies all operations of a run or none, so that a retry counts nothing twice.
// Writing to a group removes the earlier series of that group, whichever hook wrote them.
func (m *hookMetrics) record(hook string, operations []metricOperation) error {
	if len(operations) == 0 {
		return nil
	}
	m.mu.Lock()
	defer m.mu.Unlock()
	next, actions, replaced := map[string]series{}, m.actions(), map[string]bool{}
	maps.Copy(next, m.byHook[hook])
	for _, s := range operations {
		if s.Group != "" && (!replaced[s.Group] || s.Action == actionExpire) {
			replaced[s.Group] = true
			maps.DeleteFunc(next, func(_ string, old series) bool { return old.group == s.Group })
		}
		if s.Action == actionExpire {
			continue
		}
		if earlier, ok := actions[s.Name]; ok && earlier != s.Action {
			return fmt.Errorf("%s: %s was written with %s, so it cannot take %s", metricsVariable, s.Name, earlier, s.Action)
		}
		actions[s.Name] = s.Action
		labels := map[string]string{}
		maps.Copy(labels, s.Labels)
		labels["hook"] = hook
		key := fmt.Sprintf("%s%q", s.Name, labels)
		next[key] = s.applyTo(next[key], labels)
	}
	if len(next) > maxSeries {
		return fmt.Errorf("%s: more than %d series; use fewer label values, or a group, whose old series expire", metricsVariable, maxSeries)
	}
	for _, earlier := range m.byHook {
		maps.DeleteFunc(earlier, func(_ string, old series) bool { return replaced[old.group] })
	}
	m.byHook[hook] = next
	return nil
}

// actions gives the action, and so the type, of each name in use.
func (m *hookMetrics) actions() map[string]action {
	actions := map[string]action{}
	for _, all := range m.byHook {
		for _, s := range all {
			actions[s.name] = s.action
		}
	}
	return actions
}

// applyTo returns the series as the operation leaves it.
func (s metricOperation) applyTo(old series, labels map[string]string) series {
	next := series{name: s.Name, group: s.Group, action: s.Action, labels: labels, value: *s.Value}
	if s.Action != actionSet {
		next.value += old.value
	}
	if s.Action != actionObserve {
		return next
	}
	bounds := s.Buckets
	if old.buckets != nil {
		bounds = slices.Collect(maps.Keys(old.buckets))
	}
	next.count, next.buckets = old.count+1, map[float64]uint64{}
	for _, bound := range bounds {
		if next.buckets[bound] = old.buckets[bound]; *s.Value <= bound {
			next.buckets[bound]++
		}
	}
	return next
}

// Describe sends nothing, which tells the registry that the metrics are not known in advance.
func (*hookMetrics) Describe(chan<- *prometheus.Desc) {}

func (m *hookMetrics) Collect(out chan<- prometheus.Metric) {
	m.mu.Lock()
	defer m.mu.Unlock()
	for _, all := range m.byHook {
		for _, s := range all {
			if metric, err := s.metric(); err == nil { // normalize has checked the names
				out <- metric
			}
		}
	}
}

func (s series) metric() (prometheus.Metric, error) {
	desc := prometheus.NewDesc(s.name, "Written by a hook.", nil, s.labels)
	switch s.action {
	case actionAdd:
		return prometheus.NewConstMetric(desc, prometheus.CounterValue, s.value)
	case actionSet:
		return prometheus.NewConstMetric(desc, prometheus.GaugeValue, s.value)
	default:
		return prometheus.NewConstHistogram(desc, s.count, s.value, s.buckets)
	}
}
