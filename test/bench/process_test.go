//go:build bench

package bench

import (
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
)

const (
	zone = "example.com"
	// deadline bounds each wait for DNS, and for the next certificate.
	deadline = 4 * time.Minute
)

// publisher is a running subject that writes to a BIND of its own.
type publisher struct {
	*lab.Operator
	subject subject
	bind    *lab.NameServer
	user    cluster.User
	started time.Time
}

// publish starts s on an empty zone, for the names of Ingresses. The flags are for signpost.
func publish(t lab.T, c *cluster.Cluster, s subject, flags ...string) *publisher {
	return publishFrom(t, c, s, "ingress", flags...)
}

// publishFrom is publish with one of external-dns's sources. signpost reads all kinds anyway.
func publishFrom(t lab.T, c *cluster.Cluster, s subject, source string, flags ...string) *publisher {
	p := &publisher{subject: s, bind: lab.BIND(t, zone), user: c.NewUser(t)}
	address := lab.FreeAddr(t)
	var command lab.Command
	switch s {
	case signpost:
		args := append([]string{"run", "--kubeconfig=" + p.user.Kubeconfig, "--http-address=" + address}, p.bind.Flags()...)
		command = lab.SignpostCommand(t, p.bind.Env(), slices.Concat(args, resolverFlags(p.bind), flags)...)
	case floor:
		self, err := os.Executable()
		lab.Must(t, err)
		command = lab.Command{Name: self, Args: []string{floorCommand, p.user.Kubeconfig, p.bind.Addr}, Env: []string{floorSecret + "=" + p.bind.Key.Secret}}
	default:
		command = lab.Command{Name: externalDNSPath, Args: append(p.bind.ExternalDNSFlags(),
			"--source="+source, "--policy=sync", "--kubeconfig="+p.user.Kubeconfig, "--metrics-address="+address)}
		if s == fastest {
			command.Args = append(command.Args, "--events", "--min-event-sync-interval=0s", "--interval=100ms", "--txt-cache-interval=1h", "--rfc2136-batch-change-size=300")
		}
	}
	p.started = time.Now()
	p.Operator = &lab.Operator{Process: lab.Start(t, command), URL: "http://" + address}
	return p
}

// resolverFlags, which signpost and cert-manager spell alike, keep every look-up on loopback.
func resolverFlags(bind *lab.NameServer) []string {
	return []string{"--dns01-recursive-nameservers=" + bind.Addr, "--dns01-recursive-nameservers-only"}
}

func residentBytes(t lab.T, p *lab.Process) float64 { return bytesIn(t, procStatus(t, p), "VmRSS") }

// peakBytes is the most that has been resident since the process started.
func peakBytes(t lab.T, p *lab.Process) float64 { return bytesIn(t, procStatus(t, p), "VmHWM") }

func procStatus(t lab.T, p *lab.Process) string {
	return lab.ReadFile(t, fmt.Sprintf("/proc/%d/status", p.PID()))
}

func bytesIn(t lab.T, procStatus, field string) float64 {
	_, rest, _ := strings.Cut(procStatus, field+":")
	var kibibytes float64
	_, err := fmt.Sscan(rest, &kibibytes)
	lab.Must(t, err)
	return kibibytes * 1024
}

// awaitCalm waits out the work that follows a start, for at most a few seconds.
func awaitCalm(t lab.T, p *lab.Process) {
	const window = 100 * time.Millisecond
	for range 30 {
		before := p.CPUTime(t)
		time.Sleep(window)
		if p.CPUTime(t)-before < window/50 {
			return
		}
	}
}

// awaitIdle waits until the process has used under 2% of a core for two seconds.
func awaitIdle(t lab.T, p *lab.Process) {
	const window = 2 * time.Second
	poll(t, p, func() bool {
		before := p.CPUTime(t)
		time.Sleep(window)
		return p.CPUTime(t)-before < window/50
	})
}

// poll asks until done says so. Its pause grows with the wait, so that it adds
// about 2% to the time measured and takes little from the subject.
func poll(t lab.T, p *lab.Process, done func() bool) {
	for start := time.Now(); !done(); time.Sleep(min(max(time.Since(start)/50, 100*time.Microsecond), 100*time.Millisecond)) {
		if !p.Running() || time.Since(start) > deadline {
			t.Fatalf("%s ended or gave no result within %s", p, deadline)
		}
	}
}
