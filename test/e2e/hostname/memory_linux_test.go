package hostname

import (
	"fmt"
	"slices"
	"testing"

	"github.com/signpost-dev/signpost/test/lab"
)

// A container is imitated by files that stand in for /proc and the cgroup, in a mount namespace of the test's own.
func TestGosMemoryLimitFollowsTheContainers(t *testing.T) {
	t.Parallel()
	const limit = 200 << 20
	proc, cgroup, zone, address := t.TempDir(), t.TempDir(), lab.BIND(t, "example.com"), lab.FreeAddr(t)
	lab.WriteFile(t, cgroup, "memory.max", fmt.Sprintln(limit))
	lab.WriteFile(t, proc, "self/cgroup", "0::/\n")
	lab.WriteFile(t, proc, "self/mountinfo", "30 20 0:25 / "+cgroup+" rw - cgroup2 cgroup2 rw\n")

	run := lab.SignpostCommand(t, append(zone.Env(), "GOMEMLIMIT="),
		append([]string{"run", "--hostname=home.example.com", "--public-ip-source=" + lab.Echo(t, "203.0.113.7").URL, "--http-address=" + address}, zone.Flags()...)...)
	run.Name, run.Args = "unshare", slices.Concat([]string{"--map-root-user", "--mount", "sh", "-c", `mount --bind "$0" /proc && exec "$@"`, proc, run.Name}, run.Args)
	operator := &lab.Operator{Process: lab.Start(t, run), URL: "http://" + address}
	if got := operator.AwaitReady(t).Metric(t, "go_gc_gomemlimit_bytes"); got != 0.9*limit {
		t.Errorf("Go's limit is %g bytes, want 90%% of %d", got, limit)
	}
}
