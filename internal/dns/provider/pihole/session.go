package pihole

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"sync"
	"time"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/base/wait"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/httpapi"
)

const (
	// restartTime is how long the API may be away after a change that restarts the resolver.
	restartTime  = 20 * time.Second
	restartPoll  = 200 * time.Millisecond
	logOutWithin = 2 * time.Second
)

// session is one login, kept for as long as it lasts: the server has room for only 16.
type session struct {
	http     *httpapi.Client
	base     *url.URL
	password secret.Text
	denials  httpapi.Denials

	mu sync.Mutex // guards the rest, for a whole call
	id secret.Text
	// awayUntil is the end of the time in which the server may be restarting.
	awayUntil time.Time
}

func (s *session) expectRestart() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.awayUntil = time.Now().Add(restartTime)
}

// call makes a request, and logs in if the server asks for that.
func (s *session) call(ctx context.Context, method, path string, query url.Values) (httpapi.Reply, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	r, err := s.send(ctx, method, path, query, nil)
	if err != nil || r.Status != http.StatusUnauthorized {
		return r, err
	}
	if err := s.logIn(ctx); err != nil {
		return r, err
	}
	return s.send(ctx, method, path, query, nil)
}

// send waits for a server that is restarting. Each of our requests is safe to repeat.
func (s *session) send(ctx context.Context, method, path string, query url.Values, body any) (httpapi.Reply, error) {
	u, header := httpapi.WithQuery(s.base.JoinPath("api", path), query), http.Header{}
	if !s.id.Empty() {
		header.Set("X-Ftl-Sid", s.id.Reveal())
	}
	for {
		r, err := s.http.DoJSON(ctx, method, u, header, body)
		away := err != nil || r.Status == http.StatusBadGateway || r.Status == http.StatusServiceUnavailable
		if !away || time.Now().After(s.awayUntil) || !wait.Sleep(ctx, restartPoll) {
			return r, err
		}
	}
}

func (s *session) logIn(ctx context.Context) error {
	if err := s.denials.Check(); err != nil {
		return err
	}
	s.id = secret.Text{}
	r, err := s.send(ctx, http.MethodPost, "auth", nil, map[string]string{"password": s.password.Reveal()})
	var reply struct{ Session struct{ SID string } }
	switch {
	case err != nil:
		return err
	case r.Status == http.StatusUnauthorized:
		err := fault.NeedsPerson(provider.ReasonAccessDenied, "Pi-hole refuses the password; with two-factor authentication, use an application password")
		s.denials.Denied(err, 0)
		return err
	case !r.OK():
		return s.failure(r)
	}
	s.denials.Accepted()
	err = s.http.Decode(r, &reply)
	s.id = secret.New(reply.Session.SID)
	return err
}

// Close logs out, which frees the session's place.
func (s *session) Close() error {
	s.mu.Lock()
	defer s.mu.Unlock()
	if !s.id.Empty() {
		ctx, cancel := context.WithTimeout(context.Background(), logOutWithin)
		defer cancel()
		_, _ = s.send(ctx, http.MethodDelete, "auth", nil, nil) // otherwise it lapses by itself
		s.id = secret.Text{}
	}
	return s.http.Close()
}

// describe leaves out the reply's timing, which would make each failure a new event.
func (s *session) describe(r httpapi.Reply) string {
	var body struct {
		Error struct{ Message, Hint string }
	}
	if json.Unmarshal(r.Body, &body) != nil || body.Error.Message == "" {
		return s.http.Describe(r)
	}
	return "Pi-hole answered: " + s.http.Excerpt(body.Error.Message+" "+body.Error.Hint)
}

func (s *session) failure(r httpapi.Reply) error {
	switch r.Status {
	case http.StatusForbidden:
		return fault.NeedsPerson(provider.ReasonAccessDenied, "%s; an application password may write only if webserver.api.app_sudo is on", s.describe(r))
	case http.StatusTooManyRequests:
		return fault.WaitUntil(time.Now().Add(r.RetryAfter(10*time.Second)), provider.ReasonRateLimited, "%s", s.describe(r))
	case http.StatusNotFound:
		return fmt.Errorf("%s; check the URL, and that Pi-hole is v6 or later", s.describe(r))
	}
	return errors.New(s.describe(r))
}
