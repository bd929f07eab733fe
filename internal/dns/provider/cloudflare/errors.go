package cloudflare

import (
	"fmt"
	"net/http"
	"slices"
	"strings"
	"time"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/httpapi"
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

type apiError struct {
	Code    int
	Message string
	Chain   []apiError `json:"error_chain"`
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
