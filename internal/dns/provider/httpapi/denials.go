package httpapi

import (
	"sync"
	"time"

	"github.com/signpost-dev/signpost/internal/base/fault"
)

// Denials spaces out the calls that a server keeps denying, since many lock a client out
// after some failed logins. The zero value lets every call through.
type Denials struct {
	mu    sync.Mutex
	count int
	err   error
	// until is when the next call may be made, and pause how long was waited for it.
	until time.Time
	pause time.Duration
}

// The first denials cost no wait. After them the pause doubles.
const (
	freeDenials     = 2
	firstDeniedWait = 2 * time.Second
	// LongestDeniedWait is the pause at which the doubling ends.
	LongestDeniedWait = 5 * time.Minute
)

// Check returns the last denial while its pause lasts. After that it lets one call through.
func (d *Denials) Check() error {
	d.mu.Lock()
	defer d.mu.Unlock()
	if time.Now().Before(d.until) {
		return d.err
	}
	d.until = time.Now().Add(d.pause)
	return nil
}

// Denied notes a denial, after which no call is made for atLeast.
func (d *Denials) Denied(err error, atLeast time.Duration) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.count++
	if d.err, d.pause = err, atLeast; d.count > freeDenials {
		d.pause = max(atLeast, fault.Backoff(firstDeniedWait, LongestDeniedWait, d.count-freeDenials))
	}
	d.until = time.Now().Add(d.pause)
}

// Accepted notes that the server took the credential.
func (d *Denials) Accepted() {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.count, d.err, d.until, d.pause = 0, nil, time.Time{}, 0
}
