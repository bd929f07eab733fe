package providerset

import (
	"errors"
	"fmt"
	"reflect"
	"testing"

	"github.com/signpost-dev/signpost/internal/api/dnsprovider"
	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

func zoneStatus(name string, owned int, err error) (z engine.ZoneStatus) {
	z.Name, z.Owned, z.Synced, z.Err = record.Name(name), owned, err == nil, err
	return z
}

func statusOf(last *dnsprovider.Status, zones ...engine.ZoneStatus) *dnsprovider.Status {
	return describe(&dnsprovider.DNSProvider{}, healthOf(engine.ProviderStatus{Listed: true, Zones: zones}), last)
}

func TestConditionsFollowTheWorstZone(t *testing.T) {
	status, working := &dnsprovider.Status{}, zoneStatus("a.test", 1, nil)
	for _, step := range []struct {
		second engine.ZoneStatus
		want   string
	}{
		{engine.ZoneStatus{}, "Ready=Unknown Reconciling=True Connecting 1"},
		{zoneStatus("b.test", 2, nil), "Ready=True ProviderReady 3"},
		{zoneStatus("b.test", 0, errors.New("down")), "Ready=False Reconciling=True ProviderError 3"},
		{zoneStatus("b.test", 0, fault.NeedsPerson("AccessDenied", "no")), "Ready=False Stalled=True AccessDenied 3"},
		{zoneStatus("b.test", 0, nil), "Ready=True ProviderReady 1"},
	} {
		status = statusOf(status, working, step.second)
		var got string
		for _, c := range status.Conditions {
			got += fmt.Sprintf("%s=%s ", c.Type, c.Status)
		}
		if got += fmt.Sprint(status.Conditions[0].Reason, " ", status.Records); got != step.want {
			t.Errorf("got %s, want %s", got, step.want)
		}
	}
}

func TestManyZonesAreSummarisedWithTheFaultyFirst(t *testing.T) {
	var zones []engine.ZoneStatus
	for i := range 150 {
		zones = append(zones, zoneStatus(fmt.Sprint("z", i), 1, nil))
	}
	s := statusOf(&dnsprovider.Status{}, append(zones, zoneStatus("last", 0, errors.New("down")))...)
	if s.ZoneSummary != "z0,z1,z2,+148" || s.Records != 150 || len(s.Zones) != 100 || s.Zones[0].Name != "last" {
		t.Fatalf("got %q, %d records and %d zones, %s first", s.ZoneSummary, s.Records, len(s.Zones), s.Zones[0].Name)
	}
}

func TestOneFaultIsOneStatusWhateverPortItCameFrom(t *testing.T) {
	reset := func(port int) engine.ZoneStatus {
		return zoneStatus("a.test", 0, fmt.Errorf("read tcp 10.0.0.2:%d->192.0.2.53:53: connection reset", port))
	}
	first := statusOf(&dnsprovider.Status{}, reset(40001))
	if second := statusOf(first, reset(40002)); !reflect.DeepEqual(first, second) {
		t.Fatalf("%+v became %+v", first, second)
	}
}
