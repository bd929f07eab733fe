package route53

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/route53/types"

	"github.com/signpost-dev/signpost/internal/dns/provider"
)

// maxTagged is how many zones one request for tags may name.
const maxTagged = 10

// Zones lists the hosted zones that the configuration selects.
func (p *Provider) Zones(ctx context.Context) ([]provider.Zone, error) {
	client, err := p.connect(ctx)
	if err != nil {
		return nil, err
	}
	hosted, err := p.list(ctx, client)
	if err != nil {
		return nil, err
	}
	hosted = slices.DeleteFunc(hosted, func(h types.HostedZone) bool { return !p.config.selects(h) })
	if len(p.config.ZoneTags) > 0 {
		if hosted, err = withTags(ctx, client, hosted, p.config.ZoneTags); err != nil {
			return nil, err
		}
	}
	zones := make([]provider.Zone, len(hosted))
	for i, h := range hosted {
		zones[i] = &zone{client: client, config: &p.config, name: decodeName(aws.ToString(h.Name)), id: idOf(h), private: isPrivate(h)}
	}
	return zones, nil
}

func bareID(id string) string           { return strings.TrimPrefix(strings.TrimSpace(id), "/hostedzone/") }
func idOf(h types.HostedZone) string    { return bareID(aws.ToString(h.Id)) }
func isPrivate(h types.HostedZone) bool { return h.Config != nil && h.Config.PrivateZone }

func (c Config) selects(h types.HostedZone) bool {
	if c.Visibility != "" && isPrivate(h) != (c.Visibility == Private) {
		return false
	}
	return len(c.ZoneIDs) == 0 || slices.ContainsFunc(c.ZoneIDs, func(id string) bool { return bareID(id) == idOf(h) })
}

// list works with each IAM policy that users bring: external-dns's allows
// ListHostedZones, cert-manager's ListHostedZonesByName, and one for a given zone id neither.
func (p *Provider) list(ctx context.Context, client *sdk.Client) ([]types.HostedZone, error) {
	hosted, err := listAll(ctx, client)
	if !provider.IsDenied(err) {
		return hosted, err
	}
	hosted, byName := listByName(ctx, client)
	switch {
	case !provider.IsDenied(byName):
		return hosted, byName
	case len(p.config.ZoneIDs) > 0:
		return provider.ByID(p.config.ZoneIDs, func(id string) (types.HostedZone, error) { return p.describe(ctx, client, id) })
	}
	return nil, err
}

func listAll(ctx context.Context, client *sdk.Client) ([]types.HostedZone, error) {
	var hosted []types.HostedZone
	for in := new(sdk.ListHostedZonesInput); ; {
		page, err := client.ListHostedZones(ctx, in)
		if err != nil {
			return nil, classify(err)
		}
		if hosted = append(hosted, page.HostedZones...); !page.IsTruncated {
			return hosted, nil
		}
		in.Marker = page.NextMarker
	}
}

func listByName(ctx context.Context, client *sdk.Client) ([]types.HostedZone, error) {
	var hosted []types.HostedZone
	for in := new(sdk.ListHostedZonesByNameInput); ; {
		page, err := client.ListHostedZonesByName(ctx, in)
		if err != nil {
			return nil, classify(err)
		}
		if hosted = append(hosted, page.HostedZones...); !page.IsTruncated {
			return hosted, nil
		}
		in.DNSName, in.HostedZoneId = page.NextDNSName, page.NextHostedZoneId
	}
}

// describe learns a zone's name from its first record, which is at the
// apex. Whether it is private cannot be seen there, so the configuration says.
func (p *Provider) describe(ctx context.Context, client *sdk.Client, id string) (types.HostedZone, error) {
	hosted := types.HostedZone{Id: &id, Config: &types.HostedZoneConfig{PrivateZone: p.config.Visibility == Private}}
	page, err := client.ListResourceRecordSets(ctx, &sdk.ListResourceRecordSetsInput{HostedZoneId: new(bareID(id)), MaxItems: aws.Int32(1)})
	if err != nil {
		return hosted, classify(err)
	}
	if len(page.ResourceRecordSets) == 0 {
		return hosted, fmt.Errorf("hosted zone %s lists no records", id)
	}
	hosted.Name = page.ResourceRecordSets[0].Name
	return hosted, nil
}

func withTags(ctx context.Context, client *sdk.Client, hosted []types.HostedZone, want map[string]string) ([]types.HostedZone, error) {
	matches := map[string]int{}
	for some := range slices.Chunk(hosted, maxTagged) {
		in := &sdk.ListTagsForResourcesInput{ResourceType: types.TagResourceTypeHostedzone}
		for _, h := range some {
			in.ResourceIds = append(in.ResourceIds, idOf(h))
		}
		out, err := client.ListTagsForResources(ctx, in)
		if err != nil {
			return nil, classify(err)
		}
		for _, tagged := range out.ResourceTagSets {
			for _, tag := range tagged.Tags {
				if value, ok := want[aws.ToString(tag.Key)]; ok && (value == "" || value == aws.ToString(tag.Value)) {
					matches[aws.ToString(tagged.ResourceId)]++
				}
			}
		}
	}
	return slices.DeleteFunc(hosted, func(h types.HostedZone) bool { return matches[idOf(h)] < len(want) }), nil
}
