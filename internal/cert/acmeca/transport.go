package acmeca

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"strconv"
	"time"

	"github.com/prometheus/client_golang/prometheus"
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

// exchange records the last HTTP reply of one call of the ACME library, which hides the status and the headers.
type exchange struct {
	// presetReply, if set, is the reply; nothing is sent.
	presetReply []byte

	status int
	header http.Header
	body   []byte
	err    error
}

type exchangeKey struct{}

func withExchange(ctx context.Context) (context.Context, *exchange) {
	ex := &exchange{}
	return context.WithValue(ctx, exchangeKey{}, ex), ex
}

func (ex *exchange) retryAfter(fallback time.Duration) time.Duration {
	value := ex.header.Get("Retry-After")
	if seconds, err := strconv.ParseUint(value, 10, 31); err == nil {
		return min(time.Duration(seconds)*time.Second, maxPause)
	}
	if at, err := http.ParseTime(value); err == nil {
		// The date is by the CA's clock, so it is compared with the CA's own date.
		now, err := http.ParseTime(ex.header.Get("Date"))
		if err != nil {
			now = time.Now()
		}
		return min(at.Sub(now), maxPause)
	}
	return fallback
}

// wantsPause reports whether the last reply asked for one.
func (ex *exchange) wantsPause() bool {
	return ex.status == http.StatusTooManyRequests || ex.status == http.StatusServiceUnavailable && ex.retryAfter(0) > 0
}

type transport struct {
	next http.RoundTripper
	// wait paces the requests.
	wait     func(*http.Request) (done func(), err error)
	requests *prometheus.CounterVec
}

func (tr transport) RoundTrip(r *http.Request) (*http.Response, error) {
	ex, _ := r.Context().Value(exchangeKey{}).(*exchange)
	switch {
	case ex.presetReply != nil:
		ex.status, ex.header, ex.body = http.StatusOK, http.Header{"Content-Type": {"application/json"}}, ex.presetReply
	case ex.wantsPause():
		// The library would ask again at once after a 503; it gets the same answer.
	case ex.err != nil && r.Method == http.MethodPost:
		// The library would repeat a request that may have taken effect, and so order twice.
	default:
		ex.err = tr.fetch(r, ex)
	}
	if ex.err != nil {
		return nil, ex.err
	}
	return &http.Response{StatusCode: ex.status, Header: ex.header, Body: io.NopCloser(bytes.NewReader(ex.body)), Request: r}, nil
}

func (tr transport) fetch(r *http.Request, ex *exchange) error {
	ex.status = 0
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
	if ex.body, err = io.ReadAll(io.LimitReader(response.Body, maxReply+1)); len(ex.body) > maxReply {
		return errors.New("its reply is larger than 1 MiB")
	}
	ex.status, ex.header = response.StatusCode, response.Header
	return err
}
