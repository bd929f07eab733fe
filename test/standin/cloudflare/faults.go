package cloudflare

import (
	"cmp"
	"fmt"
	"math"
	"net/http"
	"strconv"
	"time"
)

// Faults say how the server misbehaves. The zero value is a healthy server.
type Faults struct {
	// Revoked refuses every credential, and repeats it in the message as a careless server might.
	Revoked bool
	// LockOutAfter, if not 0, is how many refused credentials make it refuse all with code 10502.
	LockOutAfter int
	// Alters changes a record that the API was sent before it is stored.
	Alters func(*Record)
	// NoZoneList refuses a list of zones that names none; NoZoneRead refuses everything about zones but their records.
	NoZoneList, NoZoneRead bool
	// Hang leaves requests unanswered until the faults are replaced. It then handles those whose client still waits.
	Hang bool
	// PageSize, if not 0, is the most entries on a page, whatever is asked for.
	PageSize int
	// Quota and Window replace the limit of 1,200 requests in five minutes. One more blocks all calls for a Window.
	Quota  int
	Window time.Duration
	// Before sees each request before it is handled, and may fail it. It may call the server's methods.
	Before func(Request) *Failure
	// After sees each request that has succeeded, and may replace the reply with a failure.
	After func(Request) *Failure
}

// SetFaults replaces the faults.
func (s *Server) SetFaults(f Faults) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.faults, s.failedLogins = f, 0
	close(s.unchanged)
	s.unchanged = make(chan struct{})
}

// Throttle answers every call with 429 and Retry-After for a while, counted from the next one.
func (s *Server) Throttle(d time.Duration) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.throttle = d
}

// Failure is a reply that is no success. With Status 0 the connection is cut instead.
type Failure struct {
	Status  int    `json:"-"`
	Code    int    `json:"code"`
	Message string `json:"message"`
	// Chain holds the cause, where Code is only a wrapper.
	Chain []Failure `json:"error_chain,omitempty"`
}

// Unavailable is a passing failure of the API.
func Unavailable() *Failure {
	return &Failure{Status: http.StatusServiceUnavailable, Code: 10001, Message: "Service unavailable"}
}

func refuse(code int, format string, args ...any) *Failure {
	return &Failure{Status: http.StatusBadRequest, Code: code, Message: fmt.Sprintf(format, args...)}
}

// quota counts the requests in the current window.
type quota struct {
	used int
	ends time.Time
}

// admit applies the rate limit and sets its headers.
func (s *Server) admit(h http.Header) *Failure {
	now, limit, window := time.Now(), cmp.Or(s.faults.Quota, 1200), cmp.Or(s.faults.Window, 5*time.Minute)
	secondsTo := func(t time.Time) int { return int(math.Ceil(t.Sub(now).Seconds())) }
	if s.throttle > 0 {
		s.blocked, s.throttle = now.Add(s.throttle), 0
	}
	if now.After(s.window.ends) {
		s.window = quota{ends: now.Add(window)}
	}
	if s.window.used++; s.window.used > limit && now.After(s.blocked) {
		s.blocked = now.Add(window)
	}
	h.Set("Ratelimit", fmt.Sprintf(`"default";r=%d;t=%d`, max(limit-s.window.used, 0), secondsTo(s.window.ends)))
	h.Set("Ratelimit-Policy", fmt.Sprintf(`"default";q=%d;w=%d`, limit, int(window.Seconds())))
	if now.After(s.blocked) {
		return nil
	}
	h.Set("Retry-After", strconv.Itoa(secondsTo(s.blocked)))
	return &Failure{Status: http.StatusTooManyRequests, Code: 971, Message: "Please wait and consider throttling your request speed"}
}
