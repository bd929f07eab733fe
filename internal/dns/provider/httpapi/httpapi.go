// Package httpapi is the HTTP client of the small providers: bounded replies,
// no redirects, and errors that hold no credential.
package httpapi

import (
	"bytes"
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"
	"unicode"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/provider"
)

const (
	// MaxReply is the largest reply in bytes, enough for about half a million records.
	MaxReply = 128 << 20

	timeout        = time.Minute
	connectTimeout = 10 * time.Second
	maxExcerpt     = 300
	maxPause       = time.Hour
)

// ParseURL reads a server's URL. Its errors never repeat the text, which may hold a credential.
func ParseURL(text string) (*url.URL, error) {
	u, err := url.Parse(strings.TrimSpace(text))
	switch {
	case err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https":
		return nil, errors.New("the URL must have the form http://HOST[:PORT][/PATH] or https://…")
	case u.User != nil:
		return nil, errors.New("the URL must not hold a user or password")
	}
	return u, nil
}

// Client calls one server.
type Client struct {
	client *http.Client
	// service names the server in errors.
	service string
	secret  secret.Text
}

// New makes a client that keeps credential out of its errors. tlsConfig may be nil.
func New(service string, credential secret.Text, tlsConfig *tls.Config) *Client {
	return &Client{service: service, secret: credential, client: &http.Client{
		Timeout: timeout,
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			TLSClientConfig:     tlsConfig,
			DialContext:         (&net.Dialer{Timeout: connectTimeout}).DialContext,
			TLSHandshakeTimeout: connectTimeout,
			IdleConnTimeout:     90 * time.Second,
		},
		// A redirect would carry the credential to another host, or turn a write into a GET.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}}
}

// Reply is a whole answer, of any status.
type Reply struct {
	Status int
	Header http.Header
	Body   []byte
}

// Do makes one request.
func (c *Client) Do(ctx context.Context, method string, u *url.URL, header http.Header, body []byte) (Reply, error) {
	req, err := http.NewRequestWithContext(ctx, method, u.String(), bytes.NewReader(body))
	if err != nil {
		return Reply{}, fault.WithoutURL(err)
	}
	req.Header = header.Clone()
	if req.UserAgent() == "" {
		req.Header.Set("User-Agent", "signpost")
	}
	resp, err := c.client.Do(req)
	if err != nil {
		return Reply{}, fmt.Errorf("cannot reach %s: %w", c.service, fault.WithoutURL(err))
	}
	defer func() { _ = resp.Body.Close() }()
	data, err := io.ReadAll(io.LimitReader(resp.Body, MaxReply+1))
	switch {
	case err != nil:
		return Reply{}, fmt.Errorf("the reply of %s broke off: %w", c.service, err)
	case len(data) > MaxReply:
		return Reply{}, fmt.Errorf("the reply of %s is larger than %d MiB", c.service, MaxReply>>20)
	}
	return Reply{Status: resp.StatusCode, Header: resp.Header, Body: data}, nil
}

// Excerpt makes a server's words fit for an event: one short line, without the credential.
func (c *Client) Excerpt(text string) string {
	words := strings.FieldsFunc(c.secret.Scrub(text), func(r rune) bool { return unicode.IsSpace(r) || unicode.IsControl(r) })
	line := strings.Join(words, " ")
	if len(line) > maxExcerpt {
		line = line[:maxExcerpt] + "…"
	}
	return strings.ToValidUTF8(line, "")
}

// Describe is the reply's status and words, for an error.
func (c *Client) Describe(r Reply) string {
	text := fmt.Sprintf("%s answered HTTP %d", c.service, r.Status)
	if words := c.Excerpt(string(r.Body)); words != "" {
		text += ": " + words
	}
	return text
}

// Failure classifies an unwanted status by what it means at any server.
func (c *Client) Failure(r Reply) error {
	switch r.Status {
	case http.StatusUnauthorized, http.StatusForbidden:
		return fault.NeedsPerson(provider.ReasonAccessDenied, "%s; check the credentials", c.Describe(r))
	case http.StatusTooManyRequests:
		return fault.WaitUntil(time.Now().Add(r.RetryAfter(5*time.Second)), provider.ReasonRateLimited, "%s", c.Describe(r))
	}
	return errors.New(c.Describe(r))
}

// RetryAfter is the pause that the reply asks for, at most an hour, or fallback.
func (r Reply) RetryAfter(fallback time.Duration) time.Duration {
	text := r.Header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(text, 10, 31); err == nil {
		return min(time.Duration(seconds)*time.Second, maxPause)
	}
	if at, err := http.ParseTime(text); err == nil {
		return min(time.Until(at), maxPause)
	}
	return fallback
}

// Close drops idle connections.
func (c *Client) Close() error {
	c.client.CloseIdleConnections()
	return nil
}

// requestTimeout bounds one call of DoJSON.
const requestTimeout = 30 * time.Second

// DoJSON makes one request whose body, unless it is nil, is JSON. header may be nil.
func (c *Client) DoJSON(ctx context.Context, method string, u *url.URL, header http.Header, body any) (Reply, error) {
	all := http.Header{"Accept": {"application/json"}}
	maps.Copy(all, header)
	var data []byte
	if body != nil {
		all.Set("Content-Type", "application/json")
		var err error
		if data, err = json.Marshal(body); err != nil {
			return Reply{}, err
		}
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	reply, err := c.Do(ctx, method, u, all, data)
	if _, token, ok := strings.Cut(all.Get("Authorization"), " "); ok && !reply.OK() {
		reply.Body = []byte(secret.New(token).Scrub(string(reply.Body)))
	}
	return reply, err
}

// OK reports whether the status is one of success.
func (r Reply) OK() bool { return r.Status/100 == 2 }

// Decode reads a reply as JSON.
func (c *Client) Decode(r Reply, into any) error {
	if err := json.Unmarshal(r.Body, into); err != nil {
		return fmt.Errorf("the reply of %s is not what its API returns: %w", c.service, err)
	}
	return nil
}

// HTTP is the client itself, for a library that fetches tokens.
func (c *Client) HTTP() *http.Client { return c.client }

// WithQuery is u with its query replaced.
func WithQuery(u *url.URL, query url.Values) *url.URL {
	changed := *u
	changed.RawQuery = query.Encode()
	return &changed
}
