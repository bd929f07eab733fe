package kube

import (
	"net/http"
	"sync/atomic"
	"time"
)

// serverClock follows the API server's clock through the Date header of its replies.
type serverClock struct{ last atomic.Pointer[clockReading] }

type clockReading struct{ server, local time.Time }

func (c *serverClock) wrap(next http.RoundTripper) http.RoundTripper { return clockReader{next, c} }

type clockReader struct {
	next  http.RoundTripper
	clock *serverClock
}

func (r clockReader) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := r.next.RoundTrip(request)
	if err != nil {
		return nil, err
	}
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		r.clock.last.Store(&clockReading{server: date, local: time.Now()})
	}
	return response, nil
}

// ServerNow is the time by the API server's clock, to within a second. Compare the times that the API
// server has set, such as an object's creation, with this and not with the local time, which may differ.
func (e *Env) ServerNow() time.Time {
	if last := e.clock.last.Load(); last != nil {
		return last.server.Add(time.Since(last.local))
	}
	return time.Now()
}
