package claim

import (
	"maps"
	"slices"
	"strings"
	"unique"
)

// Traits are what a provider's select may ask of an object, beside its kind and namespace.
type Traits struct {
	Labels, Annotations LabelSet
	IngressClass        string
}

// Gateway is a Gateway through which a route has a name.
type Gateway struct {
	Namespace, Name string
	Labels          LabelSet
	// Target is what this Gateway alone gives the name. It is nil if that is the claim's whole Target.
	Target *Target
}

// LabelSet is labels in one string, ",key=value,key=value,", which takes a fraction of a map's memory.
type LabelSet string

const (
	// maxLabelValue is the longest value that a selector can ask for.
	maxLabelValue = 63
	// otherValue stands for an annotation's value that no selector can ask for.
	otherValue = "?"
)

// NewLabelSet takes labels or annotations. Equal sets share their memory.
func NewLabelSet(set map[string]string) LabelSet {
	if len(set) == 0 {
		return ""
	}
	keys := slices.AppendSeq(make([]string, 0, 16), maps.Keys(set))
	slices.Sort(keys)
	text := append(make([]byte, 0, 512), ',')
	for _, key := range keys {
		value := set[key]
		if len(value) > maxLabelValue || strings.Contains(value, ",") {
			value = otherValue
		}
		text = append(text, key+"="+value+","...)
	}
	return LabelSet(unique.Make(string(text)).Value())
}

// Lookup returns a key's value, and whether the key is there.
func (l LabelSet) Lookup(key string) (string, bool) {
	_, rest, ok := strings.Cut(string(l), ","+key+"=")
	value, _, _ := strings.Cut(rest, ",")
	return value, ok
}

// Has reports whether a key is there.
func (l LabelSet) Has(key string) bool {
	_, ok := l.Lookup(key)
	return ok
}

// Get returns a key's value, or "".
func (l LabelSet) Get(key string) string {
	value, _ := l.Lookup(key)
	return value
}
