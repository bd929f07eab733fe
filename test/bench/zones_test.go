//go:build bench

package bench

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/standin/cloudflare"
)

const (
	accountZones = 200
	// Cloudflare allows an account 1,200 requests in five minutes.
	requestsPerSecond = 4
)

func firstWriteRow() row {
	return row{fmt.Sprintf("First write from start, %d Cloudflare zones and one in use", accountZones), seconds, []aim{{text: "2 s", limit: 2}}}
}

func idleAccountRow() row {
	tenth := requestsPerSecond * idleWindow.Seconds() / 10
	return row{fmt.Sprintf("Requests to that account in %g idle seconds", idleWindow.Seconds()), count, []aim{{text: fmt.Sprintf("%g, a tenth of its limit", tenth), limit: tenth}}}
}

// manyZones publishes one name in the zone that an account lists last. The runs then stand idle side by side.
func (r *results) manyZones(t *testing.T) {
	var zones []string
	for i := range accountZones - 1 {
		zones = append(zones, fmt.Sprintf("a%03d.example", i))
	}
	zones = append(zones, zone)
	c, web := newCluster(t, false), ingress("default", "web", targetAnnotation, fixedTarget)
	lab.Must(t, c.Client.Create(context.Background(), web))

	accounts := make([]*cloudflare.Server, runsOf(signpost, false))
	operators := make([]*lab.Operator, len(accounts))
	var start time.Time
	for i := range accounts {
		accounts[i] = cloudflare.Start(t, zones...)
		start = time.Now()
		operators[i] = lab.SignpostEnv(t, accounts[i].Env(), "run", "--kubeconfig="+c.Kubeconfig)
		poll(t, operators[i].Process, func() bool { return len(accounts[i].At(web.Spec.Rules[0].Host)) > 0 })
		r.add(t, firstWriteRow(), signpost, time.Since(start).Seconds())
		awaitCalm(t, operators[i].Process)
	}
	// The start is over once each zone has been read, and the first is due again.
	before := make([]int, len(accounts))
	for i, account := range accounts {
		poll(t, operators[i].Process, func() bool { return zonesAskedAbout(account) == accountZones && time.Since(start) > time.Minute })
	}
	for i, account := range accounts {
		before[i] = account.Count()
	}
	time.Sleep(*idleWindow)
	for i, account := range accounts {
		r.add(t, idleAccountRow(), signpost, float64(account.Count()-before[i]))
	}
}

func zonesAskedAbout(account *cloudflare.Server) int {
	zones := map[string]bool{}
	for _, request := range account.Requests() {
		if request.Zone != "" {
			zones[request.Zone] = true
		}
	}
	return len(zones)
}
