package acmeca

import (
	"context"
	"crypto"
	"crypto/x509"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/mholt/acmez/v3/acme"

	"github.com/signpost-dev/signpost/internal/cert/pki"
)

// Identifiers are what an order for the request names.
func Identifiers(r *pki.Request) (ids []acme.Identifier) {
	for _, name := range r.DNSNames {
		ids = append(ids, acme.Identifier{Type: "dns", Value: string(name)})
	}
	for _, addr := range r.Addresses {
		ids = append(ids, acme.Identifier{Type: "ip", Value: addr.String()})
	}
	return ids
}

// Place places an order. It names the certificate that it replaces, if one is given and the CA takes that.
func (c *Client) Place(ctx context.Context, r *pki.Request, replaces *x509.Certificate) (acme.Order, error) {
	order := acme.Order{Identifiers: Identifiers(r), Profile: c.spec.Profile}
	directory, err := c.readDirectory(ctx)
	if err != nil {
		return order, err
	}
	if err := checkProfile(directory, order.Profile); err != nil {
		return order, err
	}
	if c.spec.EnableDurationFeature {
		order.NotAfter = new(time.Now().Add(r.Duration).UTC().Truncate(time.Second))
	}
	place := func(ctx context.Context) (acme.Order, error) { return c.library.NewOrder(ctx, c.account, order) }
	if replaces != nil && directory.RenewalInfo != "" {
		order.Replaces, _ = acme.ARIUniqueIdentifier(replaces)
	}
	placed, ex, err := call(ctx, c, place)
	// CAs disagree on how to refuse a certificate that they do not know; some answer 500.
	if err != nil && order.Replaces != "" && ex.err == nil && !ex.wantsPause() {
		order.Replaces = ""
		placed, _, err = call(ctx, c, place)
	}
	return placed, err
}

func checkProfile(directory *acme.Directory, profile string) error {
	var offered []string
	if directory.Meta != nil {
		offered = slices.Sorted(maps.Keys(directory.Meta.Profiles))
	}
	if profile == "" || slices.Contains(offered, profile) {
		return nil
	}
	return Refusal{acme.Problem{Detail: fmt.Sprintf("that it has the profiles %q, not %q", offered, profile)}}
}

var nextPage = regexp.MustCompile(`<([^>]+)>;\s*rel="next"`)

// Recover looks for an open order that was placed but never recorded. A CA that
// lists no orders, such as Let's Encrypt, gives the open order again by itself.
func (c *Client) Recover(ctx context.Context, r *pki.Request) (found acme.Order, ok bool) {
	const maxOrders = 200
	account, err := c.findAccount(ctx)
	want := Identifiers(r)
	for page, seen := account.Orders, 0; err == nil && page != "" && seen < maxOrders; seen++ {
		var ex *exchange
		var list struct{ Orders []string }
		// The library has no call for this list, but fetches it as it would an order.
		if _, ex, err = c.order(ctx, page); err != nil || json.Unmarshal(ex.body, &list) != nil {
			break
		}
		for _, address := range list.Orders[:min(len(list.Orders), maxOrders)] {
			seen++
			order, _, err := c.Order(ctx, address)
			same := len(order.Identifiers) == len(want) && !slices.ContainsFunc(want, func(id acme.Identifier) bool { return !slices.Contains(order.Identifiers, id) })
			if err == nil && same && (order.Status == acme.StatusPending || order.Status == acme.StatusReady) {
				return order, true
			}
		}
		page = ""
		if link := nextPage.FindStringSubmatch(strings.Join(ex.header.Values("Link"), ",")); link != nil {
			page = link[1]
		}
	}
	return found, false
}

func (c *Client) order(ctx context.Context, address string) (acme.Order, *exchange, error) {
	return call(ctx, c, func(ctx context.Context) (acme.Order, error) {
		return c.library.GetOrder(ctx, c.account, acme.Order{Location: address})
	})
}

// Order reads an order, and says how long the CA wants to be left alone before the next reading.
// The address may come from a Secret that a tenant can write, so it must be at the CA.
func (c *Client) Order(ctx context.Context, address string) (_ acme.Order, pause time.Duration, _ error) {
	if !sameHost(address, c.account.Location) && !sameHost(address, c.library.Directory) {
		return acme.Order{}, 0, Refusal{acme.Problem{Detail: "with an order on another host"}}
	}
	order, ex, err := c.order(ctx, address)
	return order, min(ex.retryAfter(0), maxPollPause), err
}

// sameHost reports whether two URLs are at one server.
func sameHost(a, b string) bool {
	first, err1 := url.Parse(strings.TrimSpace(a))
	second, err2 := url.Parse(strings.TrimSpace(b))
	return err1 == nil && err2 == nil && first.Host != "" && strings.EqualFold(first.Host, second.Host)
}

// Authorization reads an authorization, with the answers to its challenges filled in.
func (c *Client) Authorization(ctx context.Context, address string) (acme.Authorization, error) {
	authorization, _, err := call(ctx, c, func(ctx context.Context) (acme.Authorization, error) {
		return c.library.GetAuthorization(ctx, c.account, address)
	})
	return authorization, err
}

// IsOwnTXTValue reports whether value is this account's DNS-01 answer to a token.
func (c *Client) IsOwnTXTValue(token, value string) bool {
	return IsTXTValueOf(c.account.PrivateKey, token, value)
}

// IsTXTValueOf reports whether value is an account's DNS-01 answer to a token. Nobody can find such a token for another account's value.
func IsTXTValueOf(accountKey crypto.Signer, token, value string) bool {
	thumbprint, err := (&acme.Account{PrivateKey: accountKey}).Thumbprint()
	return err == nil && acme.Challenge{KeyAuthorization: token + "." + thumbprint}.DNS01KeyAuthorization() == value
}

// Accept tells the CA to validate a challenge, and returns the challenge as it then stands.
func (c *Client) Accept(ctx context.Context, challenge acme.Challenge) (acme.Challenge, error) {
	challenge.Error = nil
	reply, _, err := call(ctx, c, func(ctx context.Context) (acme.Challenge, error) {
		return c.library.InitiateChallenge(ctx, c.account, challenge)
	})
	// After a restart, or when another order shares it, it is being validated or has been. The order will tell how that ends.
	if problem, refused := Refused(err); refused && (problem.Type == acme.ProblemTypeMalformed || problem.Type == acme.ProblemTypeNamespace+"conflict") {
		return challenge, nil
	}
	return reply, err
}

// Finalize sends the signing request. Read the order afterwards: a CA that
// calls it not ready may have had the request before, and that is no error here.
func (c *Client) Finalize(ctx context.Context, order acme.Order, csr []byte) (pause time.Duration, _ error) {
	_, ex, err := call(ctx, c, func(ctx context.Context) (acme.Order, error) {
		return c.library.FinalizeOrder(ctx, c.account, order, csr)
	})
	var problem acme.Problem
	if ex.err == nil && ex.status/100 == 2 || json.Unmarshal(ex.body, &problem) == nil && problem.Type == acme.ProblemTypeOrderNotReady {
		return min(ex.retryAfter(0), maxPollPause), nil
	}
	return 0, err
}

// Download fetches the preferred chain of a valid order.
func (c *Client) Download(ctx context.Context, order acme.Order) (chosen []*x509.Certificate, err error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	offers, _, err := call(ctx, c, func(ctx context.Context) ([]acme.Certificate, error) {
		return c.library.GetCertificateChain(ctx, c.account, order.Certificate)
	})
	if err != nil {
		return nil, err
	}
	for i, offer := range offers {
		chain, err := pki.ParseChain(offer.ChainPEM)
		if err != nil {
			continue
		}
		if i == 0 {
			chosen = chain
		}
		if c.spec.PreferredChain != "" && chain[len(chain)-1].Issuer.CommonName == c.spec.PreferredChain {
			chosen = chain
			break
		}
	}
	if chosen == nil {
		return nil, Refusal{acme.Problem{Detail: "with a chain that does not parse"}}
	}
	return pki.WithoutRoot(chosen), nil
}
