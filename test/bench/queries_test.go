//go:build bench

package bench

import (
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/test/lab"
)

// server is a DNS server that the built-in one is measured beside. Each has a row of its own.
type server string

const (
	builtIn server = "The built-in server"
	bind    server = "BIND"
	knot    server = "Knot"

	queriedNames = 2000
)

// A peer's figure stands in the column of the fastest peer.
func (s server) subject() subject {
	if s == builtIn {
		return signpost
	}
	return fastest
}

// queryRows has the rows of CPU time and of queries a second, beside one peer.
func queryRows(peer server, repeated bool) (cpu, rate row) {
	work := thousands(queriedNames) + " names"
	if !repeated {
		work = "names that do not exist and do not repeat"
	}
	cpu = row{title: fmt.Sprintf("CPU for 1,000 DNS queries, %s, beside %s", work, peer), unit: seconds}
	rate = row{title: fmt.Sprintf("DNS queries a second, %s, beside %s", work, peer), unit: count}
	if peer == bind && repeated {
		cpu.aims = []aim{{text: "BIND's", limit: 1, of: fastest}}
		rate.aims = []aim{{text: "no fewer than BIND", limit: 1, of: fastest, atLeast: true}}
	}
	return cpu, rate
}

func allQueryRows() (all []row) {
	for _, repeated := range []bool{true, false} {
		for _, peer := range []server{bind, knot} {
			cpu, rate := queryRows(peer, repeated)
			all = append(all, cpu, rate)
		}
	}
	return all
}

func queriedName(i int) string { return fmt.Sprintf("app-%d.%s", i, zone) }

// startServer returns once the server answers for all names.
func startServer(t *testing.T, s server) (address string, process *lab.Process) {
	var records, manifests []string
	for i := range queriedNames {
		records = append(records, queriedName(i)+". 60 A 192.0.2.1")
		manifests = append(manifests, fmt.Sprintf("{apiVersion: v1, kind: Service, metadata: {name: app-%d, annotations: {signpost.dev/hostname: %s, signpost.dev/target: 192.0.2.1}}}\n", i, queriedName(i)))
	}
	if s == builtIn {
		address = lab.FreeAddr(t)
		file := lab.WriteFile(t, t.TempDir(), "names.yaml", strings.Join(manifests, "---\n"))
		process = lab.Signpost(t, "run", "-f", file, "--owner=bench", "--provider=builtin", "--zone="+zone, "--builtin-address="+address).Process
	} else {
		peer := map[server]func(lab.T, ...string) *lab.NameServer{bind: lab.BIND, knot: lab.Knot}[s](t, zone)
		for batch := range slices.Chunk(records, 500) {
			peer.Add(t, batch...)
		}
		address, process = peer.Addr, peer.Process
	}
	lab.AwaitDNS(t, address, queriedName(queriedNames-1), dns.TypeA, "192.0.2.1")
	awaitCalm(t, process)
	return address, process
}

// dnsperf asks for the names in file, over and over, and fails unless nearly all get the answer rcode.
func dnsperf(t *testing.T, address, file, rcode string) (answered, perSecond float64) {
	host, port, _ := strings.Cut(address, ":")
	out := lab.Output(t, lab.Command{Name: "dnsperf", Args: []string{"-s", host, "-p", port, "-d", file, "-l", fmt.Sprint(queryWindow.Seconds()), "-c", "8", "-q", "100"}})
	figure := func(label string) float64 {
		match := regexp.MustCompile(label + `\s+([\d.]+)`).FindStringSubmatch(out)
		if match == nil {
			t.Fatalf("dnsperf did not print %s:\n%s", label, out)
		}
		value, err := strconv.ParseFloat(match[1], 64)
		lab.Must(t, err)
		return value
	}
	if answered = figure(rcode); answered < 0.99*figure("Queries sent:") {
		t.Fatalf("too few answers were %s:\n%s", rcode, out)
	}
	return answered, figure("Queries per second:")
}

func (r *results) queries(t *testing.T) {
	questions := func(n int, format string) string {
		var b strings.Builder
		for i := range n {
			fmt.Fprintf(&b, format+" A\n", queriedName(i))
		}
		return lab.WriteFile(t, t.TempDir(), "questions", b.String())
	}
	// The second list is many times longer than the built-in server's cache of replies.
	published, missing := questions(queriedNames, "%s"), questions(500_000, "no-%s")
	for range *runs {
		for _, s := range []server{builtIn, bind, knot} {
			if !slices.Contains(*onlySubjects, s.subject()) {
				continue
			}
			t.Run(string(s), func(t *testing.T) {
				address, process := startServer(t, s)
				for _, work := range []struct{ file, rcode string }{{published, "NOERROR"}, {missing, "NXDOMAIN"}} {
					before := process.CPUTime(t)
					answered, perSecond := dnsperf(t, address, work.file, work.rcode)
					used := process.CPUTime(t) - before
					for _, peer := range []server{bind, knot} {
						if cpu, rate := queryRows(peer, work.file == published); s == builtIn || s == peer {
							r.add(t, cpu, s.subject(), 1000*used.Seconds()/answered)
							r.add(t, rate, s.subject(), perSecond)
						}
					}
				}
			})
		}
	}
}
