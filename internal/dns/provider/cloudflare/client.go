package cloudflare

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/httpapi"
)

const (
	// throttlePause is for a refusal that does not say how long to wait.
	throttlePause = 10 * time.Second
	// A reply must begin within replyWithin, and a second more for each bytesPerSecond of a large batch.
	replyWithin    = 10 * time.Second
	bytesPerSecond = 10_000
)

// client makes the calls of all zones of an account.
type client struct {
	http       *httpapi.Client
	base       *url.URL
	credential secret.Text
	// email is set when credential is a global key.
	email string
	// resume is when the next call may be made. The limit is the account's, so one zone's refusal stops all.
	resume atomic.Pointer[time.Time]
	// badCredential holds back all calls. deniedRequests has a *httpapi.Denials for each method, path and name.
	badCredential  httpapi.Denials
	deniedRequests sync.Map
}

// Close drops idle connections.
func (c *client) Close() error { return c.http.Close() }

type envelope struct {
	Success bool
	Errors  []apiError
	Result  json.RawMessage
	Paging  paging `json:"result_info"`
}

type paging struct {
	Pages   int `json:"total_pages"`
	Entries int `json:"total_count"`
}

// call makes one request and decodes its result.
func (c *client) call(ctx context.Context, method, path string, query url.Values, body []byte, result any) (paging, error) {
	if at := c.resume.Load(); at != nil && time.Now().Before(*at) {
		return paging{}, throttled(*at)
	}
	stored, _ := c.deniedRequests.LoadOrStore(method+" "+path+" "+query.Get("name"), new(httpapi.Denials))
	denials := stored.(*httpapi.Denials)
	if err := denials.Check(); err != nil {
		return paging{}, err
	}
	if err := c.badCredential.Check(); err != nil {
		return paging{}, err
	}
	reply, err := c.do(ctx, method, httpapi.WithQuery(c.base.JoinPath(path), query), body)
	if err != nil {
		return paging{}, err
	}
	if pause := untilRefill(reply.Header); pause > 0 {
		c.resume.Store(new(time.Now().Add(pause)))
	}
	var e envelope
	if json.Unmarshal(reply.Body, &e) != nil || !e.Success || !reply.OK() {
		errs := flatten(e.Errors)
		err := c.failure(method, reply, errs)
		switch {
		case hasCode(errs, lockedOutCodes):
			c.badCredential.Denied(err, httpapi.LongestDeniedWait)
		case !provider.IsDenied(err):
		case rejectsCredential(path, reply.Status, errs):
			c.badCredential.Denied(err, 0)
		default:
			denials.Denied(err, 0)
		}
		return paging{}, err
	}
	c.badCredential.Accepted()
	denials.Accepted()
	if string(e.Result) == "null" || json.Unmarshal(e.Result, result) != nil {
		return paging{}, errors.New("the reply of Cloudflare reports success but has no result of the expected form")
	}
	return e.Paging, nil
}

// do limits the time until the reply begins, and not the time that a long reply takes over a slow link.
func (c *client) do(ctx context.Context, method string, u *url.URL, body []byte) (httpapi.Reply, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	timeout := replyWithin + time.Duration(len(body)/bytesPerSecond)*time.Second
	timer := time.AfterFunc(timeout, func() { cancel(fmt.Errorf("no reply within %s", timeout)) })
	defer timer.Stop()
	ctx = httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotFirstResponseByte: func() { timer.Stop() }})
	return c.http.Do(ctx, method, u, c.header(), body)
}

func (c *client) header() http.Header {
	h := http.Header{"Accept": {"application/json"}, "Content-Type": {"application/json"}}
	if c.email == "" {
		h.Set("Authorization", "Bearer "+c.credential.Reveal())
	} else {
		h.Set("X-Auth-Key", c.credential.Reveal())
		h.Set("X-Auth-Email", c.email)
	}
	return h
}

var exhausted = regexp.MustCompile(`;\s*r=0\s*;\s*t=(\d{1,3})\b`)

// untilRefill is how long a used-up quota takes to return. One request more would block the account for five minutes.
func untilRefill(h http.Header) (pause time.Duration) {
	for _, match := range exhausted.FindAllStringSubmatch(strings.Join(h.Values("Ratelimit"), ","), -1) {
		seconds, _ := strconv.Atoi(match[1]) // the pattern admits only small numbers
		pause = max(pause, time.Duration(seconds)*time.Second)
	}
	return pause
}

// list returns the entries of all pages, or fails. Pages are no snapshot: a
// write between two of them shifts rows, which shows in the count.
func list[T interface{ id() string }](ctx context.Context, c *client, path string, query url.Values, perPage int) ([]T, error) {
	var all []T
	var first paging
	seen := map[string]bool{}
	query.Set("per_page", strconv.Itoa(perPage))
	for page := 1; page == 1 || page <= first.Pages; page++ {
		query.Set("page", strconv.Itoa(page))
		var entries []T
		at, err := c.call(ctx, http.MethodGet, path, query, nil, &entries)
		if err != nil {
			return nil, err
		}
		if page == 1 {
			first = at
		}
		for _, entry := range entries {
			seen[entry.id()] = true
		}
		if all = append(all, entries...); at != first || len(seen) != len(all) || page > 1 && len(entries) == 0 {
			return nil, errPagesChanged
		}
	}
	if len(all) < first.Entries {
		return nil, errPagesChanged
	}
	return all, nil
}

var errPagesChanged = errors.New("the pages of Cloudflare's list do not add up, as happens when it changes while it is read")
