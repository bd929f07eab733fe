package route53

import (
	"context"
	"errors"
	"sync/atomic"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	sdk "github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/route53/types"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/wait"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// The limits of one request.
const (
	maxValues     = 1000
	maxCharacters = 32000
	maxPage       = 300
	// lookupPage holds all sets of nearly any name.
	lookupPage = 20
)

type zone struct {
	client  *sdk.Client
	config  *Config
	name    record.Name
	id      string
	private bool

	lastChange atomic.Pointer[change]
}

func (z *zone) Info() provider.Info {
	return provider.Info{Name: z.name, ID: z.id, Private: z.private, Caps: Caps()}
}

func (z *zone) Read(ctx context.Context) ([]record.Set, error) {
	return z.list(ctx, &sdk.ListResourceRecordSetsInput{MaxItems: aws.Int32(maxPage)}, func(record.Name) bool { return true })
}

func (z *zone) Lookup(ctx context.Context, name record.Name) ([]record.Set, error) {
	in := &sdk.ListResourceRecordSetsInput{StartRecordName: new(encodeName(name)), MaxItems: aws.Int32(lookupPage)}
	return z.list(ctx, in, func(n record.Name) bool { return n == name })
}

// list reads from a position for as long as the names are wanted.
func (z *zone) list(ctx context.Context, in *sdk.ListResourceRecordSetsInput, wanted func(record.Name) bool) ([]record.Set, error) {
	in.HostedZoneId = &z.id
	var sets []record.Set
	for pages := 0; ; {
		page, err := z.client.ListResourceRecordSets(ctx, in)
		if err = classify(err); err != nil {
			// Wait and go on from this page. A read that started over would be throttled at the same page again.
			if pages > 0 && fault.Of(err, "").Kind == fault.Wait && wait.Sleep(ctx, throttlePause) {
				continue
			}
			return nil, err
		}
		pages++
		for _, rs := range page.ResourceRecordSets {
			set := decode(rs)
			if !wanted(set.Name) {
				return sets, nil
			}
			if rs.Type != types.RRTypeSoa {
				sets = append(sets, set)
			}
		}
		switch {
		case !page.IsTruncated && len(sets) == 0 && in.StartRecordName == nil:
			return nil, errors.New("the reply of Route 53 lacks even the zone's name servers")
		case !page.IsTruncated:
			return sets, nil
		case page.NextRecordName == nil:
			return nil, errors.New("the reply of Route 53 is cut short and names no next page")
		}
		in.StartRecordName, in.StartRecordType, in.StartRecordIdentifier = page.NextRecordName, page.NextRecordType, page.NextRecordIdentifier
	}
}

// Apply writes an update as DELETE and CREATE, which fails unless the old set
// is exactly as it was read. UPSERT would overwrite someone else's edit.
func (z *zone) Apply(ctx context.Context, changes []record.Change) error {
	var deletes, creates []types.Change
	for _, c := range changes {
		if c.Old != nil {
			if c.Old.Extra.OrZero().Routing.Policy == otherPolicy {
				return provider.Refused("%s %s has a routing policy that signpost cannot write; change it in Route 53", c.Old.Name, c.Old.Type)
			}
			deletes = append(deletes, types.Change{Action: types.ChangeActionDelete, ResourceRecordSet: encode(c.Old)})
		}
		if c.New != nil {
			creates = append(creates, types.Change{Action: types.ChangeActionCreate, ResourceRecordSet: encode(c.New)})
		}
	}
	reply, err := z.client.ChangeResourceRecordSets(ctx, &sdk.ChangeResourceRecordSetsInput{
		HostedZoneId: &z.id,
		ChangeBatch:  &types.ChangeBatch{Changes: append(deletes, creates...)},
	})
	if err == nil && reply.ChangeInfo != nil {
		z.lastChange.Store(&change{id: reply.ChangeInfo.Id, accepted: time.Now()})
	}
	return classifyWrite(err)
}

// cost folds both limits of a request into one: a value counts as at least
// its share of the characters, so a batch within maxCharacters is within maxValues too.
func cost(c record.Change) int {
	values, characters := 0, 0
	for _, s := range []*record.Set{c.Old, c.New} {
		if s == nil {
			continue
		}
		for _, r := range s.Records {
			for _, text := range spellings(s.Type, r) {
				values, characters = values+1, characters+len(text)
			}
		}
	}
	return max(values*(maxCharacters/maxValues), characters)
}
