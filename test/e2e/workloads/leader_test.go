package workloads_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
)

func (r *rig) pair() (leader, standby replica) {
	leader = r.start("leader", "--leader-elect")
	leader.AwaitLog(r.t, "msg=leading")
	standby = r.start("standby", "--leader-elect")
	standby.AwaitLog(r.t, "standing by")
	return leader, standby
}

// work makes n objects of each kind and waits until they have been dealt with.
func (r *rig) work(prefix string, n int) {
	r.t.Helper()
	for i := range n {
		name := fmt.Sprint(prefix, i)
		r.apply(podSet(name+"-set", "replicas: 2") + myKind(name, "replicas: 0, deploymentName: "+name))
	}
	for i := range n {
		name := fmt.Sprint(prefix, i)
		r.awaitPodSet(name+"-set", "WaitingForPods", 2, 0)
		r.awaitMyKind(name, "PodsReady", 0)
		equal(r.t, "count of the event", r.AwaitEvent(r.t, r.ns, name, "Created").Count, 1)
	}
}

func TestTwoReplicasActOnEachObjectOnceAcrossAHandOver(t *testing.T) {
	r := newRig(t)
	leader, standby := r.pair()
	r.work("a", 5)
	standby.AwaitReady(t)
	equal(t, "signpost_leader", [2]float64{leader.Metric(t, "signpost_leader"), standby.Metric(t, "signpost_leader")}, [2]float64{1, 0})
	equal(t, "writes of the standby", fmt.Sprint(r.Writes(t, standby.user)), "[]")

	equal(t, "exit code", leader.Stop(t), 0)
	if holder := r.kubectl("get", "lease", "-o", "jsonpath={.items[0].spec.holderIdentity}"); holder != "" && strings.Contains(leader.Logs(), "identity="+holder) {
		t.Errorf("the leader left without releasing the Lease")
	}
	r.work("b", 3)
	r.AwaitWrites(t, standby.user, 6+3, func(q cluster.Request) bool {
		return q.Verb == "create" && (q.Resource == "pods" || q.Resource == "deployments")
	})
	equal(t, "pods by replica", [2]int{r.created(leader.user, "pods"), r.created(standby.user, "pods")}, [2]int{10, 6})
	equal(t, "Deployments by replica", [2]int{r.created(leader.user, "deployments"), r.created(standby.user, "deployments")}, [2]int{5, 3})
}

func TestLeaderThatLosesItsLeaseStopsWritingAndKeepsRunning(t *testing.T) {
	r := newRig(t)
	o := r.start("operator", "--leader-elect", "--leader-elect-lease=lock")
	r.work("a", 1)
	hold := func(holder string) {
		r.kubectl("patch", "lease/lock", "-p", `{"spec": {"holderIdentity": "`+holder+`", "leaseDurationSeconds": 3600}}`)
	}
	hold("someone-else")
	o.AwaitLog(t, "standing by")
	equal(t, "signpost_leader", o.AwaitReady(t).Metric(t, "signpost_leader"), 0)
	writes := len(r.Writes(t, o.user))
	r.apply(podSet("b", "replicas: 1"))

	// Two more looks at the Lease are ample time to act on the new object.
	requests := len(r.Requests(t, o.user))
	lab.Eventually(t, func() error {
		if len(r.Requests(t, o.user)) < requests+2 {
			return errors.New("it has stopped campaigning")
		}
		return nil
	})
	equal(t, "writes without the Lease", fmt.Sprint(r.Writes(t, o.user)[writes:]), "[]")
	hold("")
	r.awaitPodSet("b", "WaitingForPods", 1, 0)
}

// BenchmarkHandOver times a clean stop, from SIGTERM until the standby has done its first piece of work.
func BenchmarkHandOver(b *testing.B) {
	r := newRig(b)
	leader, standby := r.pair()
	var worst time.Duration
	for i := 1; b.Loop(); i++ {
		began := time.Now()
		leader.Stop(b)
		r.apply(podSet("web", fmt.Sprint("replicas: ", i)))
		r.pods("podset", "web", i)
		worst = max(worst, time.Since(began))

		b.StopTimer()
		leader.Restart(b)
		leader.AwaitReady(b)
		time.Sleep(rand.N(time.Second)) // stop at any point of the standby's polling
		leader, standby = standby, leader
		b.StartTimer()
	}
	b.ReportMetric(worst.Seconds(), "worst-s")
}
