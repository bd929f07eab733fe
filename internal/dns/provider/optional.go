package provider

import (
	"context"

	"github.com/signpost-dev/signpost/internal/dns/record"
)

// Prober is a Zone that can tell cheaply whether it needs reading.
type Prober interface {
	// Changed reports whether anyone else may have changed the zone since the
	// last Read. Changes made through this Zone value do not count.
	Changed(ctx context.Context) (bool, error)
}

// Looker is a Zone that can read one name more cheaply than all.
type Looker interface {
	// Lookup returns every set at exactly that name.
	Lookup(ctx context.Context, name record.Name) ([]record.Set, error)
}

// Editor is a Zone that can add and remove single TXT values without reading
// anything. ACME challenges use it, since their key may be allowed no more.
type Editor interface {
	// Edit succeeds where a value is already there, or already gone. Its errors are those of Apply.
	Edit(ctx context.Context, edits []Edit) error
}

// Edit adds or removes one TXT value.
type Edit struct {
	Name   record.Name
	Value  record.Value
	TTL    uint32
	Remove bool
}

// Propagator is a Zone whose service can tell when all its name servers have a change.
type Propagator interface {
	// AwaitPropagation returns when they have every change that was made through this
	// Zone value before the call. Any goroutine may call it, also during other calls.
	AwaitPropagation(ctx context.Context) error
}

// Adjuster is a Zone that stores some wishes in another shape, or refuses
// some for reasons that Caps cannot state. A Zone that is no Adjuster gets no Extra.
type Adjuster interface {
	// Adjust returns one result for each wish, spelled as Read would return it.
	Adjust(ctx context.Context, wishes []record.Wish) ([]Adjusted, error)
}

// Adjusted is what a wish becomes, at the same name, or why it cannot be held.
// The zero value says that the name is not for this zone.
type Adjusted struct {
	Wishes []record.Wish
	Err    error
}

// Rememberer is a Zone that cannot be read, so that Read returns what it last wrote.
type Rememberer interface {
	// Forget is called when a writer starts, since another replica may have written meanwhile.
	Forget()
}

// Server is a Zone that answers queries itself, and so must not deny a name
// merely because it has not been filled in yet.
type Server interface {
	// Filled says that the first sync is done.
	Filled()
	// SetIncomplete says whether some claims may be missing because their objects cannot be read.
	SetIncomplete(incomplete bool)
	// SetUnknown names the types at a name that are claimed and have no value yet; nil clears them.
	SetUnknown(name record.Name, types []record.Type)
}

// Store keeps texts outside DNS, for a provider whose backend cannot hold ownership marks.
type Store interface {
	// Load returns the text under key, or "".
	Load(ctx context.Context, key string) (string, error)
	// Swap replaces the text under key, or returns ErrStale if it is no longer old.
	Swap(ctx context.Context, key, old, text string) error
}
