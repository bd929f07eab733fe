package route53

import (
	"context"
	"fmt"
	"sync"
	"time"

	sdk "github.com/aws/aws-sdk-go-v2/service/route53"
	"github.com/aws/aws-sdk-go-v2/service/route53/types"

	"github.com/signpost-dev/signpost/internal/base/wait"
	"github.com/signpost-dev/signpost/internal/dns/provider"
)

// usualPropagation is the time within which Route 53 says that a change generally reaches all its servers.
const usualPropagation = time.Minute

// change is a batch that Route 53 has accepted.
type change struct {
	id       *string
	accepted time.Time

	// mu makes the many challenges of one batch share their requests, and guards the rest.
	mu             sync.Mutex
	asked          time.Time
	inSync, denied bool
}

// AwaitPropagation implements provider.Propagator. Where the IAM policy lacks
// route53:GetChange, or the status never turns, it waits for the usual time.
func (z *zone) AwaitPropagation(ctx context.Context) error {
	c := z.lastChange.Load()
	for c != nil && !c.propagated(ctx, z.client) {
		if !wait.Sleep(ctx, throttlePause) {
			return fmt.Errorf("the change has not reached all of Route 53's servers: %w", ctx.Err())
		}
	}
	return nil
}

func (c *change) propagated(ctx context.Context, client *sdk.Client) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if !c.inSync && !c.denied && time.Since(c.asked) >= throttlePause {
		reply, err := client.GetChange(ctx, &sdk.GetChangeInput{Id: c.id})
		c.asked, c.denied = time.Now(), provider.IsDenied(classify(err))
		c.inSync = err == nil && reply.ChangeInfo != nil && reply.ChangeInfo.Status == types.ChangeStatusInsync
	}
	if c.denied {
		return time.Since(c.accepted) > usualPropagation
	}
	return c.inSync || time.Since(c.accepted) > 2*usualPropagation
}
