package azure

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"regexp"
	"time"

	"github.com/Azure/azure-sdk-for-go/sdk/azcore"
	"github.com/Azure/azure-sdk-for-go/sdk/azcore/policy"
	"github.com/Azure/azure-sdk-for-go/sdk/azidentity"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/dns/provider"
)

// cloudHosts are the addresses of one of Azure's clouds. The public one leaves its authority to AZURE_AUTHORITY_HOST or the library.
type cloudHosts struct{ management, authority string }

var clouds = map[string]cloudHosts{
	"azurepubliccloud":       {"https://management.azure.com", ""},
	"azurecloud":             {"https://management.azure.com", ""},
	"azureusgovernmentcloud": {"https://management.usgovcloudapi.net", "https://login.microsoftonline.us/"},
	"azureusgovernment":      {"https://management.usgovcloudapi.net", "https://login.microsoftonline.us/"},
	"azurechinacloud":        {"https://management.chinacloudapi.cn", "https://login.chinacloudapi.cn/"},
}

const tokenTimeout = 30 * time.Second

func (p *Provider) newCredential() (azcore.TokenCredential, error) {
	c := p.config
	// The zone writer retries.
	options := azcore.ClientOptions{Transport: p.HTTP(), Retry: policy.RetryOptions{MaxRetries: -1}}
	options.Cloud.ActiveDirectoryAuthorityHost = cmp.Or(c.AuthorityHost, p.cloud.authority)
	// Instance discovery is off: it asks Microsoft whether it knows the authority, which the administrator has chosen.
	switch {
	case !c.ClientSecret.Empty():
		return azidentity.NewClientSecretCredential(c.TenantID, c.ClientID, c.ClientSecret.Reveal(),
			&azidentity.ClientSecretCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: true})
	case !c.ManagedIdentity && os.Getenv("AZURE_FEDERATED_TOKEN_FILE") != "":
		return azidentity.NewWorkloadIdentityCredential(
			&azidentity.WorkloadIdentityCredentialOptions{ClientOptions: options, DisableInstanceDiscovery: true, TenantID: c.TenantID, ClientID: c.ClientID})
	}
	managed := &azidentity.ManagedIdentityCredentialOptions{ClientOptions: options}
	if c.IdentityResourceID != "" {
		managed.ID = azidentity.ResourceID(c.IdentityResourceID)
	} else if c.ClientID != "" {
		managed.ID = azidentity.ClientID(c.ClientID)
	}
	return azidentity.NewManagedIdentityCredential(managed)
}

// token is a current access token for the resource manager.
func (p *Provider) token(ctx context.Context) (string, error) {
	credential, err := p.credential()
	if err != nil {
		return "", fault.NeedsPerson(provider.ReasonAccessDenied, "the Azure credentials are incomplete: %s", p.Excerpt(err.Error()))
	}
	ctx, cancel := context.WithTimeout(ctx, tokenTimeout)
	defer cancel()
	token, err := credential.GetToken(ctx, policy.TokenRequestOptions{Scopes: []string{p.cloud.management + "/.default"}})
	if err == nil {
		return token.Token, nil
	}
	if refusal, ok := errors.AsType[*azidentity.AuthenticationFailedError](err); ok && refusal.RawResponse != nil && refusal.RawResponse.StatusCode/100 == 4 {
		return "", fault.NeedsPerson(provider.ReasonAccessDenied, "Azure refuses the credentials: %s", p.Excerpt(cmp.Or(signInCode.FindString(err.Error()), refusal.RawResponse.Status)))
	}
	return "", fmt.Errorf("cannot get a token from Azure: %s", p.Excerpt(err.Error()))
}

// signInCode matches a refusal's code and first sentence. The rest has a trace id and a time, which would make each refusal a new event.
var signInCode = regexp.MustCompile(`AADSTS\d+: [^."\\]*`)
