package hook

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
	"golang.org/x/time/rate"
	"k8s.io/utils/ptr"
)

const mainQueue = "main"

// config is what a hook prints for --config, checked and with defaults filled in.
type config struct {
	// startupOrder is nil unless the hook runs at start.
	startupOrder *int
	schedules    []*scheduleBinding
	watches      []*watchBinding
	admissions   []*admissionBinding
	conversions  []*conversionBinding
	rate         rate.Limit
	burst        int
}

// binding is what all kinds of binding have in common.
type binding struct {
	name, queue, group string
	allowFailure       bool
	// snapshots are the bindings whose objects come with each context.
	snapshots []*watchBinding
}

type scheduleBinding struct {
	binding
	schedule cron.Schedule
}

type watchBinding struct {
	binding
	apiVersion, kind string
	scope            scope
	events           []watchEvent
	runOnSync        bool
	// holdEvents keeps events back until the Synchronization has succeeded.
	holdEvents  bool
	keepObjects bool
	filter      *filter // or nil
}

type watchEvent string

const (
	added    watchEvent = "Added"
	modified watchEvent = "Modified"
	deleted  watchEvent = "Deleted"
)

// configSpec is a config as the hook wrote it.
type configSpec struct {
	ConfigVersion string           `json:"configVersion"`
	OnStartup     *int             `json:"onStartup"`
	Schedule      []scheduleSpec   `json:"schedule"`
	Kubernetes    []watchSpec      `json:"kubernetes"`
	Validating    []admissionSpec  `json:"kubernetesValidating"`
	Mutating      []admissionSpec  `json:"kubernetesMutating"`
	Conversion    []conversionSpec `json:"kubernetesCustomResourceConversion"`
	Settings      struct {
		ExecutionMinInterval lenientString `json:"executionMinInterval"`
		ExecutionBurst       json.Number   `json:"executionBurst"`
	} `json:"settings"`
}

type bindingSpec struct {
	Name                 string      `json:"name"`
	Queue                string      `json:"queue"`
	Group                string      `json:"group"`
	AllowFailure         lenientBool `json:"allowFailure"`
	IncludeSnapshotsFrom nameList    `json:"includeSnapshotsFrom"`
}

type scheduleSpec struct {
	bindingSpec
	Crontab string `json:"crontab"`
}

type watchSpec struct {
	bindingSpec
	scopeSpec
	APIVersion                   string       `json:"apiVersion"`
	Kind                         string       `json:"kind"`
	ExecuteHookOnEvent           *nameList    `json:"executeHookOnEvent"`
	WatchEvent                   *nameList    `json:"watchEvent"`
	ExecuteHookOnSynchronization *lenientBool `json:"executeHookOnSynchronization"`
	WaitForSynchronization       *lenientBool `json:"waitForSynchronization"`
	KeepFullObjectsInMemory      *lenientBool `json:"keepFullObjectsInMemory"`
	JQFilter                     string       `json:"jqFilter"`
	// ResynchronizationPeriod is accepted and has no effect, as in shell-operator.
	ResynchronizationPeriod string `json:"resynchronizationPeriod"`
}

func parseConfig(output []byte) (*config, error) {
	document, err := new(documentReader).firstDocument(output)
	if err != nil {
		return nil, fmt.Errorf("cannot read it as YAML or JSON (send any other output to standard error): %w", err)
	}
	if err := checkVersion(document); err != nil {
		return nil, err
	}
	var spec configSpec
	if err := decodeStrict(document, &spec); err != nil {
		return nil, err
	}
	if spec.OnStartup == nil && len(spec.Schedule)+len(spec.Kubernetes)+len(spec.Validating)+len(spec.Mutating)+len(spec.Conversion) == 0 {
		return nil, errors.New("it has no binding; add one such as onStartup, schedule or kubernetes")
	}
	c := &config{startupOrder: spec.OnStartup}
	if err := c.parseRate(string(spec.Settings.ExecutionMinInterval), spec.Settings.ExecutionBurst); err != nil {
		return nil, err
	}
	for i, w := range spec.Kubernetes {
		b, err := w.parse()
		if err != nil {
			return nil, fmt.Errorf("kubernetes[%d]: %w", i, err)
		}
		c.watches = append(c.watches, b)
	}
	for i, w := range spec.Kubernetes {
		if err := c.linkSnapshots(&c.watches[i].binding, w.IncludeSnapshotsFrom); err != nil {
			return nil, fmt.Errorf("kubernetes[%d]: %w", i, err)
		}
	}
	for i, s := range spec.Schedule {
		schedule, err := parseCrontab(s.Crontab)
		b := &scheduleBinding{s.binding("schedule"), schedule}
		if err := cmp.Or(err, c.linkSnapshots(&b.binding, s.IncludeSnapshotsFrom)); err != nil {
			return nil, fmt.Errorf("schedule[%d]: %w", i, err)
		}
		c.schedules = append(c.schedules, b)
	}
	if err := c.parseWebhooks(spec); err != nil {
		return nil, err
	}
	return c, nil
}

// checkVersion runs before the strict decoding, which would only say "unknown field" about a v0 config.
func checkVersion(document json.RawMessage) error {
	var keys map[string]json.RawMessage
	if document != nil && json.Unmarshal(document, &keys) != nil {
		return errors.New("it is not a YAML or JSON mapping; send any other output to standard error")
	}
	if len(keys) == 0 {
		return errors.New("it is empty; print the bindings as YAML or JSON on standard output")
	}
	if version := string(keys["configVersion"]); version != `"v1"` {
		return fmt.Errorf("configVersion is %s; only v1 is supported, so write the bindings in that form and say configVersion: v1", cmp.Or(version, "missing"))
	}
	return nil
}

func (c *config) parseRate(interval string, burst json.Number) error {
	every, err := time.ParseDuration(cmp.Or(interval, "0"))
	if err != nil || every < 0 {
		return fmt.Errorf("settings.executionMinInterval %q is not a duration such as 3s", interval)
	}
	n, err := cmp.Or(burst, "1").Int64()
	if err != nil || n < 0 {
		return fmt.Errorf("settings.executionBurst %s is not a count", burst)
	}
	c.rate, c.burst = rate.Every(every), max(int(n), 1)
	return nil
}

func (t bindingSpec) binding(defaultName string) binding {
	return binding{name: cmp.Or(t.Name, defaultName), queue: cmp.Or(t.Queue, mainQueue), group: t.Group, allowFailure: bool(t.AllowFailure)}
}

func (t watchSpec) parse() (b *watchBinding, err error) {
	if t.Kind == "" {
		return nil, errors.New("kind is required")
	}
	b = &watchBinding{
		binding: t.binding("kubernetes"), apiVersion: t.APIVersion, kind: t.Kind,
		runOnSync:   bool(ptr.Deref(t.ExecuteHookOnSynchronization, true)),
		keepObjects: bool(ptr.Deref(t.KeepFullObjectsInMemory, true)),
	}
	b.holdEvents = b.runOnSync && (t.Queue == "" || bool(ptr.Deref(t.WaitForSynchronization, true)))
	if b.events, err = parseEvents(cmp.Or(t.ExecuteHookOnEvent, t.WatchEvent)); err != nil {
		return nil, err
	}
	if b.scope, err = t.scope(); err != nil {
		return nil, err
	}
	if strings.TrimSpace(t.JQFilter) != "" {
		b.filter, err = compileFilter(t.JQFilter)
	}
	return b, err
}

func parseEvents(names *nameList) ([]watchEvent, error) {
	all := []watchEvent{added, modified, deleted}
	if names == nil {
		return all, nil
	}
	var events []watchEvent
	for _, name := range *names {
		i := slices.IndexFunc(all, func(e watchEvent) bool { return strings.EqualFold(name, string(e)) })
		if i < 0 {
			return nil, fmt.Errorf("executeHookOnEvent %q: use Added, Modified or Deleted", name)
		}
		events = append(events, all[i])
	}
	return events, nil
}

// linkSnapshots gives b the snapshots of the named bindings, and of those in its group.
func (c *config) linkSnapshots(b *binding, names []string) error {
	found := map[string]int{}
	for _, w := range c.watches {
		found[w.name]++
		if slices.Contains(names, w.name) || b.group != "" && w.group == b.group {
			b.snapshots = append(b.snapshots, w)
		}
	}
	for _, name := range names {
		if found[name] != 1 {
			return fmt.Errorf("includeSnapshotsFrom %q must name one kubernetes binding of this hook, but names %d", name, found[name])
		}
	}
	return nil
}

func parseCrontab(crontab string) (cron.Schedule, error) {
	crontab = strings.Join(strings.Fields(crontab), " ")
	// The parser panics on a time zone with nothing after it.
	if !strings.Contains(crontab, " ") && !strings.HasPrefix(crontab, "@") {
		return nil, fmt.Errorf("crontab %q needs five fields, or six with seconds first", crontab)
	}
	parser := cron.NewParser(cron.SecondOptional | cron.Minute | cron.Hour | cron.Dom | cron.Month | cron.Dow | cron.Descriptor)
	schedule, err := parser.Parse(crontab)
	if err != nil {
		return nil, fmt.Errorf("crontab %q: %w", crontab, err)
	}
	if schedule.Next(time.Now()).IsZero() {
		return nil, fmt.Errorf("crontab %q names a day that never comes", crontab)
	}
	return schedule, nil
}
