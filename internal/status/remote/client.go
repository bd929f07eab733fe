// Package remote reaches the API of a running signpost, at a URL or through a
// port-forward to its pod.
package remote

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/internal/status/view"
)

const (
	timeout  = time.Minute
	maxReply = 256 << 20
)

// Client reads one signpost. Close it when done.
type Client struct {
	// Place says where that is, for people.
	Place string
	base  *url.URL
	stop  func()
}

// At is a client for a URL, or for HOST:PORT.
func At(server string) (*Client, error) {
	if server = strings.TrimSpace(server); !strings.Contains(server, "://") {
		server = "http://" + server
	}
	base, err := url.Parse(server)
	if err != nil || base.Host == "" || base.Scheme != "http" && base.Scheme != "https" {
		return nil, errors.New("--server must be a URL such as http://localhost:8080")
	}
	if base.Hostname() == "" {
		base.Host = "localhost" + base.Host
	}
	return &Client{Place: base.Host, base: base, stop: func() {}}, nil
}

// Close ends the port-forward, if there is one.
func (c *Client) Close() { c.stop() }

// Status reads the state of everything that matches the query.
func (c *Client) Status(ctx context.Context, query view.Query) (view.Status, error) {
	return get[view.Status](ctx, c, query.Values(), "status")
}

// Explain reads the whole chain for one name.
func (c *Client) Explain(ctx context.Context, name record.Name) (view.Explanation, error) {
	return get[view.Explanation](ctx, c, nil, "names", url.PathEscape(string(name)))
}

// ExplainCertificate reads the whole chain for one Certificate, named as NAMESPACE/NAME or NAME.
func (c *Client) ExplainCertificate(ctx context.Context, name string) (view.CertificateExplanation, error) {
	return get[view.CertificateExplanation](ctx, c, nil, "certificates", name)
}

// Doctor has the operator run the checks, with its own credentials, rights and network.
func (c *Client) Doctor(ctx context.Context) (view.Diagnosis, error) {
	return get[view.Diagnosis](ctx, c, nil, "doctor")
}

func get[T any](ctx context.Context, c *Client, query url.Values, path ...string) (reply T, _ error) {
	ctx, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	u := c.base.JoinPath("api", "v1").JoinPath(path...)
	u.RawQuery = query.Encode()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, u.String(), nil)
	if err != nil {
		return reply, fault.WithoutURL(err)
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return reply, fmt.Errorf("cannot reach signpost at %s; is it running, with that as its --http-address? %w", c.Place, fault.WithoutURL(err))
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		text, _ := io.ReadAll(io.LimitReader(resp.Body, 300))
		return reply, fmt.Errorf("%s answered with HTTP status %d: %q", c.Place, resp.StatusCode, strings.TrimSpace(string(text)))
	}
	if err := json.NewDecoder(io.LimitReader(resp.Body, maxReply)).Decode(&reply); err != nil {
		return reply, fmt.Errorf("%s does not answer as signpost does: %w", c.Place, err)
	}
	return reply, nil
}
