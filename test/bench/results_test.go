//go:build bench

package bench

import (
	"cmp"
	"encoding/json"
	"fmt"
	"math"
	"os"
	"regexp"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/signpost-dev/signpost/test/lab"
)

const tableStart, tableEnd = "<!-- make bench writes from here -->\n", "<!-- to here -->\n"

// results has every run's figure. They are saved after each, so an interrupted run loses nothing.
type results struct {
	mu sync.Mutex
	// samples is by a row's title and subject.
	samples map[string]map[subject][]float64
	// fresh marks the cells measured by this process, which replace kept ones.
	fresh map[string]bool
}

func resultsDir(t lab.T) string { return lab.Path(t, ".cache", "bench") }

func loadResults(t lab.T) *results {
	r := &results{samples: map[string]map[subject][]float64{}, fresh: map[string]bool{}}
	if *keep {
		lab.Must(t, json.Unmarshal([]byte(lab.ReadFile(t, resultsDir(t)+"/results.json")), &r.samples))
	}
	return r
}

func (r *results) add(t lab.T, to row, s subject, value float64) {
	t.Helper()
	t.Logf("%s: %s", to.title, to.unit.format(value))
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.samples[to.title] == nil {
		r.samples[to.title] = map[subject][]float64{}
	}
	cells := r.samples[to.title]
	if key := to.title + string(s); !r.fresh[key] {
		r.fresh[key], cells[s] = true, nil
	}
	cells[s] = append(cells[s], value)
	saved, err := json.MarshalIndent(r.samples, "", " ")
	lab.Must(t, err)
	lab.WriteFile(t, resultsDir(t), "results.json", string(saved))
}

// quantile interpolates between the two nearest values.
func quantile(values []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	at, part := math.Modf(q * float64(len(sorted)-1))
	low, high := sorted[int(at)], sorted[min(int(at)+1, len(sorted)-1)]
	return low + part*(high-low)
}

func (r *results) median(title string, s subject) (float64, bool) {
	values := r.samples[title][s]
	if len(values) == 0 {
		return 0, false
	}
	return quantile(values, 0.5), true
}

// cell gives the median, the range, and the number of runs if that is not the usual one.
func (r *results) cell(of row, s subject) string {
	median, ok := r.median(of.title, s)
	if !ok {
		return ""
	}
	values, text := r.samples[of.title][s], of.unit.format(median)
	scale, _ := of.unit(median)
	if low, high := figure(slices.Min(values)*scale), figure(slices.Max(values)*scale); low != high {
		text += " (" + low + "–" + high + ")"
	}
	if len(values) != *runs && of.title != binariesRow().title {
		text += fmt.Sprintf(", n=%d", len(values))
	}
	return text
}

func (r *results) verdict(of row) string {
	var verdicts []string
	for _, a := range of.aims {
		ours, measured := r.median(of.title, signpost)
		base, compared := 1.0, true
		if a.of != "" {
			base, compared = r.median(cmp.Or(a.in, of.title), a.of)
		}
		word := "**missed**"
		if !measured || !compared {
			word = "not measured"
		} else if a.atLeast && ours >= a.limit*base || !a.atLeast && ours <= a.limit*base {
			word = "met"
		}
		verdicts = append(verdicts, a.text+": "+word)
	}
	return strings.Join(verdicts, "; ")
}

func (r *results) table() string {
	var b strings.Builder
	b.WriteString("| Work | signpost | Floor | Peer, fastest | Peer, unchecked | Peer, default | Aim: at most |\n|---|---|---|---|---|---|---|\n")
	for _, row := range append(rows(), allQueryRows()...) {
		b.WriteString("| " + row.title)
		for _, s := range subjects {
			b.WriteString(" | " + r.cell(row, s))
		}
		b.WriteString(" | " + r.verdict(row) + " |\n")
	}
	return b.String()
}

func hardware(t lab.T) string {
	field := func(path, name string) string {
		if match := regexp.MustCompile(`(?m)^` + name + `\s*:\s*(.*?)( kB)?$`).FindStringSubmatch(lab.ReadFile(t, path)); match != nil {
			return match[1]
		}
		return runtime.GOARCH
	}
	kibibytes, _ := strconv.ParseFloat(field("/proc/meminfo", "MemTotal"), 64)
	return fmt.Sprintf("%d cores (%s), %.0f GiB, Linux, %s", runtime.NumCPU(), field("/proc/cpuinfo", "model name"), kibibytes/mebibyte, runtime.Version())
}

func (r *results) report(t lab.T) {
	text := fmt.Sprintf("Median (lowest–highest) of %d runs, unless n says otherwise, on %s. An empty cell was not measured.\n\n%s", *runs, hardware(t), r.table())
	fmt.Print("\n", text, "\n")
	lab.WriteFile(t, resultsDir(t), "benchmarks.svg", r.chart())
	if !*write {
		return
	}
	page := lab.Path(t, "docs", "benchmarks.md")
	before, rest, _ := strings.Cut(lab.ReadFile(t, page), tableStart)
	_, after, found := strings.Cut(rest, tableEnd)
	if !found {
		t.Fatalf("%s has lost the comments that enclose the table", page)
	}
	text = "\n![signpost beside its peers; the table has the same figures](benchmarks.svg)\n\n" + text + "\n"
	lab.Must(t, os.WriteFile(page, []byte(before+tableStart+text+tableEnd+after), 0o644))
	lab.Must(t, os.WriteFile(lab.Path(t, "docs", "benchmarks.svg"), []byte(r.chart()), 0o644))
}
