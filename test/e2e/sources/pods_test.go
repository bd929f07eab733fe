package sources_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
)

var proxy = service("proxy", "signpost.dev/hostname: proxy.example.com, signpost.dev/target: pods")

// failOver replaces pod n-1 by pod n on another host, and returns how long DNS took once that was ready.
func (s *site) failOver(n int) time.Duration {
	s.t.Helper()
	replica := func(n int, ready string) string {
		return pod(fmt.Sprint("proxy-", n), "proxy", "none", fmt.Sprint("192.0.2.", n), ready)
	}
	s.apply(replica(n, "False"))
	s.delete(replica(n-1, "True"))
	s.holds("proxy", fmt.Sprint("192.0.2.", n-1))
	began := time.Now()
	s.apply(replica(n, "True"))
	s.await("proxy", fmt.Sprint("192.0.2.", n))
	return time.Since(began)
}

func TestNameFollowsPodsThroughThreeFailovers(t *testing.T) {
	t.Parallel()
	s := newSite(t, full(t)).start()
	s.apply(fixed("plain", "192.0.2.100"))
	s.await("plain", "192.0.2.100")
	for _, r := range s.Requests(t, s.user.Name) {
		if slices.Contains([]string{"pods", "nodes", "endpointslices"}, r.Resource) {
			t.Errorf("nothing follows pods, and yet: %v", r)
		}
	}

	s.apply(proxy, pod("proxy-1", "proxy", "none", "192.0.2.1", "True"), pod("other", "other", "none", "192.0.2.99", "True"))
	s.await("proxy", "192.0.2.1")
	for n := 2; n <= 4; n++ {
		t.Logf("failover %d showed after %v", n-1, s.failOver(n))
	}

	s.apply(node("edge", "203.0.113.7", "True"), pod("proxy-edge", "proxy", "edge", "10.0.0.7", "True"))
	s.await("proxy", "192.0.2.4", "203.0.113.7")
	s.apply(node("edge", "203.0.113.7", "Unknown"))
	s.await("proxy", "192.0.2.4")

	s.delete(pod("proxy-4", "proxy", "none", "192.0.2.4", "True"))
	s.event("proxy", "WaitingForTarget", "a ready pod")
	s.holds("proxy", "192.0.2.4")

	s.delete(proxy)
	s.await("proxy")
	if metrics := s.operator.Get(t, "/metrics"); strings.Contains(metrics, `signpost_source_readable{kind="Pod"}`) {
		t.Error("pods are still watched")
	}
}

func TestFollowKeepsADNSEndpointOnTheReadyPods(t *testing.T) {
	t.Parallel()
	s := newSite(t, full(t)).start()
	s.apply(endpoint("proxy-dns", "{dnsName: proxy.example.com, recordType: A, recordTTL: 120, targets: [127.0.0.1]}"),
		pod("proxy-1", "proxy", "none", "192.0.2.1", "True"), pod("other", "other", "none", "192.0.2.99", "True"))
	// It has traefik-dns's rights, which do not cover nodes.
	s.user = s.ServiceAccount(t, s.namespace, "follow")
	s.grant("follow", "pods, dnsendpoints")
	follow := lab.Signpost(t, "follow", "--kubeconfig", s.user.Kubeconfig, "-c", "lab", "-n", s.namespace, "-l", "app=proxy", "--dnsendpoint", "proxy-dns", "--loglevel", "verbose")
	s.await("proxy", "192.0.2.1")
	for n := 2; n <= 4; n++ {
		s.failOver(n)
	}
	s.apply(pod("proxy-5", "proxy", "none", "192.0.2.5", "True"))
	awaitZone(t, s.bind, "proxy.example.com. 120 A 192.0.2.4", "proxy.example.com. 120 A 192.0.2.5")

	follow.Restart(t)
	follow.AwaitReady(t)
	if code := follow.Stop(t); code != 0 {
		t.Errorf("exit code %d", code)
	}
	if writes := s.AwaitWrites(t, s.user.Name, 5, func(r cluster.Request) bool { return r.Code == 200 }); len(writes) != 5 {
		t.Errorf("five changes took these writes: %v", writes)
	}
}

func TestFollowRefusesWhatItCannotKeep(t *testing.T) {
	t.Parallel()
	c := full(t)
	s := &site{Cluster: c, t: t, namespace: c.Namespace(t)}
	s.apply(endpoint("alias", "{dnsName: a.example.com, recordType: CNAME, targets: [b.example.com]}"))
	for args, want := range map[string]string{
		"-l app=a --dnsendpoint missing": "DNSEndpoint " + s.namespace + "/missing does not exist",
		"-l app=a --dnsendpoint alias":   `it has one of type "CNAME"`,
		"-l app=(a --dnsendpoint alias":  "--selector",
		"--dnsendpoint alias":            "--selector",
	} {
		r := lab.Exec(t, lab.SignpostCommand(t, nil, append([]string{"follow", "--http-address=", "--kubeconfig", c.Kubeconfig, "-n", s.namespace}, strings.Fields(args)...)...))
		if r.Code == 0 || !strings.Contains(r.Stderr, want) {
			t.Errorf("%s: exit code %d and %q, want %q", args, r.Code, r.Stderr, want)
		}
	}
}
