package ddns_test

import (
	"testing"
	"time"

	"github.com/signpost-dev/signpost/test/e2e/site"
	"github.com/signpost-dev/signpost/test/standin/cloudflare"
)

// The minute is a real one, with default intervals. It starts before t.Parallel, so that it passes while the other tests run.
func TestAnIdleMinuteCostsNoWriteAndOneListingAZone(t *testing.T) {
	zones := []string{site.Zone, "example.org"}
	s, cf := site.OnCloudflare(t, zones[1])
	user := s.Cluster.NewUser(t)
	s.Kubeconfig = user.Kubeconfig
	_, source := publicAddress(t, "203.0.113.7")
	hosts := append(site.Hosts("host", 50), "www.example.org")
	s.Point("web", "public-ip", hosts...)
	began := time.Now()
	s.Run(source[0])
	s.Await("203.0.113.7", hosts...)
	idleSince, before := time.Now(), cf.Count()
	t.Parallel()

	time.Sleep(time.Until(idleSince.Add(time.Minute)))
	site.AwaitCount(t, "requests", before+len(zones), func() int { return cf.Count() })
	listings := map[string]int{}
	for _, r := range cf.Requests()[before:] {
		if r.Kind == cloudflare.Listing {
			listings[r.Zone]++
		} else if r.Kind != cloudflare.Zones || time.Since(began) < 2*time.Minute {
			t.Errorf("an idle signpost made the request %+v", r)
		}
	}
	for _, zone := range zones {
		if minutes := int(time.Since(began).Round(time.Minute).Minutes()); listings[zone] == 0 || listings[zone] > minutes {
			t.Errorf("%s was listed %d times in %d minutes", zone, listings[zone], minutes)
		}
	}
	if writes := s.Cluster.Writes(t, user.Name); len(writes) > 0 {
		t.Errorf("a first sync and an idle minute wrote to the cluster: %v", writes)
	}
}
