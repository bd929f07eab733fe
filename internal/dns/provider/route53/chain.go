package route53

import (
	"os"

	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	"github.com/aws/aws-sdk-go-v2/service/sts"
)

// chainEndpoint sends the credential chain's own calls to a replaced endpoint.
// The SDK builds the chain before it reads that setting, and would send a token to AWS.
func chainEndpoint(endpoint string) []func(*config.LoadOptions) error {
	if endpoint == "" && os.Getenv("AWS_ENDPOINT_URL_STS") == "" {
		endpoint = os.Getenv("AWS_ENDPOINT_URL")
	}
	if endpoint == "" {
		return nil
	}
	redirect := func(o *sts.Options) { o.BaseEndpoint = &endpoint }
	// Each function is called twice, the first time without a client.
	return []func(*config.LoadOptions) error{
		config.WithAssumeRoleCredentialOptions(func(o *stscreds.AssumeRoleOptions) {
			if client, ok := o.Client.(*sts.Client); ok {
				o.Client = sts.New(client.Options(), redirect)
			}
		}),
		config.WithWebIdentityRoleCredentialOptions(func(o *stscreds.WebIdentityRoleOptions) {
			if client, ok := o.Client.(*sts.Client); ok {
				o.Client = sts.New(client.Options(), redirect)
			}
		}),
	}
}
