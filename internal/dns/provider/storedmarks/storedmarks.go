// Package storedmarks gives ownership marks to a backend that holds no TXT records.
// The writer sees an ordinary zone, whose TXT sets are kept in a provider.Store.
package storedmarks

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

type zone struct {
	provider.Zone
	store provider.Store
	key   string
}

// document is the stored text: the values of each TXT set, by its name. The key's prefix gives its version.
type document map[record.Name][]record.Value

// Wrap keeps the marks of z in store, under a key derived from the server's address, so that
// they are never applied to another server's records. Without a store, z is returned as it is.
func Wrap(z provider.Zone, store provider.Store, server *url.URL) provider.Zone {
	if store == nil {
		return z
	}
	sum := sha256.Sum256([]byte(strings.ToLower(server.Hostname()) + ":" + server.Port() + strings.TrimRight(server.Path, "/")))
	return &zone{Zone: z, store: store, key: "v1." + hex.EncodeToString(sum[:8])}
}

func (z *zone) Info() provider.Info {
	info := z.Zone.Info()
	info.Marks = provider.MarksInTXT
	return info
}

func (z *zone) load(ctx context.Context) (text string, marks document, err error) {
	if text, err = z.store.Load(ctx, z.key); err != nil {
		return "", nil, fmt.Errorf("cannot read the ownership marks: %w", err)
	}
	if err := json.Unmarshal([]byte(cmp.Or(text, "{}")), &marks); err != nil || marks == nil {
		return "", nil, fmt.Errorf("the ownership marks stored under %s are damaged; restore or delete that key", z.key)
	}
	return text, marks, nil
}

func (z *zone) Read(ctx context.Context) ([]record.Set, error) {
	sets, err := z.Zone.Read(ctx)
	if err != nil {
		return nil, err
	}
	_, marks, err := z.load(ctx)
	if err != nil {
		return nil, err
	}
	for name, values := range marks {
		sets = append(sets, record.NewSet(name, record.TXT, 0, values...))
	}
	return sets, nil
}

// Apply is given marks and records in separate calls, as the zone is not atomic.
func (z *zone) Apply(ctx context.Context, changes []record.Change) error {
	var marks, records []record.Change
	for _, c := range changes {
		if c.Subject().Type == record.TXT {
			marks = append(marks, c)
		} else {
			records = append(records, c)
		}
	}
	if len(marks) > 0 {
		if err := z.save(ctx, marks); err != nil {
			return err
		}
	}
	if len(records) == 0 {
		return nil
	}
	return z.Zone.Apply(ctx, records)
}

func (z *zone) save(ctx context.Context, changes []record.Change) error {
	old, marks, err := z.load(ctx)
	if err != nil {
		return err
	}
	for _, c := range changes {
		name := c.Subject().Name
		if !slices.Equal(marks[name], c.Old.Values()) {
			return provider.ErrStale
		}
		if marks[name] = c.New.Values(); c.New == nil {
			delete(marks, name)
		}
	}
	text, err := json.Marshal(marks)
	if err != nil {
		return err
	}
	if err := z.store.Swap(ctx, z.key, old, string(text)); err != nil {
		return fmt.Errorf("cannot store the ownership marks: %w", err)
	}
	return nil
}
