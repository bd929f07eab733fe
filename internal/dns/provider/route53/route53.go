// Package route53 writes Amazon Route 53 hosted zones.
package route53

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/aws-sdk-go-v2/config"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/credentials/stscreds"
	sdk "github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/sts"
	"github.com/aws/smithy-go/logging"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/httpapi"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

const (
	callTimeout = 30 * time.Second
	sessionName = "signpost"
)

// Visibility selects hosted zones. The zero value takes both kinds.
type Visibility string

// The kinds of hosted zone.
const (
	Public  Visibility = "public"
	Private Visibility = "private"
)

// Config names an account and its zones. The zero value takes every zone that
// the SDK's credential chain can list.
type Config struct {
	// AccessKeyID and SecretAccessKey replace the credential chain.
	AccessKeyID, SecretAccessKey secret.Text
	// Profile is a profile in the shared AWS files.
	Profile string
	// Role is the ARN of a role to assume, with ExternalID if it demands one.
	Role, ExternalID string
	// NoAmbient forbids the process's own credentials, for a tenant's configuration.
	NoAmbient bool
	// Region picks the partition and the STS endpoint; by default the environment's, or us-east-1.
	Region string
	// Endpoint replaces the URLs of Route 53 and STS, as AWS_ENDPOINT_URL does.
	Endpoint string

	// ZoneIDs, Visibility and ZoneTags each narrow the zones. A tag with an empty value matches any value.
	ZoneIDs    []string
	Visibility Visibility
	ZoneTags   map[string]string

	// PreferCNAME keeps a CNAME to an AWS host a CNAME, except at the apex.
	PreferCNAME bool
	// IgnoreTargetHealth turns EvaluateTargetHealth off for aliases that do not mention it.
	IgnoreTargetHealth bool
}

// Provider is one AWS account.
type Provider struct {
	config Config

	mu     sync.Mutex
	client *sdk.Client // made on first use, since that reads files
}

// New checks the configuration.
func New(c Config) (*Provider, error) {
	switch {
	case c.AccessKeyID.Empty() != c.SecretAccessKey.Empty():
		return nil, errors.New("an access key needs both its id and its secret")
	case c.NoAmbient && c.AccessKeyID.Empty():
		return nil, errors.New("signpost's own AWS credentials may not be used here: give an access key")
	case c.Visibility != "" && c.Visibility != Public && c.Visibility != Private:
		return nil, fmt.Errorf("the zone type %q is neither public nor private", c.Visibility)
	}
	if c.Endpoint != "" {
		if _, err := httpapi.ParseURL(c.Endpoint); err != nil {
			return nil, err
		}
	}
	return &Provider{config: c}, nil
}

// Caps is what a hosted zone can hold.
func Caps() provider.Caps {
	return provider.Caps{
		Types:       record.Types(),
		SetIDs:      true,
		DefaultTTL:  60,
		Atomic:      true,
		Conditional: true,
		BatchLimit:  maxCharacters,
		Cost:        cost,
		// Half of the account's allowance, which other tools share.
		Rate:  5,
		Burst: 25,
	}
}

func (p *Provider) connect(ctx context.Context) (*sdk.Client, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.client != nil {
		return p.client, nil
	}
	c := p.config
	options := []func(*config.LoadOptions) error{
		config.WithRegion(c.Region),
		config.WithDefaultRegion("us-east-1"),
		config.WithSharedConfigProfile(c.Profile),
		config.WithLogger(logging.Nop{}),
		config.WithHTTPClient(awshttp.NewBuildableClient().WithTimeout(callTimeout)),
		// The zone writer retries, and must know when a write may have happened.
		config.WithRetryer(func() aws.Retryer { return aws.NopRetryer{} }),
	}
	if !c.AccessKeyID.Empty() {
		options = append(options, config.WithCredentialsProvider(credentials.NewStaticCredentialsProvider(c.AccessKeyID.Reveal(), c.SecretAccessKey.Reveal(), "")))
	}
	if c.Endpoint != "" {
		options = append(options, config.WithBaseEndpoint(c.Endpoint))
	}
	options = append(options, chainEndpoint(c.Endpoint)...)
	loaded, err := config.LoadDefaultConfig(ctx, options...)
	if err != nil {
		return nil, fault.NeedsPerson(provider.ReasonAccessDenied, "cannot load the AWS configuration: %w", err)
	}
	if c.Role != "" {
		loaded.Credentials = aws.NewCredentialsCache(c.assumeRole(sts.NewFromConfig(loaded)))
	}
	p.client = sdk.NewFromConfig(loaded)
	return p.client, nil
}

func (c Config) assumeRole(client *sts.Client) aws.CredentialsProvider {
	return stscreds.NewAssumeRoleProvider(client, c.Role, func(o *stscreds.AssumeRoleOptions) {
		o.RoleSessionName, o.ExternalID = sessionName, optional(c.ExternalID)
	})
}

// optional is nil for the empty string, which the API would refuse.
func optional(s string) *string {
	if s == "" {
		return nil
	}
	return &s
}
