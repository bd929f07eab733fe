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
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/httpapi"
)

const (
	// throttlePause is for a refusal that does not say how long to wait.
	throttlePause = 10 * time.Second
	// A reply must begin within replyWithin, and a second more for each bytesASecond of a large batch.
	replyWithin  = 10 * time.Second
	bytesASecond = 10_000
)

// The API's error codes, by what we do about them. Its messages are not stable.
var (
	throttledCodes = []int{971, 10429}
	deniedCodes    = append([]int{9109, 10000}, badCredentialCodes...)
	// These are about the credential itself, and not about its rights in one zone.
	badCredentialCodes = []int{6003, 6111, 9103, 9106}
	lockedOutCodes     = []int{10502}
	noZoneCodes        = []int{1001, 7000, 7003}
	// A record is gone or already there.
	staleCodes = []int{81044, 81057, 81058}
	remedies   = map[int]string{
		9003:  "turn the proxy off for this name, or give it a public address",
		9004:  "turn the proxy off for this name",
		9300:  "remove tags, or change the zone's plan",
		81045: "delete records that are not needed, or change the zone's plan",
	}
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
	// badCredential holds back all calls, and deniedRequests (of *httpapi.Denials) one kind of request each.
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

type apiError struct {
	Code    int
	Message string
	Chain   []apiError `json:"error_chain"`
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
	u := c.base.JoinPath(path)
	u.RawQuery = query.Encode()
	reply, err := c.do(ctx, method, u, body)
	if err != nil {
		return paging{}, err
	}
	if pause := untilRefill(reply.Header); pause > 0 {
		c.resume.Store(new(time.Now().Add(pause)))
	}
	var e envelope
	if json.Unmarshal(reply.Body, &e) != nil || !e.Success || reply.Status/100 != 2 {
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

// do gives up early on a server that hangs, and leaves a slow link its time to carry a long reply.
func (c *client) do(ctx context.Context, method string, u *url.URL, body []byte) (httpapi.Reply, error) {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	patience := replyWithin + time.Duration(len(body)/bytesASecond)*time.Second
	timer := time.AfterFunc(patience, func() { cancel(fmt.Errorf("no reply within %s", patience)) })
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

func throttled(until time.Time) error {
	return fault.WaitUntil(until, provider.ReasonRateLimited, "the account's limit on requests to Cloudflare is used up; work resumes at %s", until.UTC().Format("15:04:05 MST"))
}

func flatten(errs []apiError) (all []apiError) {
	for _, e := range errs {
		all = append(append(all, e), flatten(e.Chain)...)
	}
	return all
}

func hasCode(errs []apiError, codes []int) bool {
	return slices.ContainsFunc(errs, func(e apiError) bool { return slices.Contains(codes, e.Code) })
}

// rejectsCredential tells a credential that is wrong from one that lacks a right.
// Code 9109 stands for both, but is about a right only where a zone is described.
func rejectsCredential(path string, status int, errs []apiError) bool {
	return status == http.StatusUnauthorized || hasCode(errs, badCredentialCodes) || hasCode(errs, []int{9109}) && strings.Contains(path, "/dns_records")
}

// failure classifies a reply that is no success.
func (c *client) failure(method string, reply httpapi.Reply, errs []apiError) error {
	has := func(codes []int) bool { return hasCode(errs, codes) }
	switch {
	case has(lockedOutCodes):
		return fault.NeedsPerson(provider.ReasonAccessDenied, "Cloudflare has locked this host out for some minutes: %s; %s", c.describe(errs), c.credentialAdvice())
	case reply.Status == http.StatusTooManyRequests || has(throttledCodes):
		until := time.Now().Add(reply.RetryAfter(throttlePause))
		c.resume.Store(&until)
		return throttled(until)
	case len(errs) == 0 || reply.Status >= http.StatusInternalServerError:
		return c.http.Failure(reply)
	case has(deniedCodes) || reply.Status == http.StatusUnauthorized || reply.Status == http.StatusForbidden:
		return fault.NeedsPerson(provider.ReasonAccessDenied, "Cloudflare denies access: %s; %s", c.describe(errs), c.credentialAdvice())
	case has(noZoneCodes):
		return fault.NeedsPerson(provider.ReasonAccessDenied, "Cloudflare knows no such zone: %s; check the zone id", c.describe(errs))
	case method == http.MethodGet:
		return fmt.Errorf("cannot read from Cloudflare: %s", c.describe(errs))
	case has(staleCodes):
		return fmt.Errorf("%w: %s", provider.ErrStale, c.describe(errs))
	}
	return provider.Refused("Cloudflare refuses it: %s", c.describe(errs))
}

func (c *client) credentialAdvice() string {
	if c.email != "" {
		return "check the global API key and its email address (an API token goes in CF_API_TOKEN)"
	}
	return "check that the token is valid, has Zone Read and DNS Edit, and is not tied to an address"
}

func (c *client) describe(errs []apiError) string {
	var parts []string
	for _, e := range errs[:min(len(errs), 3)] {
		parts = append(parts, fmt.Sprintf("%s (code %d)", strings.TrimSuffix(c.http.Excerpt(e.Message), "."), e.Code))
		if remedy, ok := remedies[e.Code]; ok {
			parts = append(parts, remedy)
		}
	}
	return strings.Join(parts, "; ")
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
			return nil, errShifted
		}
	}
	if len(all) < first.Entries {
		return nil, errShifted
	}
	return all, nil
}

var errShifted = errors.New("the pages of Cloudflare's list do not add up, as happens when it changes while it is read")
