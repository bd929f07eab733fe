package exam

import (
	"slices"
	"testing"

	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/test/lab"
)

// FirstZone is the first zone that p lists.
func FirstZone(t *testing.T, p provider.Provider) provider.Zone {
	t.Helper()
	zones, err := p.Zones(t.Context())
	lab.Must(t, err)
	return zones[0]
}

// Read returns every set of z.
func Read(t *testing.T, z provider.Zone) []record.Set {
	t.Helper()
	sets, err := z.Read(t.Context())
	lab.Must(t, err)
	return sets
}

// ReadName returns the sets at one name.
func ReadName(t *testing.T, z provider.Zone, name record.Name) []record.Set {
	t.Helper()
	return slices.DeleteFunc(Read(t, z), func(s record.Set) bool { return s.Name != name })
}

// Overwrite replaces all that a name has with one value, as the writer does when it adopts the name.
func Overwrite(t *testing.T, z provider.Zone, name record.Name, rrType record.Type, v record.Value) error {
	t.Helper()
	return z.Apply(t.Context(), record.Diff(ReadName(t, z, name), []record.Set{record.NewSet(name, rrType, 0, v)}))
}
