package source

import (
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/selection"

	"github.com/signpost-dev/signpost/internal/dns/claim"
)

// lookup is something that claims depend on: a kind as a whole, one object, or a bucket.
type lookup struct {
	kind   claim.Kind
	object objectKey
	bucket bucket
}

// bucket is the objects of a namespace that have one label, or all of them if key is anyLabel.
type bucket struct{ namespace, key, value string }

const anyLabel = "*"

// table holds the objects of one related kind, and who depends on which.
type table struct {
	kind    claim.Kind
	loading bool
	err     error

	objects map[objectKey]*Related
	// keys are the label keys that have buckets: only those that a selector has used.
	keys         []string
	buckets      sets[bucket, *Related]
	dependentsOf sets[lookup, *entry]
}

// sets maps a key to a set that is never empty.
type sets[K, V comparable] map[K]map[V]struct{}

func (s sets[K, V]) add(key K, v V) (first bool) {
	if first = s[key] == nil; first {
		s[key] = map[V]struct{}{}
	}
	s[key][v] = struct{}{}
	return first
}

func (s sets[K, V]) remove(key K, v V) (last bool) {
	delete(s[key], v)
	if last = len(s[key]) == 0; last {
		delete(s, key)
	}
	return last
}

func newTable(kind claim.Kind) *table {
	t := &table{kind: kind, dependentsOf: sets[lookup, *entry]{}}
	t.clear()
	return t
}

func (t *table) clear() {
	t.loading, t.err = true, nil
	t.objects, t.buckets, t.keys = map[objectKey]*Related{}, sets[bucket, *Related]{}, nil
}

func (t *table) dependents(lookups ...lookup) []*entry {
	all := map[*entry]struct{}{}
	for _, l := range lookups {
		maps.Copy(all, t.dependentsOf[l])
	}
	return slices.Collect(maps.Keys(all))
}

// set stores or removes an object, and returns the entries that this concerns.
func (t *table) set(key objectKey, r *Related) []*entry {
	old := t.objects[key]
	if reflect.DeepEqual(old, r) {
		return nil
	}
	touched := []lookup{{kind: t.kind, object: key}}
	for _, label := range t.keys {
		if b, ok := t.bucketOf(old, label); ok {
			t.buckets.remove(b, old)
			touched = append(touched, lookup{kind: t.kind, bucket: b})
		}
		if b, ok := t.bucketOf(r, label); ok {
			t.buckets.add(b, r)
			touched = append(touched, lookup{kind: t.kind, bucket: b})
		}
	}
	if r == nil {
		delete(t.objects, key)
	} else {
		t.objects[objectKey{r.namespace, r.name}] = r
	}
	if t.loading {
		return nil
	}
	return t.dependents(touched...)
}

func (t *table) bucketOf(r *Related, key string) (b bucket, ok bool) {
	if r == nil {
		return b, false
	}
	b = bucket{namespace: r.namespace, key: key}
	if t.kind == claim.Service {
		b.namespace = ""
	}
	b.value, ok = r.labels.Lookup(key)
	return b, ok || key == anyLabel
}

// narrowest finds the smallest bucket that holds all which the selector can match.
func (t *table) narrowest(namespace string, selector labels.Selector) bucket {
	best := bucket{namespace: namespace, key: anyLabel}
	requirements, _ := selector.Requirements()
	for _, r := range requirements {
		op, values := r.Operator(), r.ValuesUnsorted()
		if len(values) != 1 || op != selection.Equals && op != selection.DoubleEquals && op != selection.In {
			continue
		}
		b := bucket{namespace, r.Key(), values[0]}
		t.fillBuckets(b.key)
		if best.key == anyLabel || len(t.buckets[b]) < len(t.buckets[best]) {
			best = b
		}
	}
	t.fillBuckets(best.key)
	return best
}

func (t *table) fillBuckets(key string) {
	if slices.Contains(t.keys, key) {
		return
	}
	t.keys = append(t.keys, key)
	for _, r := range t.objects {
		if b, ok := t.bucketOf(r, key); ok {
			t.buckets.add(b, r)
		}
	}
}
