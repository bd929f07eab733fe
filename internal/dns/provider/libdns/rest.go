package libdns

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strconv"
	"time"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/provider/httpapi"
)

// restClient is what the clients in this package share.
type restClient struct {
	*httpapi.Client
	base  *url.URL
	token secret.Text
}

func newRESTClient(service string, c Config, base *url.URL) restClient {
	token := c.Credentials["token"]
	return restClient{httpapi.New(service, token, nil), base, token}
}

// call makes one request with the bearer token. result is nil if the reply does not matter.
func (c restClient) call(ctx context.Context, method, path string, query url.Values, body, result any) error {
	r, err := c.DoJSON(ctx, method, httpapi.WithQuery(c.base.JoinPath(path), query), http.Header{"Authorization": {"Bearer " + c.token.Reveal()}}, body)
	// The rest of an error's body may hold a request id, which would make each failure a new event.
	var problem struct{ Message string }
	if !r.OK() && json.Unmarshal(r.Body, &problem) == nil && problem.Message != "" {
		r.Body = []byte(problem.Message)
	}
	switch write := method != http.MethodGet; {
	case err != nil:
		return err
	case r.OK() && result == nil:
		return nil
	case r.OK():
		return c.Decode(r, result)
	case write && r.Status == http.StatusNotFound:
		return fmt.Errorf("%w: %s", provider.ErrStale, c.Describe(r))
	case write && (r.Status == http.StatusBadRequest || r.Status == http.StatusUnprocessableEntity):
		return provider.Refused("%s", c.Describe(r))
	case r.Status == http.StatusTooManyRequests:
		return fault.WaitUntil(time.Now().Add(r.RetryAfter(time.Minute)), provider.ReasonRateLimited, "%s", c.Describe(r))
	}
	return c.Failure(r)
}

// allPages gathers numbered pages until their total is reached. Pages are no snapshot:
// a write between two of them shifts rows, which shows in the total or as a repeated row.
func allPages[T comparable](fetch func(page string) (rows []T, total *int, err error)) ([]T, error) {
	var all []T
	var first int
	seen := map[T]bool{}
	for page := 1; ; page++ {
		rows, total, err := fetch(strconv.Itoa(page))
		if err != nil {
			return nil, err
		}
		if page == 1 && total != nil {
			first = *total
		}
		for _, row := range rows {
			seen[row] = true
		}
		switch all = append(all, rows...); {
		case total == nil || *total != first || len(seen) != len(all) || len(rows) == 0 && len(all) < first:
			return nil, errors.New("the pages of the service's list do not add up, as happens when it changes while it is read")
		case len(all) >= first:
			return all, nil
		}
	}
}
