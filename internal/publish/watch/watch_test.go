package watch

import (
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/kube/listwatch"
)

// readabilityLog is an Engine that notes what it is told about kinds.
type readabilityLog struct {
	Engine
	calls []string
}

func (l *readabilityLog) SetReadable(_ claim.Kind, ok bool) {
	l.calls = append(l.calls, fmt.Sprint(ok))
}
func (l *readabilityLog) ForgetKind(claim.Kind) { l.calls = append(l.calls, "forget") }

func TestAKindThatIsNotInstalledIsNeitherReadableNorFailing(t *testing.T) {
	type result struct {
		group group
		err   error
	}
	missing, failure := listwatch.ErrNotServed, errors.New("forbidden")
	for name, c := range map[string]struct {
		groups  int
		results []result
		want    []string
	}{
		"not installed":                   {1, []result{{0, missing}, {0, missing}}, nil},
		"a failure counts at once":        {1, []result{{0, failure}, {0, nil}}, []string{"false", "true"}},
		"an outage hid that it is absent": {1, []result{{0, failure}, {0, missing}, {0, missing}}, []string{"false", "forget"}},
		"two groups wait for each other":  {2, []result{{0, nil}, {1, nil}}, []string{"true"}},
		"one of two is not installed":     {2, []result{{0, nil}, {1, missing}}, []string{"true"}},
		"one of two fails":                {2, []result{{1, failure}, {0, nil}}, []string{"false", "false"}},
	} {
		engine := &readabilityLog{}
		w := &watcher{engine: engine}
		for g := range c.groups {
			w.informers[g] = map[claim.Kind]*informerState{claim.IngressRoute: {}}
		}
		for _, r := range c.results {
			state := w.informers[r.group][claim.IngressRoute]
			w.reportReadable(claim.IngressRoute, r.group, state, r.err)
			state.hasResult, state.err = true, r.err
		}
		if !slices.Equal(engine.calls, c.want) {
			t.Errorf("%s: the engine got %q, want %q", name, engine.calls, c.want)
		}
	}
}
