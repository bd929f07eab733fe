// Package acmeca is one account at an ACME CA. Each method is one step that
// returns soon and classifies its error; waiting and retrying are the caller's.
package acmeca

import (
	"context"
	"crypto"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"github.com/mholt/acmez/v3/acme"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/egress"
	"github.com/signpost-dev/signpost/internal/base/secret"
)

const callTimeout = 30 * time.Second

// Client is safe for concurrent use once its account is known.
type Client struct {
	spec      *certmanager.ACME
	library   *acme.Client
	account   acme.Account
	directory atomic.Pointer[acme.Directory]
	// calls bounds the calls under way. Each reply brings the nonce for the next call, so few must be fetched.
	calls chan struct{}
	// AccountLost is called when the CA no longer knows the account.
	AccountLost func()
}

// New checks the spec. It does no I/O. The account's URL may be empty until Register.
func New(spec *certmanager.ACME, key crypto.Signer, accountURL string, requests *prometheus.CounterVec, rule egress.Rule) (*Client, error) {
	server := strings.TrimSpace(spec.Server)
	if u, err := url.Parse(server); err != nil || u.Host == "" || u.User != nil || u.Scheme != "https" && u.Scheme != "http" {
		return nil, errors.New("acme.server must be the URL of a directory, such as https://acme-v02.api.letsencrypt.org/directory")
	}
	config := &tls.Config{InsecureSkipVerify: spec.SkipTLSVerify}
	if len(spec.CABundle) > 0 {
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(spec.CABundle) {
			return nil, errors.New("acme.caBundle holds no PEM certificate")
		}
	}
	c := &Client{spec: spec, account: acme.Account{PrivateKey: key, Location: accountURL}, calls: make(chan struct{}, maxRequests), AccountLost: func() {}}
	base := rule.Transport(config)
	base.MaxConnsPerHost = 2 * maxRequests
	c.library = &acme.Client{
		Directory: server, UserAgent: "signpost", PollTimeout: time.Nanosecond,
		HTTPClient: &http.Client{Timeout: callTimeout, Transport: transport{base, c.wait, requests}},
	}
	return c, nil
}

// AccountURL identifies the account.
func (c *Client) AccountURL() string { return c.account.Location }

// readDirectory fetches the directory and hands it to the library, which would
// fetch it under a lock that all issuers share. The library's copy lacks renewalInfo:
// with that, each download would also ask for renewal advice, and wait for seconds if that fails.
func (c *Client) readDirectory(ctx context.Context) (*acme.Directory, error) {
	if known := c.directory.Load(); known != nil {
		return known, nil
	}
	var directory acme.Directory
	if _, err := c.get(ctx, c.library.Directory, &directory); err != nil {
		return nil, fmt.Errorf("reading the directory: %w", err)
	}
	if directory.NewOrder == "" || directory.NewNonce == "" {
		return nil, errors.New("acme.server is not an ACME v2 directory")
	}
	reduced := directory
	reduced.RenewalInfo = ""
	ctx, ex := withExchange(ctx)
	ex.presetReply, _ = json.Marshal(reduced)
	if _, err := c.library.GetDirectory(ctx); err != nil {
		return nil, err
	}
	c.directory.Store(&directory)
	return &directory, nil
}

func (c *Client) get(ctx context.Context, address string, into any) (*exchange, error) {
	ctx, ex := withExchange(ctx)
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, address, nil)
	if err != nil {
		return ex, err
	}
	request.Header.Set("User-Agent", c.library.UserAgent)
	response, err := c.library.HTTPClient.Do(request)
	if err != nil {
		return ex, ex.explain(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK || json.Unmarshal(ex.body, into) != nil {
		return ex, ex.explain(errors.New("the reply is not that of an ACME server"))
	}
	return ex, nil
}

// call makes one call of the library.
func call[T any](ctx context.Context, c *Client, do func(context.Context) (T, error)) (result T, ex *exchange, err error) {
	ctx, ex = withExchange(ctx)
	if _, err := c.readDirectory(ctx); err != nil {
		return result, ex, err
	}
	select {
	case c.calls <- struct{}{}:
		result, err = do(ctx)
		<-c.calls
	case <-ctx.Done():
		return result, ex, ctx.Err()
	}
	err = ex.explain(err)
	if problem, _ := Refused(err); problem.Type == acme.ProblemTypeAccountDoesNotExist && c.account.Location != "" {
		c.AccountLost()
		err = errors.New("the CA no longer knows the account, which will be registered again")
	}
	return result, ex, err
}

func (c *Client) findAccount(ctx context.Context) (acme.Account, error) {
	account, _, err := call(ctx, c, func(ctx context.Context) (acme.Account, error) {
		return c.library.GetAccount(ctx, acme.Account{PrivateKey: c.account.PrivateKey})
	})
	return account, err
}

// Register finds the key's account or creates it, and brings its e-mail address up to date.
// The binding key is asked for only if the account is new, since a CA may allow one use.
func (c *Client) Register(ctx context.Context, bindingKey func() (secret.Text, error)) error {
	var contact []string
	if email := strings.TrimSpace(c.spec.Email); email != "" {
		contact = []string{"mailto:" + email}
	}
	account, err := c.findAccount(ctx)
	if _, refused := Refused(err); refused {
		account, err = c.createAccount(ctx, contact, bindingKey)
	} else if err == nil && !slices.Equal(account.Contact, contact) && contact != nil {
		_, _, err = call(ctx, c, func(ctx context.Context) (acme.Account, error) {
			return c.library.UpdateAccount(ctx, acme.Account{PrivateKey: account.PrivateKey, Location: account.Location, Contact: contact})
		})
	}
	if err == nil {
		c.account.Location = account.Location
	}
	return err
}

func (c *Client) createAccount(ctx context.Context, contact []string, bindingKey func() (secret.Text, error)) (acme.Account, error) {
	account := acme.Account{PrivateKey: c.account.PrivateKey, Contact: contact, TermsOfServiceAgreed: true}
	if binding := c.spec.ExternalAccountBinding; binding != nil {
		key, err := bindingKey()
		if err != nil {
			return account, err
		}
		text := strings.NewReplacer("+", "-", "/", "_", "=", "").Replace(key.Reveal())
		if account.SetExternalAccountBinding(ctx, c.library, acme.EAB{KeyID: binding.KeyID, MACKey: text}) != nil {
			return account, errors.New("the key of the external account binding is not base64url text")
		}
	}
	account, _, err := call(ctx, c, func(ctx context.Context) (acme.Account, error) { return c.library.NewAccount(ctx, account) })
	return account, err
}

// ServerOf is one spelling of the URL of an issuer's directory.
func ServerOf(spec *certmanager.ACME) string {
	server := strings.TrimSuffix(strings.TrimSpace(spec.Server), "/")
	u, err := url.Parse(server)
	if err != nil {
		return server
	}
	u.Host, u.User = strings.TrimSuffix(strings.ToLower(u.Host), ":443"), nil
	return u.String()
}
