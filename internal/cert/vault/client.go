// Package vault signs through the PKI secrets engine of Vault or OpenBao.
package vault

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/egress"
	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/cert/pki"
)

// ReasonError means that Vault cannot be reached, is sealed, or refuses the login or the request.
const ReasonError = "VaultError"

const (
	callTimeout = 30 * time.Second
	maxReply    = 1 << 20
)

// Config is an issuer's spec with what its Secrets hold.
type Config struct {
	Spec *certmanager.Vault
	// CABundle is empty for the machine's roots.
	CABundle []byte
	// ClientCertificate is nil unless the spec names one.
	ClientCertificate *tls.Certificate
	// Credential gives the token, the AppRole's secret id or the service account's token, whichever the spec uses.
	Credential func(context.Context) (secret.Text, error)
	Egress     egress.Rule
}

// Client is safe for concurrent use.
type Client struct {
	Config
	base    *url.URL
	http    *http.Client
	session session
}

// New checks the configuration. It does no I/O.
func New(c Config) (*Client, error) {
	base, err := url.Parse(strings.TrimSpace(c.Spec.Server))
	switch {
	case err != nil || base.Host == "" || base.User != nil || base.Scheme != "https" && base.Scheme != "http":
		return nil, errors.New("vault.server must be a URL, such as https://vault.example.com:8200")
	case strings.Trim(c.Spec.Path, "/ ") == "":
		return nil, errors.New("vault.path must be the path that signs, such as pki/sign/ROLE")
	}
	config := &tls.Config{ServerName: c.Spec.ServerName}
	if len(c.CABundle) > 0 {
		if config.RootCAs = x509.NewCertPool(); !config.RootCAs.AppendCertsFromPEM(c.CABundle) {
			return nil, errors.New("the CA bundle of vault holds no PEM certificate")
		}
	}
	if c.ClientCertificate != nil {
		// Always sent, since Vault's listener need not name the CAs that its login accepts.
		config.GetClientCertificate = func(*tls.CertificateRequestInfo) (*tls.Certificate, error) { return c.ClientCertificate, nil }
	}
	client := &http.Client{Timeout: callTimeout, Transport: c.Egress.Transport(config), CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
		// A standby redirects once, to the active server.
		if len(earlier) > 1 || base.Scheme == "https" && next.URL.Scheme != "https" {
			return http.ErrUseLastResponse
		}
		return nil
	}}
	return &Client{Config: c, base: base, http: client, session: session{turn: make(chan struct{}, 1)}}, nil
}

// refusal is an answer of Vault that says no.
type refusal struct {
	status int
	text   string
}

func (r refusal) Error() string {
	return strings.TrimSuffix(fmt.Sprintf("Vault answered HTTP %d: %.600s", r.status, r.text), ": ")
}

func statusOf(err error) int {
	r, _ := errors.AsType[refusal](err)
	return r.status
}

// Refused reports whether Vault will never sign that request with its present role.
func Refused(err error) bool {
	return statusOf(err) == http.StatusBadRequest && !errors.As(err, new(loginError))
}

// call sends one request. Only Vault's own list of errors is quoted: any
// other reply may be from some server that a tenant must not read through signpost.
func (c *Client) call(ctx context.Context, method, path string, header http.Header, body map[string]string, into any) error {
	var payload io.Reader
	if body != nil {
		encoded, err := json.Marshal(body)
		if err != nil {
			return err
		}
		payload = bytes.NewReader(encoded)
	}
	request, err := http.NewRequestWithContext(ctx, method, c.base.JoinPath(path).String(), payload)
	if err != nil {
		return err
	}
	request.Header = header
	response, err := c.http.Do(request)
	if err != nil {
		return fault.TryAgain(ReasonError, "cannot reach Vault: %w", fault.WithoutURL(err))
	}
	defer response.Body.Close()
	decoder := json.NewDecoder(io.LimitReader(response.Body, maxReply))
	if response.StatusCode == http.StatusOK {
		if decoder.Decode(into) != nil {
			return fault.TryAgain(ReasonError, "the reply is not that of Vault")
		}
		return nil
	}
	var reply struct{ Errors []string }
	_ = decoder.Decode(&reply)
	no := refusal{response.StatusCode, strings.Join(strings.Fields(strings.Join(reply.Errors, "; ")), " ")}
	if no.status >= http.StatusInternalServerError || no.status == http.StatusTooManyRequests {
		return fault.TryAgain(ReasonError, "%w", no)
	}
	return fault.NeedsPerson(ReasonError, "%w", no)
}

func (c *Client) header(token secret.Text) http.Header {
	header := http.Header{"Content-Type": {"application/json"}, "X-Vault-Request": {"true"}}
	if c.Spec.Namespace != "" {
		header.Set("X-Vault-Namespace", c.Spec.Namespace)
	}
	if !token.Empty() {
		header.Set("X-Vault-Token", token.Reveal())
	}
	return header
}

// Verify says why the server cannot sign now: it is down or sealed, or refuses the login.
func (c *Client) Verify(ctx context.Context) error {
	// The statuses of a standby, a recovery secondary and a performance standby, which all forward requests.
	const standby, secondary, performanceStandby = 429, 472, 473
	switch err := c.call(ctx, http.MethodGet, "v1/sys/health", http.Header{}, nil, &struct{}{}); statusOf(err) {
	case standby, secondary, performanceStandby:
	case http.StatusServiceUnavailable:
		return fault.TryAgain(ReasonError, "Vault is sealed or unavailable; signpost goes on once it is unsealed")
	case http.StatusNotImplemented:
		return fault.TryAgain(ReasonError, "Vault is not initialized")
	default:
		if err != nil {
			return err
		}
	}
	token, err := c.token(ctx)
	if err != nil || c.Spec.Auth.TokenSecretRef == nil {
		return err
	}
	// A token may lack the right to look itself up, so only this answer shows that it has expired.
	err = c.call(ctx, http.MethodGet, "v1/auth/token/lookup-self", c.header(token), nil, &struct{}{})
	if statusOf(err) == http.StatusForbidden && strings.Contains(err.Error(), "invalid token") {
		return fault.NeedsPerson(ReasonError, "Vault does not know the token; it may have expired")
	}
	return nil
}

// Sign sends a signing request, in DER, and returns the chain with its roots. The pair has no key.
func (c *Client) Sign(ctx context.Context, r *pki.Request, csr []byte) (*pki.Pair, error) {
	names := r.Hosts()[:len(r.DNSNames)]
	body := map[string]string{
		"csr":         string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE REQUEST", Bytes: csr})),
		"common_name": r.CommonName, "exclude_cn_from_sans": "true", "ttl": r.Duration.String(),
		"alt_names": strings.Join(names, ","), "ip_sans": strings.Join(pki.Strings(r.Addresses), ","), "uri_sans": strings.Join(r.URIs(), ","),
	}
	var reply struct {
		Data struct {
			Certificate string
			IssuingCA   string   `json:"issuing_ca"`
			CAChain     []string `json:"ca_chain"`
		}
	}
	err := c.withToken(ctx, func(token secret.Text) error {
		return c.call(ctx, http.MethodPost, "v1/"+strings.TrimSpace(c.Spec.Path), c.header(token), body, &reply)
	})
	if err != nil {
		return nil, err
	}
	all, err := pki.ParseChain([]byte(strings.Join(slices.Concat([]string{reply.Data.Certificate, reply.Data.IssuingCA}, reply.Data.CAChain), "\n")))
	if err != nil {
		return nil, fault.NeedsPerson(ReasonError, "Vault's reply has no certificate; check that vault.path is one that signs")
	}
	lineage := (&pki.Pair{Chain: all}).Lineage()
	if len(lineage.Chain) == 0 {
		lineage.Chain = all[:1]
	}
	return &pki.Pair{Chain: lineage.Chain, CA: lineage.Roots}, nil
}
