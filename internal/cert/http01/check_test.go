package http01

import (
	"context"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/miekg/dns"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/cert/work"
	"github.com/signpost-dev/signpost/internal/dns/lookup"
	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/standin/nameserver"
)

// The check uses port 80, so the tests need a network of their own.
func TestMain(m *testing.M) { lab.Isolated(m) }

const checkTimeout = 2 * time.Minute

var challenge = Challenge{
	Owner: &metav1.PartialObjectMetadata{}, Solver: &certmanager.HTTP01{Ingress: &certmanager.HTTP01Ingress{}},
	Host: "app.example.com", Token: "token", Answer: "token.answer",
}

// serve runs a Responder with these answers at an address, and counts its requests.
func serve(t *testing.T, address string, answers map[string]string) *atomic.Int32 {
	listener, err := net.Listen("tcp", net.JoinHostPort(address, "80"))
	lab.Must(t, err)
	responder, requests := &Responder{}, &atomic.Int32{}
	responder.Set("owner", answers)
	server := &httptest.Server{Listener: listener, Config: &http.Server{Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requests.Add(1)
		responder.ServeHTTP(w, r)
	})}}
	server.Start()
	t.Cleanup(server.Close)
	return requests
}

var rightAnswer = map[string]string{challenge.Token: challenge.Answer}

// zoneWith answers for example.com, in which the challenge's host has these addresses.
func zoneWith(t *testing.T, addresses ...string) func(*dns.Msg) *dns.Msg {
	lines := []string{"example.com. NS ns.example.com.", "ns.example.com. A 127.0.0.1"}
	for _, address := range addresses {
		if strings.Contains(address, ":") {
			lines = append(lines, challenge.Host+". AAAA "+address)
		} else {
			lines = append(lines, challenge.Host+". A "+address)
		}
	}
	var records []dns.RR
	for _, line := range lines {
		rr, err := dns.NewRR(line)
		lab.Must(t, err)
		records = append(records, rr)
	}
	return func(q *dns.Msg) *dns.Msg { return nameserver.Answer(q, "example.com", records) }
}

// ingressAt is a cluster whose every Ingress has this address in its status, or none.
type ingressAt struct {
	client.Client
	address string
}

func (c ingressAt) Get(_ context.Context, _ client.ObjectKey, into client.Object, _ ...client.GetOption) error {
	if ingress, ok := into.(*networkingv1.Ingress); ok && c.address != "" {
		ingress.Status.LoadBalancer.Ingress = []networkingv1.IngressLoadBalancerIngress{{IP: c.address}}
	}
	return nil
}

// await runs the check on a fake clock.
func await(t *testing.T, zone func(*dns.Msg) *dns.Msg, ingressAddress string) (took time.Duration, err error) {
	r := &Router{Cluster: &work.Cluster{Client: ingressAt{address: ingressAddress}}, Resolver: lookup.Resolver{Servers: []string{nameserver.Serve(t, zone)}}}
	synctest.Test(t, func(t *testing.T) {
		began := time.Now()
		err = r.Await(t.Context(), challenge, checkTimeout)
		took = time.Since(began)
	})
	return took, err
}

func TestEachAddressMustAnswerSeveralTimesOverSeconds(t *testing.T) {
	v4, v6 := serve(t, "127.0.0.2", rightAnswer), serve(t, "::1", rightAnswer)
	took, err := await(t, zoneWith(t, "127.0.0.2", "::1"), "")
	if err != nil || took < 2*time.Second || v4.Load() < 3 || v6.Load() < 3 {
		t.Errorf("%d and %d requests in %s gave %v", v4.Load(), v6.Load(), took, err)
	}
}

func TestASlowLoadBalancerGetsAQuarterOfAnHour(t *testing.T) {
	serve(t, "127.0.0.2", rightAnswer)
	serve(t, "127.0.0.3", nil)
	for want, addresses := range map[string][]string{
		"at 127.0.0.3 gives HTTP 404":    {"127.0.0.2", "127.0.0.3"},
		"cannot be reached at 127.0.0.4": {"127.0.0.4"},
	} {
		if took, err := await(t, zoneWith(t, addresses...), ""); err == nil || !strings.Contains(err.Error(), want) || took < 15*time.Minute {
			t.Errorf("after %s it gave up with %v, want %q", took, err, want)
		}
	}
}

func TestACheckThatCannotWorkEndsSoon(t *testing.T) {
	if took, err := await(t, zoneWith(t, "127.0.0.4"), "127.0.0.5"); !errors.Is(err, errUnreachable) || took > time.Minute {
		t.Errorf("after %s it gave up with %v", took, err)
	}
}

func TestANameThatResolversRememberAsMissingIsLookedUpAtItsOwnServers(t *testing.T) {
	serve(t, "127.0.0.2", rightAnswer)
	cached, current := zoneWith(t), zoneWith(t, "127.0.0.2")
	_, err := await(t, func(q *dns.Msg) *dns.Msg {
		if q.RecursionDesired {
			return cached(q)
		}
		return current(q)
	}, "")
	lab.Must(t, err)
}

// The rule is only asked: nothing connects to these addresses.
func TestTheCheckGoesOnlyWhereACAWould(t *testing.T) {
	for _, c := range []struct {
		address, port string
		want          bool
	}{{"192.0.2.1", "80", true}, {"10.0.0.1", "443", true}, {"192.0.2.1", "8080", false}, {"169.254.0.1", "80", false}, {"fd00:ec2::1", "80", false}} {
		if got := mayDial(netip.MustParseAddr(c.address), c.port); got != c.want {
			t.Errorf("port %s of %s: %t", c.port, c.address, got)
		}
	}
}

func TestTheResponderPassesALoadBalancersHealthCheck(t *testing.T) {
	for path, want := range map[string]int{"/": http.StatusOK, "/healthz": http.StatusOK, challenge.path(): http.StatusNotFound} {
		reply := httptest.NewRecorder()
		if new(Responder).ServeHTTP(reply, httptest.NewRequest(http.MethodGet, path, nil)); reply.Code != want {
			t.Errorf("%s gives %d, want %d", path, reply.Code, want)
		}
	}
}
