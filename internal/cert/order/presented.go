package order

import (
	"sync"

	"k8s.io/utils/lru"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/cert/dns01"
	"github.com/signpost-dev/signpost/internal/cert/work"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// maxRemoved bounds the memory of records that were removed.
const maxRemoved = 4096

// presenter is the solver that wrote a record. It can remove the record even after its issuer has gone.
type presenter struct {
	solver *dns01.Solver
	// works says that the write succeeded, and that the provider has not refused this solver since.
	works bool
}

type txtValue struct {
	name  record.Name
	value string
}

// use is one order's need of a value. Orders of one account share a value when they share an authorization.
type use struct {
	txtValue
	progress work.Key
}

func useOf(c Challenge, progress *Progress) use {
	return use{txtValue{c.Record, c.Value}, client.ObjectKeyFromObject(progress.secret)}
}

// presentedRecords remembers the TXT values that this process wrote, and for which orders.
type presentedRecords struct {
	mu       sync.Mutex
	standing map[txtValue]map[work.Key]presenter
	// removed holds the uses that have ended, in case the order Secret could not be saved afterwards.
	removed *lru.Cache
}

func (r *presentedRecords) lock() (unlock func()) {
	if r.mu.Lock(); r.standing == nil {
		r.standing, r.removed = map[txtValue]map[work.Key]presenter{}, lru.New(maxRemoved)
	}
	return r.mu.Unlock
}

func (r *presentedRecords) remember(c Challenge, progress *Progress, p presenter) {
	defer r.lock()()
	u := useOf(c, progress)
	if r.standing[u.txtValue] == nil {
		r.standing[u.txtValue] = map[work.Key]presenter{}
	}
	r.standing[u.txtValue][u.progress] = p
	r.removed.Remove(u)
}

func (r *presentedRecords) presenterOf(c Challenge, progress *Progress) presenter {
	defer r.lock()()
	u := useOf(c, progress)
	return r.standing[u.txtValue][u.progress]
}

// release reports whether an order is done with a value without removing it: either
// the value is gone already, or another order still needs it and will remove it.
func (r *presentedRecords) release(c Challenge, progress *Progress) bool {
	defer r.lock()()
	u := useOf(c, progress)
	_, gone := r.removed.Get(u)
	for progress, p := range r.standing[u.txtValue] {
		if progress != u.progress && p.works {
			r.end(u)
			return true
		}
	}
	return gone
}

func (r *presentedRecords) forget(c Challenge, progress *Progress) {
	defer r.lock()()
	r.end(useOf(c, progress))
}

func (r *presentedRecords) end(u use) {
	if delete(r.standing[u.txtValue], u.progress); len(r.standing[u.txtValue]) == 0 {
		delete(r.standing, u.txtValue)
	}
	r.removed.Add(u, nil)
}
