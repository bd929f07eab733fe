//go:build bench

package bench

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/lab/cluster"
	"github.com/signpost-dev/signpost/test/standin/cloudflare"
)

const oldAddress, newAddress = "203.0.113.7", "203.0.113.8"

// echo is an address source that notes when it first gave the new address.
type echo struct {
	flags []string
	moved atomic.Bool
	told  func() time.Time
}

func startEcho(t lab.T) *echo {
	e := &echo{told: sync.OnceValue(time.Now)}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		address := oldAddress
		if e.moved.Load() {
			address = newAddress
			e.told()
		}
		_, _ = io.WriteString(w, address)
	}))
	t.Cleanup(server.Close)
	e.flags = []string{"--public-ip-source=" + server.URL, "--public-ip-interval=1s"}
	return e
}

// address measures from the moment that signpost is told the new address.
func (r *results) address(t *testing.T) {
	counts := map[subject]int{signpost: runsOf(signpost, false)}
	if counts[signpost] == 0 {
		return
	}
	// Without the PublicAddress CRD, no run starts from the last one's address.
	c := cluster.New(t)
	createAll(t, 0, *followers, func(i int) error {
		object := ingress("default", fmt.Sprint("home-", i), "signpost.dev/target", "public-ip")
		return c.Client.Create(context.Background(), object)
	})
	inTurn(t, counts, func(t *testing.T, s subject) {
		source := startEcho(t)
		p := publish(t, c, s, source.flags...)
		awaitZone(t, p, *followers, oldAddress)
		source.moved.Store(true)
		r.add(t, addressRow(), s, awaitZone(t, p, *followers, newAddress).Sub(source.told()).Seconds())
	})
	inTurn(t, counts, func(t *testing.T, s subject) {
		source := startEcho(t)
		writes, reads := cloudflareRequests(t, c, *followers, func() { source.moved.Store(true) }, source.flags...)
		r.add(t, cloudflareRow(), s, float64(writes))
		r.add(t, cloudflareReadsRow(), s, float64(reads))
	})
}

// cloudflareRequests counts what it costs when move takes so many names from oldAddress to newAddress.
func cloudflareRequests(t lab.T, c *cluster.Cluster, names int, move func(), flags ...string) (writes, reads int) {
	api := cloudflare.Start(t, zone)
	api.SetPlan(zone, cloudflare.Roomy)
	operator := lab.SignpostEnv(t, api.Env(), append([]string{"run", "--kubeconfig=" + c.Kubeconfig}, flags...)...)
	await := func(address string) {
		poll(t, operator.Process, func() bool {
			return len(slices.DeleteFunc(api.Records(zone), func(r cloudflare.Record) bool { return r.Content != address })) == names
		})
		awaitCalm(t, operator.Process)
	}
	await(oldAddress)
	before, writesBefore := api.Count(), api.Count(cloudflare.Write)
	move()
	await(newAddress)
	writes = api.Count(cloudflare.Write) - writesBefore
	return writes, api.Count() - before - writes
}
