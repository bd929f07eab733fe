package dns01

import (
	"errors"
	"net/http"
	"net/http/httptest"
	"net/netip"
	"strings"
	"testing"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/test/lab"
	"github.com/signpost-dev/signpost/test/standin/route53"
)

var example = Record{Name: NameFor("example.com"), Value: "v", Domain: "example.com"}

func secretHolding(value string) func(certmanager.SecretKey) ([]byte, error) {
	return func(certmanager.SecretKey) ([]byte, error) { return []byte(value), nil }
}

func TestASolversOwnServerIsSubjectToTheEgressRule(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("the request arrived") }))
	defer server.Close()
	scope := Scope{Egress: func(netip.Addr) error { return errors.New("not there") }, Read: secretHolding(`{"example.com": {"subdomain": "a"}}`)}

	solver, err := New(&certmanager.DNS01{AcmeDNS: &certmanager.AcmeDNS{Host: server.URL, AccountSecretRef: certmanager.SecretKey{Name: "a"}}}, scope)
	lab.Must(t, err)
	if err := solver.service.present(t.Context(), example, ""); err == nil || !strings.Contains(err.Error(), "not there") {
		t.Errorf("acmeDNS gave %v", err)
	}
	solver, err = New(&certmanager.DNS01{RFC2136: &certmanager.RFC2136{Nameserver: lab.FreeAddr(t)}}, scope)
	lab.Must(t, err)
	if _, err := solver.Challenge(t.Context(), example); err == nil || !strings.Contains(err.Error(), "not there") {
		t.Errorf("rfc2136 gave %v", err)
	}
}

func TestAPrivateHostedZoneIsUsedOnlyByItsID(t *testing.T) {
	aws := route53.Start(t)
	private := aws.AddZone(route53.Zone{Name: "example.com", Private: true})
	for _, variable := range append(aws.Env(), "AWS_EC2_METADATA_DISABLED=true") {
		name, value, _ := strings.Cut(variable, "=")
		t.Setenv(name, value)
	}
	for id, want := range map[string]int{private: 1, "": 0} {
		solver, err := New(&certmanager.DNS01{Route53: &certmanager.Route53{Region: "us-east-1", HostedZoneID: id}}, Scope{})
		lab.Must(t, err)
		challenge, err := solver.Challenge(t.Context(), example)
		lab.Must(t, err)
		if zones, err := challenge.Solver.Provider.Zones(t.Context()); err != nil || len(zones) != want {
			t.Errorf("with hostedZoneID %q it finds %d zones (%v), want %d", id, len(zones), err, want)
		}
	}
}
