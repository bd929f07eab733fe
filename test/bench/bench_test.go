//go:build bench

// Package bench measures the built binary beside a floor and its peers.
// docs/benchmarks.md gives the method and the arguments.
package bench

import (
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
)

// subject is a column of the table.
type subject string

const (
	signpost  subject = "signpost"
	floor     subject = "floor"
	fastest   subject = "fastest"
	unchecked subject = "unchecked"
	byDefault subject = "default"
)

var (
	subjects = []subject{signpost, floor, fastest, unchecked, byDefault}
	groups   = []string{"binaries", "certificate", "certificates", "ca", "address", "zones", "queries", "routes", "workloads", "engine", "small", "names", "idle", "memory", "large"}

	onlyGroups   = choice("rows", "groups of rows to measure", groups)
	onlySubjects = choice("subjects", "what to measure", subjects)

	runs     = flag.Int("runs", 5, "runs of each measurement")
	slowRuns = flag.Int("slow-runs", 0, "runs of the peers' measurements that take minutes each")
	overlap  = flag.Bool("overlap", true, "overlap the runs in which cert-manager sleeps for a minute")
	keep     = flag.Bool("keep", false, "keep the last results for what is not measured now")
	write    = flag.Bool("write", false, "put the table and the chart into docs/")

	smallSize    = flag.Int("small", 100, "names in the small cluster")
	size         = flag.Int("names", 10_000, "names in the main cluster")
	largeSize    = flag.Int("large", 100_000, "names in the large cluster")
	secrets      = flag.Int("secrets", 5000, "unrelated Secrets in the second memory row")
	followers    = flag.Int("followers", 1000, "names that follow the public address")
	certificates = flag.Int("certificates", 100, "certificates ordered at once")
	caSize       = flag.Int("ca", 10_000, "certificates from a CA issuer")
	routeCount   = flag.Int("routes", 10_000, "HTTPRoutes on one Gateway")
	changes      = flag.Int("changes", 200, "new names in each run of signpost and the floor")
	queryWindow  = flag.Duration("queries", 5*time.Second, "length of each dnsperf run")
	idleWindow   = flag.Duration("idle", time.Minute, "length of the idle measurement")

	externalDNSPath = os.Getenv("PEER_EXTERNAL_DNS")
	certManagerDir  = os.Getenv("PEER_CERT_MANAGER")
)

// choice declares a flag that takes some of all, with commas between.
func choice[T ~string](name, usage string, all []T) *[]T {
	chosen := all
	flag.Func(name, fmt.Sprintf("%s, from %v", usage, all), func(list string) error {
		chosen = nil
		for word := range strings.SplitSeq(list, ",") {
			if !slices.Contains(all, T(word)) {
				return fmt.Errorf("%q is not one of %v", word, all)
			}
			chosen = append(chosen, T(word))
		}
		return nil
	})
	return &chosen
}

func TestMain(m *testing.M) {
	if len(os.Args) > 1 && os.Args[1] == floorCommand {
		fmt.Fprintln(os.Stderr, runFloor(os.Args[2], os.Args[3], os.Getenv(floorSecret)))
		os.Exit(1)
	}
	if len(os.Args) > 1 && os.Args[1] == engineCommand {
		if err := runEngine(os.Args[2]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	lab.Main(m)
}

func TestBench(t *testing.T) {
	if *smallSize < 1 || *smallSize > *size || *size > *largeSize {
		t.Fatal("the sizes must rise: 1 <= -small <= -names <= -large")
	}
	r := loadResults(t)
	defer r.report(t)
	group := func(name string, measure func(*testing.T)) {
		if slices.Contains(*onlyGroups, name) {
			t.Run(name, measure)
		}
	}
	group("binaries", r.binaries)
	group("certificate", func(t *testing.T) { r.certificates(t, 1) })
	group("certificates", func(t *testing.T) { r.certificates(t, *certificates) })
	group("ca", r.privateCA)
	group("address", r.address)
	group("zones", r.manyZones)
	group("queries", r.queries)
	group("routes", r.routes)
	group("workloads", r.workloads)
	group("engine", r.engineAlone)

	// The other rows share one cluster, which only grows.
	f := &fleet{owner: t}
	group("small", func(t *testing.T) { r.names(t, f.grow(t, *smallSize)) })
	group("memory", func(t *testing.T) { r.memory(t, f.grow(t, *smallSize)) })
	group("names", func(t *testing.T) { r.names(t, f.grow(t, *size)) })
	group("idle", func(t *testing.T) { r.idle(t, f.grow(t, *size)) })
	group("memory", func(t *testing.T) { r.memory(t, f.grow(t, *size).addSecrets(t, *secrets)) })
	group("large", func(t *testing.T) { r.names(t, f.grow(t, *largeSize)) })
}

// runsOf says how often to measure s. A peer needs its binaries, whose paths are given.
func runsOf(s subject, slow bool, paths ...string) int {
	switch {
	case !slices.Contains(*onlySubjects, s), s != signpost && s != floor && slices.Contains(paths, ""):
		return 0
	case slow:
		return *slowRuns
	}
	return *runs
}

// inTurn runs the subjects alternately, so that a drift of the machine hits all alike.
func inTurn(t *testing.T, counts map[subject]int, measure func(*testing.T, subject)) {
	for run := range max(*runs, *slowRuns) {
		for _, s := range subjects {
			if run < counts[s] {
				t.Run(string(s), func(t *testing.T) { measure(t, s) })
			}
		}
	}
}

func (r *results) binaries(t *testing.T) {
	total := func(paths ...string) (bytes float64) {
		for _, path := range paths {
			info, err := os.Stat(path)
			lab.Must(t, err)
			bytes += float64(info.Size())
		}
		return bytes
	}
	if runsOf(signpost, false) > 0 {
		r.add(t, binariesRow(), signpost, total(lab.Binary(t)))
	}
	if runsOf(byDefault, false, externalDNSPath, certManagerDir) > 0 {
		r.add(t, binariesRow(), byDefault, total(externalDNSPath, certManagerPart("controller"), certManagerPart("webhook"), certManagerPart("cainjector")))
	}
}

func certManagerPart(name string) string { return filepath.Join(certManagerDir, name) }

// newCluster starts a cluster with signpost's CRDs, or with cert-manager's own in place of ours for its kinds.
func newCluster(t lab.T, forCertManager bool, flags ...string) *cluster.Cluster {
	c := cluster.New(t, flags...)
	if forCertManager {
		c.InstallCRDs(t, certManagerPart("crds"))
	}
	c.InstallCRDs(t)
	return c
}
