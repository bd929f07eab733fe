package hook

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/robfig/cron/v3"
	"golang.org/x/time/rate"
	"k8s.io/utils/ptr"
	"sigs.k8s.io/yaml"
)

const mainQueue = "main"

// config is what a hook prints for --config, checked and with defaults filled in.
type config struct {
	// startupOrder is nil unless the hook runs at start.
	startupOrder *int
	schedules    []*scheduleBinding
	watches      []*watchBinding
	rate         rate.Limit
	burst        int
}

// binding is what schedule and kubernetes bindings have in common.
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

type configText struct {
	ConfigVersion string         `json:"configVersion"`
	OnStartup     *int           `json:"onStartup"`
	Schedule      []scheduleText `json:"schedule"`
	Kubernetes    []watchText    `json:"kubernetes"`
	Settings      struct {
		ExecutionMinInterval string      `json:"executionMinInterval"`
		ExecutionBurst       json.Number `json:"executionBurst"`
	} `json:"settings"`
}

type bindingText struct {
	Name                 string   `json:"name"`
	Queue                string   `json:"queue"`
	Group                string   `json:"group"`
	AllowFailure         bool     `json:"allowFailure"`
	IncludeSnapshotsFrom nameList `json:"includeSnapshotsFrom"`
}

type scheduleText struct {
	bindingText
	Crontab string `json:"crontab"`
}

type watchText struct {
	bindingText
	scopeText
	APIVersion                   string    `json:"apiVersion"`
	Kind                         string    `json:"kind"`
	ExecuteHookOnEvent           *nameList `json:"executeHookOnEvent"`
	WatchEvent                   *nameList `json:"watchEvent"`
	ExecuteHookOnSynchronization *bool     `json:"executeHookOnSynchronization"`
	WaitForSynchronization       *bool     `json:"waitForSynchronization"`
	KeepFullObjectsInMemory      *bool     `json:"keepFullObjectsInMemory"`
	JQFilter                     string    `json:"jqFilter"`
	// ResynchronizationPeriod is accepted and has no effect, as in shell-operator.
	ResynchronizationPeriod string `json:"resynchronizationPeriod"`
}

// nameList is a list of names, or one name.
type nameList []string

func (l *nameList) UnmarshalJSON(data []byte) error {
	if bytes.HasPrefix(data, []byte(`"`)) {
		data = slices.Concat([]byte("["), data, []byte("]"))
	}
	return json.Unmarshal(data, (*[]string)(l))
}

func parseConfig(output []byte) (*config, error) {
	if err := checkVersion(output); err != nil {
		return nil, err
	}
	var text configText
	if err := decodeStrict(output, &text); err != nil {
		return nil, err
	}
	if text.OnStartup == nil && len(text.Schedule) == 0 && len(text.Kubernetes) == 0 {
		return nil, errors.New("it has no binding; add onStartup, schedule or kubernetes")
	}
	c := &config{startupOrder: text.OnStartup}
	if err := c.parseRate(text.Settings.ExecutionMinInterval, text.Settings.ExecutionBurst); err != nil {
		return nil, err
	}
	for i, w := range text.Kubernetes {
		b, err := w.parse()
		if err != nil {
			return nil, fmt.Errorf("kubernetes[%d]: %w", i, err)
		}
		c.watches = append(c.watches, b)
	}
	for i, w := range text.Kubernetes {
		if err := c.linkSnapshots(&c.watches[i].binding, w.IncludeSnapshotsFrom); err != nil {
			return nil, fmt.Errorf("kubernetes[%d]: %w", i, err)
		}
	}
	for i, s := range text.Schedule {
		schedule, err := parseCrontab(s.Crontab)
		b := &scheduleBinding{s.binding("schedule"), schedule}
		if err := cmp.Or(err, c.linkSnapshots(&b.binding, s.IncludeSnapshotsFrom)); err != nil {
			return nil, fmt.Errorf("schedule[%d]: %w", i, err)
		}
		c.schedules = append(c.schedules, b)
	}
	return c, nil
}

// checkVersion gives what is valid for shell-operator but not here a better answer than "unknown field".
func checkVersion(output []byte) error {
	var keys map[string]json.RawMessage
	if err := decodeStrict(output, &keys); err != nil {
		return fmt.Errorf("it is not a YAML or JSON mapping (send any other output to standard error): %w", err)
	}
	if len(keys) == 0 {
		return errors.New("it is empty; print the bindings as YAML or JSON on standard output")
	}
	for _, key := range []string{"kubernetesValidating", "kubernetesMutating", "kubernetesCustomResourceConversion"} {
		if keys[key] != nil {
			return fmt.Errorf("%s is not supported: signpost serves no admission or conversion webhooks; remove the binding, or run this hook with shell-operator", key)
		}
	}
	if version := string(keys["configVersion"]); version != `"v1"` {
		return fmt.Errorf("configVersion is %s; only v1 is supported, so write the bindings in that form and say configVersion: v1", cmp.Or(version, "missing"))
	}
	return nil
}

var jsonEscape = regexp.MustCompile(`(?i)\\ud[89ab]..\\ud[c-f]..|\\.`)

// asYAML respells the white space and escapes of JSON that the YAML parser refuses. Other text stays as it is.
func asYAML(text []byte) []byte {
	var compact bytes.Buffer
	if json.Compact(&compact, text) != nil {
		return text
	}
	return jsonEscape.ReplaceAllFunc(compact.Bytes(), func(escape []byte) []byte {
		var char string
		if (len(escape) > 2 || escape[1] == '/') && json.Unmarshal(fmt.Appendf(nil, `"%s"`, escape), &char) == nil {
			return []byte(char)
		}
		return escape
	})
}

// decodeStrict reads YAML or JSON, and refuses unknown and repeated keys.
func decodeStrict(text []byte, into any) error {
	err := yaml.UnmarshalStrict(asYAML(text), into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		field := wrong.Field[strings.LastIndexByte(wrong.Field, '.')+1:]
		if wrong.Type.Kind() == reflect.String {
			return fmt.Errorf("%s must be text, not of type %s; put the value in quotes", field, wrong.Value)
		}
		return fmt.Errorf("%s cannot be of type %s", cmp.Or(field, "the value"), wrong.Value)
	}
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	if err != nil {
		return errors.New(strings.TrimPrefix(err.Error(), "json: "))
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

func (t bindingText) binding(defaultName string) binding {
	return binding{name: cmp.Or(t.Name, defaultName), queue: cmp.Or(t.Queue, mainQueue), group: t.Group, allowFailure: t.AllowFailure}
}

func (t watchText) parse() (b *watchBinding, err error) {
	if t.Kind == "" {
		return nil, errors.New("kind is required")
	}
	b = &watchBinding{
		binding: t.binding("kubernetes"), apiVersion: t.APIVersion, kind: t.Kind,
		runOnSync:   ptr.Deref(t.ExecuteHookOnSynchronization, true),
		keepObjects: ptr.Deref(t.KeepFullObjectsInMemory, true),
	}
	b.holdEvents = b.runOnSync && (t.Queue == "" || ptr.Deref(t.WaitForSynchronization, true))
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
