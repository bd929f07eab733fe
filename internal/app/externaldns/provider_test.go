package externaldns

import (
	"fmt"
	"strings"
	"testing"

	"github.com/signpost-dev/signpost/internal/api/descriptor"
	"github.com/signpost-dev/signpost/test/lab"
)

func TestAzureJSONChoosesTheIdentityAsExternalDNSDoes(t *testing.T) {
	const account = `"tenantId": "t", "subscriptionId": "s", "resourceGroup": "g", `
	for fields, want := range map[string]string{
		`"aadClientId": "app", "aadClientSecret": "hunter2", "useManagedIdentityExtension": true`:                               "client=app secret=true managed=false",
		`"aadClientId": "pod", "useWorkloadIdentityExtension": true`:                                                            "client=pod secret=false managed=false",
		`"aadClientId": "msi", "aadClientSecret": "msi", "useManagedIdentityExtension": true, "userAssignedIdentityID": "node"`: "client=node secret=false managed=true",
		`"aadClientId": "app"`:             "needs aadClientId with aadClientSecret",
		`"aadClientSecret": ["hunter2"] "`: "not a valid azure.json",
	} {
		file := lab.WriteFile(t, t.TempDir(), "azure.json", "{"+account+fields+"}")
		s, err := Parse([]string{"--source=ingress", "--provider=azure-private-dns", "--azure-config-file=" + file}, environment())
		got := fmt.Sprint(err)
		if err == nil {
			a := s.providerConfig.Spec.Azure
			got = fmt.Sprintf("client=%s secret=%t managed=%t", a.ClientID, a.ClientSecretSecretRef != nil, a.ManagedIdentity)
			if a.ZoneType != "private" || a.ResourceGroup != "g" {
				t.Errorf("%s: got %+v", fields, a)
			}
		}
		if !strings.Contains(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%s: got %s, want %s", fields, got, want)
		}
	}
}

func TestAProviderNamesTheFlagThatItLacks(t *testing.T) {
	for flags, want := range map[string]string{
		"--provider=pihole": "--pihole-server",
		"--provider=pihole --pihole-server=http://pi.test --pihole-api-version=5": "Pi-hole v6",
		"--provider=adguard":      "ADGUARD_URL",
		"--provider=digitalocean": "DO_TOKEN",
		"--provider=gandi":        "--domain-filter",
	} {
		if _, err := Parse(strings.Fields("--source=ingress "+flags), environment("GANDI_PAT=t")); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", flags, err, want)
		}
	}
	s := parse(t, "--source=ingress --provider=gandi --domain-filter=example.com", "GANDI_PAT=t")
	if _, err := descriptor.New(&s.providerConfig.Spec, s.providerConfig.Secret, descriptor.Process{}); err != nil {
		t.Error(err)
	}
}
