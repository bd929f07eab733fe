package work

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/fault"
)

// ReasonSecretUnavailable means that a Secret, or a key in it, that a spec names does not exist or may not be read.
const ReasonSecretUnavailable = "SecretUnavailable"

// Needs remembers what each pass read, and wakes it when that changes.
type Needs struct {
	mu      sync.Mutex
	readers map[dependency]readerSet
	read    map[reader][]dependency
}

type dependency struct {
	kind string
	key  Key
}

type reader struct {
	queue *Queue
	key   Key
}

// readerSet needs no map for one reader, which is all that most Secrets have.
type readerSet struct {
	one    reader
	others map[reader]bool
}

func (s *readerSet) add(r reader) (added bool) {
	switch {
	case s.one == r || s.others[r]:
		return false
	case s.one == reader{}:
		s.one = r
	case s.others == nil:
		s.others = map[reader]bool{r: true}
	default:
		s.others[r] = true
	}
	return true
}

func (s *readerSet) remove(r reader) {
	if delete(s.others, r); s.one == r {
		s.one = reader{}
	}
}

func (s readerSet) isEmpty() bool { return s.one == reader{} && len(s.others) == 0 }

func (s readerSet) list() []reader {
	all := slices.Collect(maps.Keys(s.others))
	if s.one != (reader{}) {
		all = append(all, s.one)
	}
	return all
}

const kindSecret = "Secret"

// NewNeeds makes an empty Needs.
func NewNeeds() *Needs {
	return &Needs{readers: map[dependency]readerSet{}, read: map[reader][]dependency{}}
}

// Changed wakes all who read an object.
func (n *Needs) Changed(kind string, key Key) {
	n.mu.Lock()
	readers := n.readers[dependency{kind, key}].list()
	n.mu.Unlock()
	wake(readers)
}

func wake(readers []reader) {
	for _, r := range readers {
		r.queue.Wake(r.key)
	}
}

// wakeAll wakes every pass that has read anything.
func (n *Needs) wakeAll() {
	n.mu.Lock()
	readers := slices.Collect(maps.Keys(n.read))
	n.mu.Unlock()
	wake(readers)
}

// Reader reads for one pass.
type Reader struct {
	cluster *Cluster
	needs   *Needs
	reader
}

// Begin starts a pass, and forgets what the one before it read.
func (n *Needs) Begin(cluster *Cluster, queue *Queue, key Key) Reader {
	n.mu.Lock()
	defer n.mu.Unlock()
	r := reader{queue, key}
	for _, t := range n.read[r] {
		readers := n.readers[t]
		readers.remove(r)
		if n.readers[t] = readers; readers.isEmpty() {
			delete(n.readers, t)
		}
	}
	delete(n.read, r)
	return Reader{cluster, n, r}
}

// Need asks for another pass when an object changes. Call it before reading the object.
func (r Reader) Need(kind string, key Key) {
	n, t := r.needs, dependency{kind, key}
	n.mu.Lock()
	defer n.mu.Unlock()
	if readers := n.readers[t]; readers.add(r.reader) {
		n.readers[t] = readers
		n.read[r.reader] = append(n.read[r.reader], t)
	}
}

// Secret fetches a Secret; it is nil if there is none.
func (r Reader) Secret(ctx context.Context, namespace, name string) (*corev1.Secret, error) {
	key, secret := Key{Namespace: namespace, Name: name}, &corev1.Secret{}
	if name == "" {
		return nil, nil
	}
	if len(validation.IsDNS1123Subdomain(name)) > 0 {
		return nil, fault.NeedsPerson(ReasonSecretUnavailable, "%.80q is not the name of a Secret; give the name alone, of one in the namespace %s", name, namespace)
	}
	r.Need(kindSecret, key)
	found, err := r.cluster.Find(ctx, key, secret)
	if apierrors.IsForbidden(err) { // no watch tells of a new role
		return nil, fault.TryAgain(ReasonSecretUnavailable, "signpost may not read the Secret %s; give it that right", key)
	}
	if err != nil {
		return nil, fmt.Errorf("reading the Secret %s: %w", key, err)
	}
	if !found {
		return nil, nil
	}
	return secret, nil
}

// Value fetches one value, which must exist.
func (r Reader) Value(ctx context.Context, namespace string, ref certmanager.SecretKey) ([]byte, error) {
	secret, err := r.Secret(ctx, namespace, ref.Name)
	if err != nil {
		return nil, err
	}
	if secret == nil {
		return nil, fault.NeedsPerson(ReasonSecretUnavailable, "the Secret %s/%s does not exist", namespace, ref.Name)
	}
	value, ok := secret.Data[ref.Key]
	if ref.Key == "" && len(secret.Data) == 1 {
		value, ok = slices.Collect(maps.Values(secret.Data))[0], true
	}
	if !ok {
		return nil, fault.NeedsPerson(ReasonSecretUnavailable, "the Secret %s/%s has no key %q", namespace, ref.Name, ref.Key)
	}
	return value, nil
}
