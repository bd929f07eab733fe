package order

import (
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/signpost-dev/signpost/internal/base/fault"
)

var now = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func TestBackOffFitsTheCause(t *testing.T) {
	const s, m = time.Second, time.Minute
	cause := errors.New("no")
	for name, c := range map[string]struct {
		err    error
		expiry time.Time
		want   []time.Duration
	}{
		"a refused name":     {err: finalError{error: cause}, want: []time.Duration{m, 10 * m, 100 * m, 1440 * m, 1440 * m}},
		"with a day to live": {finalError{error: cause}, now.Add(24 * time.Hour), []time.Duration{m, 10 * m, 100 * m, 360 * m}},
		"a vanished order":   {err: finalError{cause, true}, want: []time.Duration{5 * s, 10 * m}},
		"a passing fault":    {err: cause, want: []time.Duration{s, 2 * s, 4 * s, 8 * s, 8 * s, 8 * s, 8 * s, 8 * s, 8 * s, 8 * s, 15 * s, 30 * s}},
		"a rate limit":       {err: fault.WaitUntil(now.Add(time.Hour), "RateLimited", "no"), want: []time.Duration{60*m + s}},
		"a pause of nothing": {err: fault.WaitUntil(now.Add(-m), "RateLimited", "no"), want: []time.Duration{s, 2 * s}},
	} {
		var state State
		var got []time.Duration
		for range c.want {
			state.Orders++
			state.Order = &Open{}
			state.Fail(c.err, "", now, c.expiry)
			got = append(got, state.Failure.Next.Sub(now))
		}
		if isSpent := errors.As(c.err, new(finalError)); !slices.Equal(got, c.want) || isSpent != (state.Order == nil) {
			t.Errorf("%s: waits %v with the order %v, want %v", name, got, state.Order, c.want)
		}
	}
}

func TestEditsCannotOrderWithoutEnd(t *testing.T) {
	var state State
	for at := now; at.Before(now.Add(time.Hour)); at = at.Add(time.Second) {
		if !at.Before(state.nextOrder()) {
			state.Orders, state.LastOrder = state.Orders+1, at
		}
	}
	if state.Orders != 8 {
		t.Errorf("%d orders in an hour, want five and then one each quarter", state.Orders)
	}
}

func stateIn(text string) State {
	return StateOf(&corev1.Secret{Data: map[string][]byte{"state.json": []byte(text)}})
}

var digest43 = strings.Repeat("a", 43)

// Version 1 lies in users' clusters, and must always be read.
var versionOne = `{"v":1,"order":{"for":"f","url":"https://ca.example/1"},` +
	`"challenges":[{"domain":"*.example.com","value":"` + digest43 + `","record":"_acme-challenge.example.com","issuer":{"name":"ca"},"solver":"s"}],` +
	`"litter":[{"domain":"example.com","value":"token.` + digest43 + `","route":{"name":"cm-acme-http-solver-1","ingress":"app"}}],` +
	`"orders":1,"lastOrder":"2026-01-01T00:00:00Z",` +
	`"failure":{"for":"f","reason":"Failed","message":"m","at":"2026-01-01T00:00:00Z","next":"2026-01-01T00:01:00Z","count":1},` +
	`"wanted":2,"issued":[{"at":"2026-01-01T00:00:00Z","request":"r"}]}`

func TestVersionOneIsReadAndWrittenAlike(t *testing.T) {
	if again, _ := json.Marshal(stateIn(versionOne)); string(again) != versionOne {
		t.Errorf("it became %s", again)
	}
}

func TestAnEditedOrderSecretRemovesOnlyWhatLooksLikeAChallenge(t *testing.T) {
	state := stateIn(`{"v":1,"litter":[{"record":"example.com","value":"v=spf1 -all"},{"value":"t.` + digest43 + `","route":{"name":"shop"}}]}`)
	if len(state.PendingCleanup) > 0 {
		t.Errorf("it would remove %v", state.PendingCleanup)
	}
}

func FuzzStateOf(f *testing.F) {
	f.Add(versionOne)
	f.Fuzz(func(t *testing.T, text string) {
		state := stateIn(text)
		state.Finish()
		for _, c := range state.PendingCleanup {
			if c.IsDNS() && len(c.Value) != len(digest43) {
				t.Errorf("it would remove %+v", c)
			}
		}
	})
}
