package descriptor

import (
	"cmp"
	"fmt"
	"os"
	"strings"

	"github.com/spf13/pflag"
	"sigs.k8s.io/yaml"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/api/dnsprovider"
	"github.com/signpost-dev/signpost/internal/base/flagtype"
	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/azure"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// envAzureURL is the variable of --azure-url, which solvers and signpost external-dns obey too.
const envAzureURL = "SIGNPOST_AZURE_URL"

func azureRow() Descriptor {
	return Descriptor{
		Name: "azure", For: "Azure DNS and Azure Private DNS", TestedAgainst: "A stand-in written from the API's documentation",
		Caps: azure.Caps, build: buildAzure, flags: azureFlags,
		externalDNS: &externalDNS{names: []string{"azure", "azure-dns", "azure-private-dns"}, zoneIDs: true, flags: azureExternalDNS},
		solver:      &solver{"azureDNS", func(s *certmanager.DNS01) bool { return s.AzureDNS != nil }, azureSolver},
	}
}

func buildAzure(in buildInput) (provider.Provider, error) {
	a := in.spec.Azure
	if a.ZoneType != "" && a.ZoneType != "public" && a.ZoneType != "private" {
		return nil, fmt.Errorf("the zone type %q is neither public nor private", a.ZoneType)
	}
	return azure.New(azure.Config{
		SubscriptionID: a.SubscriptionID, ResourceGroup: a.ResourceGroup, Private: a.ZoneType == "private", Zones: in.zones,
		TenantID: a.TenantID, ClientID: a.ClientID, ClientSecret: in.secret(a.ClientSecretSecretRef), ManagedIdentity: a.ManagedIdentity,
		Cloud: a.Cloud, URL: string(a.URL), AuthorityHost: string(a.AuthorityHost),
	})
}

func azureFlags(fs *pflag.FlagSet) readFlags {
	var flags dnsprovider.Azure
	fs.StringVar(&flags.SubscriptionID, "azure-subscription-id", "", "subscription of the zones (default: AZURE_SUBSCRIPTION_ID)")
	fs.StringVar(&flags.ResourceGroup, "azure-resource-group", "", "resource group that holds the zones")
	fs.StringVar(&flags.ZoneType, "azure-zone-type", "", "public for Azure DNS, or private for Azure Private DNS (default: public)")
	clientSecret := newCredentialFlag(fs, "azure-client-secret-file", "AZURE_CLIENT_SECRET", "the secret of the application that AZURE_CLIENT_ID and AZURE_TENANT_ID name")
	fs.StringVar(&flags.Cloud, "azure-cloud", "", "AzureUSGovernmentCloud or AzureChinaCloud (default: AzurePublicCloud)")
	fs.StringVar((*string)(&flags.URL), "azure-url", "", "URL that replaces that of the cloud's resource manager")
	return func(c *Config, getenv func(string) string) error {
		get := func(variable string) string { return strings.TrimSpace(getenv(variable)) }
		spec := flags.DeepCopy()
		spec.SubscriptionID, spec.TenantID, spec.ClientID = cmp.Or(spec.SubscriptionID, get("AZURE_SUBSCRIPTION_ID")), get("AZURE_TENANT_ID"), get("AZURE_CLIENT_ID")
		spec.ClientSecretSecretRef, c.Spec.Azure = c.AddCredential("client-secret", clientSecret.read(getenv)), spec
		return cmp.Or(need("--azure-subscription-id", spec.SubscriptionID != ""), need("--azure-resource-group", spec.ResourceGroup != ""))
	}
}

// azureFile is the azure.json that external-dns shares with Azure's cloud provider.
type azureFile struct {
	Cloud, TenantID, SubscriptionID, ResourceGroup, ActiveDirectoryAuthorityHost string
	AADClientID, AADClientSecret, UserAssignedIdentityID                         string
	UseWorkloadIdentityExtension, UseManagedIdentityExtension                    bool
}

func azureExternalDNS(flags ExternalDNSFlags) readExternalDNS {
	path := "/etc/kubernetes/azure.json"
	var given azureFile
	flags.Text("azure-config-file", &path)
	flags.Text("azure-resource-group", &given.ResourceGroup)
	flags.Text("azure-subscription-id", &given.SubscriptionID)
	flags.Text("azure-user-assigned-identity-client-id", &given.UserAssignedIdentityID)
	flags.Text("azure-activedirectory-authority-host", &given.ActiveDirectoryAuthorityHost)
	return func(c *Config, in ExternalDNSInput) (b ExternalDNSBehaviour, err error) {
		text, err := in.ReadFile(path)
		if err != nil {
			return b, fmt.Errorf("--azure-config-file: %w", err)
		}
		var file azureFile
		if yaml.Unmarshal([]byte(text), &file) != nil {
			// The parser's error may quote the client secret.
			return b, fmt.Errorf("--azure-config-file: %s is not a valid azure.json", path)
		}
		spec := &dnsprovider.Azure{
			SubscriptionID: cmp.Or(given.SubscriptionID, file.SubscriptionID), ResourceGroup: cmp.Or(given.ResourceGroup, file.ResourceGroup),
			Cloud: file.Cloud, TenantID: file.TenantID, ClientID: file.AADClientID, URL: dnsprovider.URL(in.Getenv(envAzureURL)),
			AuthorityHost: dnsprovider.URL(cmp.Or(given.ActiveDirectoryAuthorityHost, file.ActiveDirectoryAuthorityHost)),
		}
		isGiven := func(value string) bool { return value != "" && !strings.EqualFold(value, "msi") }
		switch {
		case isGiven(file.AADClientID) && isGiven(file.AADClientSecret):
			spec.ClientSecretSecretRef = c.AddCredential("client-secret", Credential{Value: secret.New(file.AADClientSecret)})
		case file.UseWorkloadIdentityExtension:
		case file.UseManagedIdentityExtension:
			spec.ManagedIdentity, spec.ClientID = true, cmp.Or(given.UserAssignedIdentityID, file.UserAssignedIdentityID)
		default:
			return b, missing("aadClientId with aadClientSecret, useWorkloadIdentityExtension or useManagedIdentityExtension in " + path)
		}
		if in.Provider == "azure-private-dns" {
			spec.ZoneType = "private"
		}
		c.Spec.Azure = spec
		b = ExternalDNSBehaviour{DefaultTTL: record.Some[uint32](hostedTTL), FilterZones: true}
		if len(in.ZoneIDs) > 0 {
			// Azure's ids ignore letter case, and its own replies spell them in several ways.
			in.ZoneIDs = flagtype.Split(strings.ToLower(strings.Join(in.ZoneIDs, ",")))
			b.KeepZone = func(zone provider.Info) bool { return in.keepsID(strings.ToLower(zone.ID)) }
			b.Lost = []string{"--zone-id-filter"}
		}
		return b, nil
	}
}

func azureSolver(spec *certmanager.DNS01, in SolverInput) (SolverAccount, error) {
	s := spec.AzureDNS
	config := azure.Config{
		SubscriptionID: s.SubscriptionID, ResourceGroup: s.ResourceGroupName, Private: s.ZoneType == "AzurePrivateZone", Cloud: s.Environment,
		TenantID: s.TenantID, ClientID: s.ClientID, ClientSecret: in.Secret(s.ClientSecretSecretRef), NoAmbient: in.Tenant, URL: os.Getenv(envAzureURL),
	}
	if id := s.ManagedIdentity; id != nil && config.ClientSecret.Empty() {
		config.TenantID, config.ClientID, config.IdentityResourceID = id.TenantID, id.ClientID, id.ResourceID
	}
	var err error
	if config.Zones, err = ParseNames("hostedZoneName", []string{s.HostedZoneName}); err != nil {
		return nil, err
	}
	config.OnlyZones = len(config.Zones) > 0
	return oneAccount(azure.New(config))
}
