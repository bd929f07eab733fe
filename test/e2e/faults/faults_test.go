// Package faults_test breaks what signpost depends on, and checks that nothing is lost and that it recovers by itself.
package faults_test

import (
	"flag"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/signpost-dev/signpost/test/e2e/site"
	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
)

const (
	oftenResync = "--resync-interval=300ms"
	// recovery is how soon after a short fault the zone is right again.
	recovery = 15 * time.Second
)

var timed = flag.Bool("timed", false, "fail when a recovery takes longer than promised; make bench sets it, since it needs an idle machine")

func TestMain(m *testing.M) { site.Main(m) }

// within runs wait and logs how long it took. Only -timed makes that count, since a loaded machine must not fail a test.
func within(t *testing.T, promised time.Duration, what string, wait func()) {
	t.Helper()
	began := time.Now()
	wait()
	took := time.Since(began).Round(time.Millisecond)
	t.Logf("%s took %s", what, took)
	if *timed && took > promised {
		t.Errorf("that is longer than %s", promised)
	}
}

// requestsFor returns a count of signpost's requests for one resource in the site's namespace.
func requestsFor(t *testing.T, s *site.Site, resource string) func() int {
	return func() int {
		return len(slices.DeleteFunc(s.Cluster.Requests(t, cluster.DefaultUser), func(r cluster.Request) bool {
			return r.Namespace != s.Namespace || r.Resource != resource
		}))
	}
}

// pointAll spreads hosts over Services of 100 names each, and returns their names.
func pointAll(s *site.Site, address string, hosts []string) (services []string) {
	for chunk := range slices.Chunk(hosts, 100) {
		name, _, _ := strings.Cut(chunk[0], ".")
		s.Point(name, address, chunk...)
		services = append(services, name)
	}
	return services
}

// census returns the address of each marked name, and fails t if a record lacks its mark or a mark its record.
// Records that are neither come back as they are.
func census(t *testing.T, bind *lab.NameServer) (addresses map[string]string, others []string) {
	t.Helper()
	addresses = map[string]string{}
	lines, marked := bind.Records(t, site.Zone), map[string]bool{}
	for _, line := range lines {
		if _, rest, ok := strings.Cut(line, " name="); ok && strings.HasPrefix(line, "_signpost") {
			marked[strings.Fields(rest)[0]] = true
		}
	}
	for _, line := range lines {
		fields := strings.Fields(line)
		if name := strings.TrimSuffix(fields[0], "."); marked[name] && fields[2] == "A" {
			addresses[name] = strings.TrimSpace(addresses[name] + " " + fields[3])
		} else if !strings.HasPrefix(line, "_signpost") {
			others = append(others, line)
		}
	}
	if len(addresses) != len(marked) {
		t.Fatalf("%d names have a mark, and only %d of them a record", len(marked), len(addresses))
	}
	return addresses, others
}

// awaitZone waits until the zone holds exactly hosts, marked and at address, and the foreign records.
func awaitZone(t *testing.T, bind *lab.NameServer, address string, hosts []string, foreign ...string) {
	t.Helper()
	lab.Eventually(t, func() error {
		addresses, others := census(t, bind)
		if !slices.Equal(others, foreign) {
			t.Fatalf("the records without a mark are %.500q, want %q", fmt.Sprint(others), foreign)
		}
		if i := slices.IndexFunc(hosts, func(host string) bool { return addresses[host] != address }); i >= 0 {
			return fmt.Errorf("%s is %q, want %s", hosts[i], addresses[hosts[i]], address)
		}
		if len(addresses) != len(hosts) {
			return fmt.Errorf("the zone has %d names, want %d", len(addresses), len(hosts))
		}
		return nil
	})
}
