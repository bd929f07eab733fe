package cert

import (
	"context"
	"errors"
	"sync"
	"time"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/cert/work"
	"github.com/signpost-dev/signpost/internal/kube/cache"
)

// firstReadTimeout is how long to wait for the next Certificate to be read before going on without the rest.
const firstReadTimeout = 10 * time.Second

// firstReads tracks, at the start of a term, which Certificates are not in the trust index yet.
type firstReads struct {
	once sync.Once
	done chan struct{}

	mu      sync.Mutex
	unread  map[work.Key]bool
	stalled *time.Timer
}

// markRead notes that a Certificate's Secret was read, or cannot be.
func (t *term) markRead(key work.Key) {
	f := &t.firstReads
	f.once.Do(func() {
		f.done, f.unread = make(chan struct{}), map[work.Key]bool{}
		select {
		case <-t.cache.Listed(&certmanager.Certificate{}):
		case <-time.After(firstReadTimeout):
		}
		for _, c := range cache.All[*certmanager.Certificate](t.cache) { // Those that cannot be listed get no pass.
			if key := (work.Key{Namespace: c.Namespace, Name: c.Name}); t.cache.DecodeError(&certmanager.Certificate{}, key) == nil {
				f.unread[key] = true
			}
		}
		f.stalled = time.AfterFunc(firstReadTimeout, t.finishFirstReads)
	})
	f.mu.Lock()
	defer f.mu.Unlock()
	awaited := f.unread[key]
	if delete(f.unread, key); (awaited || len(f.unread) == 0) && f.stalled.Stop() {
		if len(f.unread) == 0 {
			f.unread = nil // A map never shrinks.
			t.finishFirstReads()
		} else {
			f.stalled.Reset(firstReadTimeout)
		}
	}
}

func (t *term) finishFirstReads() {
	close(t.firstReads.done)
	t.needs.Changed(needAllRead, work.Key{})
}

const (
	needAllRead = "all Certificates read"
	// maxUnreadToWaitFor bounds the passes that wait at once, each of which holds its Secret in memory.
	maxUnreadToWaitFor = 100
)

// errPostponed ends a pass that runs again once every Certificate has been read.
var errPostponed = errors.New("postponed")

// awaitAllRead returns once every Certificate has been read, or with errPostponed if many are left. Call it after markRead.
func (p *pass) awaitAllRead(ctx context.Context) error {
	f := &p.firstReads
	f.mu.Lock()
	many := len(f.unread) > maxUnreadToWaitFor
	f.mu.Unlock()
	if many {
		p.reader.Need(needAllRead, work.Key{})
		select {
		case <-f.done:
			return nil
		default:
			return errPostponed
		}
	}
	select {
	case <-f.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// leaveTrustIndex takes a Certificate that is gone, or may not write its Secret, out of the trust index.
func (t *term) leaveTrustIndex(key work.Key) {
	t.trust.Observe(key, nil, time.Now())
	t.markRead(key)
}
