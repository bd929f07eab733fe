package recordapi

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// notebook notes each request and changes nothing.
type notebook struct {
	entries  []Entry
	requests []string
}

func (n *notebook) note(words ...any) error {
	n.requests = append(n.requests, strings.TrimSpace(fmt.Sprintln(words...)))
	return nil
}

func (n *notebook) List(context.Context) ([]Entry, error) { return n.entries, nil }
func (n *notebook) Add(_ context.Context, e Entry) error  { return n.note("add", e.Value) }
func (n *notebook) Replace(_ context.Context, old, e Entry) error {
	return n.note("replace", old.Value, e.Value)
}
func (n *notebook) Delete(_ context.Context, old Entry) error { return n.note("delete", old.Value) }

func TestANameKeepsAnAnswerAndIgnoredRequestsAreNoticed(t *testing.T) {
	for want, after := range map[string]record.Set{
		"replace 192.0.2.1 192.0.2.2":        record.NewSet("a.test", record.A, 60, "192.0.2.2"),
		"replace 192.0.2.1 192.0.2.1":        record.NewSet("a.test", record.A, 90, "192.0.2.1"),
		"add 2001:db8::1, delete 192.0.2.1":  record.NewSet("a.test", record.AAAA, 60, "2001:db8::1"),
		"delete 192.0.2.1, add edge.example": record.NewSet("a.test", record.CNAME, 60, "edge.example"),
	} {
		backend := &notebook{entries: []Entry{{Name: "a.test", Datum: record.Datum{Type: record.A, Value: "192.0.2.1"}, TTL: 60}}}
		z := NewZone(provider.Info{}, backend)
		before, _ := z.Read(t.Context())
		err := z.Apply(t.Context(), record.Diff(before, []record.Set{after}))
		if got := strings.Join(backend.requests, ", "); got != want || !errors.Is(err, provider.ErrStale) {
			t.Errorf("got %q and %v, want %q and ErrStale", got, err, want)
		}
		if err := z.Apply(t.Context(), record.Diff(before, nil)); !errors.Is(err, provider.ErrStale) {
			t.Errorf("an ignored deletion gave %v", err)
		}
	}
}
