package acmeca

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/mholt/acmez/v3/acme"
	"github.com/prometheus/client_golang/prometheus"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/text"
)

const (
	maxReply    = 1 << 20
	maxRequests = 16
	maxDetail   = 600
	maxLink     = 8 << 10
	// maxPollPause is the longest wait between readings of an order. One CA has asked for a day.
	maxPollPause = time.Minute
	// maxPause is the longest Retry-After that is believed: the longest of Let's Encrypt's limits.
	maxPause = 7 * 24 * time.Hour
)

// ReasonRateLimited means that the CA asked for a pause; the next attempt respects it.
const ReasonRateLimited = "RateLimited"

// NewRequestCounter makes the metric that clients count their requests in.
func NewRequestCounter() *prometheus.CounterVec {
	return prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "certmanager_http_acme_client_request_count", Help: "Requests to ACME servers, by the status of the reply (999 for none).",
	}, []string{"host", "method", "status"})
}

// tap lets one call of the library show what it hides, and be told what it would fetch.
type tap struct {
	// canned, if set, is the reply; nothing is sent.
	canned []byte

	status int
	header http.Header
	body   []byte
	err    error
}

type tapKey struct{}

func tapped(ctx context.Context) (context.Context, *tap) {
	t := &tap{}
	return context.WithValue(ctx, tapKey{}, t), t
}

func (t *tap) retryAfter(fallback time.Duration) time.Duration {
	value := t.header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 31); err == nil {
		return min(time.Duration(seconds)*time.Second, maxPause)
	}
	if at, err := http.ParseTime(value); err == nil {
		// The date is by the CA's clock, so it is compared with the CA's own date.
		now, err := http.ParseTime(t.header.Get("Date"))
		if err != nil {
			now = time.Now()
		}
		return min(at.Sub(now), maxPause)
	}
	return fallback
}

// wantsPause reports whether the last reply asked for one.
func (t *tap) wantsPause() bool {
	return t.status == http.StatusTooManyRequests || t.status == http.StatusServiceUnavailable && t.retryAfter(0) > 0
}

// explain words an error for a person. Only an ACME problem is quoted: any
// other reply may be from some server that a tenant must not read through us.
func (t *tap) explain(err error) error {
	if err == nil {
		return nil
	}
	problem, isProblem := errors.AsType[acme.Problem](err)
	switch {
	case isProblem:
		err = Refusal{problem}
	case t.err != nil:
		err = fmt.Errorf("cannot reach the CA: %w", t.err)
	case t.status >= http.StatusMultipleChoices:
		err = Refusal{acme.Problem{Status: t.status, Detail: fmt.Sprintf("HTTP %d", t.status)}}
	}
	if t.wantsPause() || problem.Type == acme.ProblemTypeRateLimited {
		return fault.WaitUntil(time.Now().Add(t.retryAfter(time.Minute)), ReasonRateLimited, "%w", err)
	}
	return err
}

// Refusal is an answer of the CA that says no.
type Refusal struct{ Problem acme.Problem }

func (r Refusal) Error() string {
	message := r.Problem.Detail
	if kind := strings.TrimPrefix(r.Problem.Type, acme.ProblemTypeNamespace); kind != "" {
		message = kind + ": " + message
	}
	for _, sub := range r.Problem.Subproblems {
		message += "; " + sub.Detail
	}
	message = strings.Join(strings.Fields(message), " ")
	// Let's Encrypt ends with a long link that lifts a pause, so a link gets room of its own.
	return "the CA answered " + text.Shorten(message, maxDetail+min(len(text.LastLink(message)), maxLink))
}

// Refused returns the problem behind an error that asking again will not mend.
func Refused(err error) (acme.Problem, bool) {
	r, ok := errors.AsType[Refusal](err)
	passing := r.Problem.Status >= http.StatusInternalServerError || r.Problem.Type == acme.ProblemTypeBadNonce || fault.Of(err, "").Kind == fault.Wait
	return r.Problem, ok && !passing
}

type transport struct {
	next http.RoundTripper
	// wait paces the requests.
	wait     func(*http.Request) (done func(), err error)
	requests *prometheus.CounterVec
}

func (tr transport) RoundTrip(r *http.Request) (*http.Response, error) {
	t, _ := r.Context().Value(tapKey{}).(*tap)
	switch {
	case t.canned != nil:
		t.status, t.header, t.body = http.StatusOK, http.Header{"Content-Type": {"application/json"}}, t.canned
	case t.wantsPause():
		// The library would ask again at once after a 503; it gets the same answer.
	case t.err != nil && r.Method == http.MethodPost:
		// The library would repeat a request that may have taken effect, and so order twice.
	default:
		t.err = tr.fetch(r, t)
	}
	if t.err != nil {
		return nil, t.err
	}
	return &http.Response{StatusCode: t.status, Header: t.header, Body: io.NopCloser(bytes.NewReader(t.body)), Request: r}, nil
}

func (tr transport) fetch(r *http.Request, t *tap) error {
	t.status = 0
	done, err := tr.wait(r)
	defer done()
	if err != nil {
		return err
	}
	response, err := tr.next.RoundTrip(r)
	if err != nil {
		tr.requests.WithLabelValues(r.URL.Host, r.Method, "999").Inc()
		return err
	}
	defer response.Body.Close()
	tr.requests.WithLabelValues(r.URL.Host, r.Method, strconv.Itoa(response.StatusCode)).Inc()
	if t.body, err = io.ReadAll(io.LimitReader(response.Body, maxReply+1)); len(t.body) > maxReply {
		return errors.New("its reply is larger than 1 MiB")
	}
	t.status, t.header = response.StatusCode, response.Header
	return err
}
