package shim

import (
	"sync"

	"github.com/signpost-dev/signpost/internal/base/text"
	"github.com/signpost-dev/signpost/internal/cert/work"
)

// Unprovable carries the names that an order could not prove from the Certificate's pass to that of its parent.
type Unprovable struct {
	Needs *work.Needs

	mu sync.Mutex
	// causes has an entry for each Certificate with names from routes, and in it the causes by name.
	causes map[work.Key]map[string]string
}

const needUnprovable = "unprovable names"

// Report says that a name keeps a Certificate from being issued.
func (u *Unprovable) Report(certificate work.Key, name string, cause error) {
	u.mu.Lock()
	causes := u.causes[certificate]
	if causes != nil {
		causes[name] = text.Shorten(cause.Error(), 200)
	}
	u.mu.Unlock()
	u.Needs.Changed(needUnprovable, certificate)
}

// take returns what has been reported since the last call, and asks for further reports.
func (u *Unprovable) take(reader work.Reader, certificate work.Key) map[string]string {
	reader.Need(needUnprovable, certificate)
	u.mu.Lock()
	defer u.mu.Unlock()
	if u.causes == nil {
		u.causes = map[work.Key]map[string]string{}
	}
	causes := u.causes[certificate]
	u.causes[certificate] = map[string]string{}
	return causes
}
