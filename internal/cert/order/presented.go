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
	// works says that it wrote the record, and has not been denied since.
	works bool
}

type txtValue struct {
	name  record.Name
	value string
}

// use is one ledger's need of a value. Orders of one account share a value when they share an authorization.
type use struct {
	txtValue
	ledger work.Key
}

func useOf(c Challenge, l *Ledger) use {
	return use{txtValue{c.Record, c.Value}, client.ObjectKeyFromObject(l.secret)}
}

// presentedRecords remembers the TXT values that this process wrote, and for which ledgers.
type presentedRecords struct {
	mu       sync.Mutex
	standing map[txtValue]map[work.Key]presenter
	// removed holds the uses that have ended, in case the ledger could not be saved afterwards.
	removed *lru.Cache
}

func (r *presentedRecords) lock() (unlock func()) {
	if r.mu.Lock(); r.standing == nil {
		r.standing, r.removed = map[txtValue]map[work.Key]presenter{}, lru.New(maxRemoved)
	}
	return r.mu.Unlock
}

func (r *presentedRecords) remember(c Challenge, l *Ledger, p presenter) {
	defer r.lock()()
	u := useOf(c, l)
	if r.standing[u.txtValue] == nil {
		r.standing[u.txtValue] = map[work.Key]presenter{}
	}
	r.standing[u.txtValue][u.ledger] = p
	r.removed.Remove(u)
}

func (r *presentedRecords) presenterOf(c Challenge, l *Ledger) presenter {
	defer r.lock()()
	u := useOf(c, l)
	return r.standing[u.txtValue][u.ledger]
}

// release ends a ledger's use of a value without removing it, if that is
// right: when it is gone already, or another ledger needs it and will remove it.
func (r *presentedRecords) release(c Challenge, l *Ledger) bool {
	defer r.lock()()
	u := useOf(c, l)
	_, gone := r.removed.Get(u)
	for ledger, p := range r.standing[u.txtValue] {
		if ledger != u.ledger && p.works {
			r.end(u)
			return true
		}
	}
	return gone
}

func (r *presentedRecords) forget(c Challenge, l *Ledger) {
	defer r.lock()()
	r.end(useOf(c, l))
}

func (r *presentedRecords) end(u use) {
	if delete(r.standing[u.txtValue], u.ledger); len(r.standing[u.txtValue]) == 0 {
		delete(r.standing, u.txtValue)
	}
	r.removed.Add(u, nil)
}
