package health

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"sigs.k8s.io/yaml"

	"github.com/signpost-dev/signpost/internal/base/problem"
	"github.com/signpost-dev/signpost/test/e2e/site"
	"github.com/signpost-dev/signpost/test/lab"
)

// chartRules is a file with the spec of the chart's PrometheusRule, which Prometheus accepts.
var chartRules = lab.Shared(func(t lab.T) string {
	rendered := lab.Output(t, lab.Command{Name: "helm", Args: []string{
		"template", "signpost", lab.Path(t, "deploy", "chart"), "--set=monitoring.alerts=true", "--show-only=templates/monitoring.yaml",
	}})
	var rule struct{ Spec json.RawMessage }
	lab.Must(t, yaml.Unmarshal([]byte(rendered), &rule))
	file := lab.WriteFile(t, t.TempDir(), "rules.yaml", string(rule.Spec))
	lab.Output(t, lab.Command{Name: "promtool", Args: []string{"check", "rules", "--lint=all", "--lint-fatal", file}})
	return file
})

// scrape is what /metrics served at one moment, and what must fire if that lasts.
type scrape struct {
	text string
	at   time.Time

	reasons []problem.Class
	alerts  []string
}

func (s *scrape) counts(class problem.Class) bool {
	series := fmt.Sprintf("\nsignpost_problems{reason=%q,severity=%q} ", class.Reason, class.Severity)
	return strings.Contains(s.text, series) && !strings.Contains(s.text, series+"0\n")
}

// These are parts of a file for `promtool test rules`.
type (
	ruleTest struct {
		Series   []inputSeries `json:"input_series"`
		Queries  []query       `json:"promql_expr_test"`
		Interval string        `json:"interval"`
	}
	inputSeries struct {
		Series string `json:"series"`
		Values string `json:"values"`
	}
	query struct {
		Expression string           `json:"expr"`
		At         string           `json:"eval_time"`
		Samples    []map[string]any `json:"exp_samples"`
	}
)

// over repeats the scrape each minute. In pattern, VALUE stands for a series' value: "VALUEx40" holds it for 40 minutes.
func (s *scrape) over(pattern string) (all []inputSeries) {
	for line := range strings.Lines(s.text) {
		if !strings.HasPrefix(line, "signpost_") && !strings.HasPrefix(line, "certmanager_") || strings.Contains(line, "_bucket{") {
			continue
		}
		space := strings.LastIndexByte(line, ' ')
		series := line[:space]
		value, _ := strconv.ParseFloat(strings.TrimSpace(line[space:]), 64) // The client library wrote it.
		if strings.Contains(series, "_timestamp_seconds") && value > 0 {
			value -= float64(s.at.Unix()) // promtool's clock starts at 0.
		}
		all = append(all, inputSeries{series, strings.ReplaceAll(pattern, "VALUE", strconv.FormatFloat(value, 'f', -1, 64))})
	}
	return all
}

// fires expects that, of the alerts with the labels, exactly those with these names are firing at a time.
func fires(at, labels string, names ...string) query {
	q := query{Expression: `group by (alertname) (ALERTS{alertstate="firing",` + labels + `})`, At: at}
	for _, name := range names {
		q.Samples = append(q.Samples, map[string]any{"labels": fmt.Sprintf("{alertname=%q}", name), "value": 1})
	}
	return q
}

var alertFor = map[problem.Severity]string{problem.Error: "SignpostProblems", problem.Warning: "SignpostWarnings"}

// checkAlerts has Prometheus judge that each scrape, if it lasts, fires the alerts that it should.
func checkAlerts(t *testing.T, scrapes ...*scrape) {
	var tests []ruleTest
	for _, s := range scrapes {
		test := ruleTest{Series: s.over("VALUEx35")}
		for _, class := range s.reasons {
			alert := alertFor[class.Severity]
			test.Queries = append(test.Queries, fires("35m", fmt.Sprintf("alertname=%q,reason=%q", alert, class.Reason), alert))
		}
		for _, alert := range s.alerts {
			test.Queries = append(test.Queries, fires("35m", fmt.Sprintf("alertname=%q", alert), alert))
		}
		tests = append(tests, test)
	}
	testRules(t, "5m", tests...) // Each evaluation costs processor time.
}

func testRules(t *testing.T, evaluationInterval string, tests ...ruleTest) {
	t.Helper()
	for i := range tests {
		tests[i].Interval = "1m"
	}
	file, err := json.Marshal(map[string]any{"rule_files": []string{chartRules(t)}, "evaluation_interval": evaluationInterval, "tests": tests})
	lab.Must(t, err)
	dir := t.TempDir()
	result := lab.Exec(t, lab.Command{Name: "promtool", Args: []string{"test", "rules", lab.WriteFile(t, dir, "tests.yaml", string(file))}, Env: []string{"TMPDIR=" + dir}})
	if result.Code != 0 {
		t.Errorf("promtool test rules:\n%s%s", result.Stdout, result.Stderr)
	}
}

func TestAHealthyInstallFiresNoAlert(t *testing.T) {
	t.Parallel()
	in, _ := onCloudflare(t, sharedCluster(t), "example.net")
	in.apply(service("web", "public-ip"), service("fixed", "192.0.2.1", "hostname=www.example.net"), selfSigned, certificate("web", "self", "duration: 1h"))
	in.start("--public-ip-source=" + lab.Echo(t, "203.0.113.7").URL)
	in.awaitWell(2, 1)
	healthy := &scrape{text: in.operator.Get(t, "/metrics"), at: time.Now()}

	in.Point("web", "192.0.2.1", site.Host("web"), "nowhere.example.org")
	in.awaitProblem("NoZone", "web")
	failing := &scrape{text: in.operator.Get(t, "/metrics"), at: time.Now()}

	in.start("--dns=false")
	in.awaitWell(0, 1)
	withoutDNS := &scrape{text: in.operator.Get(t, "/metrics"), at: time.Now()}

	const anyAlert, problems = "", `alertname="SignpostProblems"`
	testRules(t, "1m",
		// The certificate is due after 40 minutes. If it is not renewed, or signpost stops, an alert fires.
		ruleTest{Series: healthy.over("VALUEx70 stale"), Queries: []query{
			fires("39m", anyAlert), fires("70m", anyAlert, "SignpostRenewalOverdue"), fires("80m", anyAlert, "SignpostNoLeader"),
		}},
		ruleTest{Series: withoutDNS.over("VALUEx39"), Queries: []query{fires("39m", anyAlert)}},
		// A problem that is gone for a moment, as during a retry or a restart, has not ended. One that is brief fires nothing.
		ruleTest{Series: failing.over("VALUEx15 0 VALUEx10 stale VALUEx10"), Queries: []query{fires("35m", problems, "SignpostProblems")}},
		ruleTest{Series: failing.over("VALUEx15 0x25"), Queries: []query{fires("35m", problems)}},
	)
}
