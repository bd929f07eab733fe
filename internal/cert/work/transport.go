package work

import (
	"net/http"
	"sync/atomic"
)

// countedCalls tells a Queue which of its passes wait for the API server.
type countedCalls struct{ next http.RoundTripper }

func (c countedCalls) RoundTrip(r *http.Request) (*http.Response, error) {
	if calls, ok := r.Context().Value(apiCallsKey{}).(*atomic.Int32); ok {
		calls.Add(1)
		defer calls.Add(-1)
	}
	return c.next.RoundTrip(r)
}

// Limit lets at most n requests wait for their reply at once.
func Limit(next http.RoundTripper, n int) http.RoundTripper {
	if next == nil {
		next = http.DefaultTransport
	}
	return limited{next, make(chan struct{}, n)}
}

type limited struct {
	next  http.RoundTripper
	slots chan struct{}
}

func (l limited) RoundTrip(r *http.Request) (*http.Response, error) {
	select {
	case l.slots <- struct{}{}:
		defer func() { <-l.slots }()
		return l.next.RoundTrip(r)
	case <-r.Context().Done():
		return nil, r.Context().Err()
	}
}
