//go:build bench

package bench

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/signpost-dev/signpost/test/lab"
)

const pageLoads = 20

func pageRow() row {
	return row{"Status page at " + thousands(*largeSize) + " names", seconds, []aim{{text: "100 ms", limit: 0.1}}}
}

func searchRow() row {
	return row{"Search on that page", seconds, []aim{{text: "100 ms", limit: 0.1}}}
}

func latencyDuringSearchesRow() row {
	return row{"New name while that page is searched without a pause", seconds,
		[]aim{{text: "1.5× that with no search", limit: 1.5, of: signpost, in: latencyRow(*largeSize).title}}}
}

// statusPage measures the page of a signpost that has published all names of f.
func (r *results) statusPage(t *testing.T, f *fleet, p *publisher) {
	last := fmt.Sprint("host-", f.names-1)
	load := func(path, shows string) float64 {
		times := make([]float64, pageLoads)
		for i := range times {
			start := time.Now()
			page, err := lab.Get(p.URL + path)
			times[i] = time.Since(start).Seconds()
			if err != nil || !strings.Contains(page, shows) {
				t.Fatalf("%s does not show %s: %v", path, shows, err)
			}
		}
		return quantile(times, 0.5)
	}
	r.add(t, pageRow(), signpost, load("/", "host-0."+zone))
	r.add(t, searchRow(), signpost, load("/?search="+last, last+"."+zone))

	searching, stop := context.WithCancel(t.Context())
	var searcher sync.WaitGroup
	defer searcher.Wait()
	defer stop()
	searcher.Go(func() {
		for searching.Err() == nil {
			if _, err := lab.Get(p.URL + "/?search=" + last); err != nil {
				t.Error(err)
				return
			}
		}
	})
	latencies, _ := newNames(t, p, f.newIngress("during-search-"))
	r.add(t, latencyDuringSearchesRow(), signpost, quantile(latencies, 0.5))
}
