package record

import "slices"

// Opt is a value that may be left unmentioned, which differs from its zero.
type Opt[T comparable] struct {
	Value T
	Set   bool
}

// Some is a mentioned value.
func Some[T comparable](v T) Opt[T] { return Opt[T]{Value: v, Set: true} }

// Or is the value if it was mentioned, else fallback.
func (o Opt[T]) Or(fallback T) T {
	if o.Set {
		return o.Value
	}
	return fallback
}

// Options are what a user may ask of a set beside its values. A proxy state,
// comment or tags that are not mentioned keep what the record has.
type Options struct {
	TTL Opt[uint32]
	// KeepTTL says that an unmentioned TTL keeps what the record has, too.
	KeepTTL bool
	Proxied Opt[bool]
	Comment Opt[string]
	// Tags is sorted. Nil is unmentioned; empty removes all.
	Tags  []string
	Extra *Extra
}

// Equal reports whether both ask the same.
func (o Options) Equal(p Options) bool {
	return o.TTL == p.TTL && o.KeepTTL == p.KeepTTL && o.Proxied == p.Proxied && o.Comment == p.Comment &&
		(o.Tags == nil) == (p.Tags == nil) && slices.Equal(o.Tags, p.Tags) && o.Extra.Equal(p.Extra)
}

// Wish is a set as someone wants it.
type Wish struct {
	Name Name
	Key
	// Values is sorted and has no value twice.
	Values []Value
	Options
}

// Equal reports whether both ask the same.
func (w Wish) Equal(o Wish) bool {
	return w.Name == o.Name && w.Key == o.Key && slices.Equal(w.Values, o.Values) && w.Options.Equal(o.Options)
}
