package acmeca

import (
	"context"
	"net/http"
	"slices"
	"strings"
	"sync"

	"golang.org/x/time/rate"
	"k8s.io/utils/lru"
)

// Let's Encrypt takes, from one address, 20 requests for a nonce a second with a burst
// of 10, five new accounts with a burst of 15, and 250 other requests with a burst of 125.
const (
	nonceRate, nonceBurst     = 16, 8
	accountRate, accountBurst = 4, 10
	otherRate, otherBurst     = 200, 60
)

// pace spaces the requests of all issuers to one CA.
type pace struct {
	// nonceTurn lets one request for a nonce be under way, so that delays cannot bunch them up.
	nonceTurn                chan struct{}
	nonces, accounts, others *rate.Limiter
}

// paces holds a *pace for each host.
var paces = struct {
	sync.Mutex
	*lru.Cache
}{Cache: lru.New(256)}

func paceOf(host string) *pace {
	paces.Lock()
	defer paces.Unlock()
	stored, _ := paces.Get(host)
	p, known := stored.(*pace)
	if !known {
		p = &pace{make(chan struct{}, 1), rate.NewLimiter(nonceRate, nonceBurst), rate.NewLimiter(accountRate, accountBurst), rate.NewLimiter(otherRate, otherBurst)}
		paces.Add(host, p)
	}
	return p
}

// wait returns when a request may be sent. Call done when its reply has come.
func (c *Client) wait(r *http.Request) (done func(), err error) {
	p, ctx := paceOf(strings.ToLower(r.URL.Host)), r.Context()
	switch directory := c.directory.Load(); {
	case r.Method == http.MethodHead:
		select {
		case p.nonceTurn <- struct{}{}:
			return func() { <-p.nonceTurn }, p.nonces.Wait(ctx)
		case <-ctx.Done():
			err = ctx.Err()
		}
	case !c.isLetsEncrypt():
	case r.URL.String() == directory.NewAccount:
		err = p.accounts.Wait(ctx)
	default:
		err = p.others.Wait(ctx)
	}
	return func() {}, err
}

func (c *Client) isLetsEncrypt() bool {
	directory := c.directory.Load()
	return directory != nil && directory.Meta != nil && slices.Contains(directory.Meta.CAAIdentities, "letsencrypt.org")
}

// HasProductionLimits reports whether the CA is Let's Encrypt, other than its staging server.
func (c *Client) HasProductionLimits(ctx context.Context) (bool, error) {
	_, err := c.readDirectory(ctx)
	return c.isLetsEncrypt() && !strings.Contains(c.library.Directory, "acme-staging"), err
}

// CAAIdentities are the domains by which CAA records name the CA. Not every CA gives them.
func (c *Client) CAAIdentities(ctx context.Context) ([]string, error) {
	directory, err := c.readDirectory(ctx)
	if err != nil || directory.Meta == nil {
		return nil, err
	}
	return directory.Meta.CAAIdentities, nil
}
