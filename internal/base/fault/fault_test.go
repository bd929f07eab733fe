package fault

import (
	"errors"
	"fmt"
	"net/url"
	"testing"
	"time"
)

func TestNextAttemptFitsTheKindThroughWrapping(t *testing.T) {
	now := time.Now()
	for _, c := range []struct {
		err      error
		failures int
		want     time.Duration
	}{
		{errors.New("reset"), 1, 250 * time.Millisecond},
		{errors.New("reset"), 1000, 8 * time.Second},
		{NeedsPerson("Denied", "no"), 2, 10 * time.Second},
		{NeedsPerson("Denied", "no"), 1000, 10 * time.Minute},
		{WaitUntil(now.Add(time.Hour), "Limited", "later"), 1, time.Hour},
		{WaitUntil(now.Add(-time.Hour), "Limited", "later"), 1, 250 * time.Millisecond},
	} {
		if got := Next(fmt.Errorf("wrapped: %w", c.err), c.failures, now).Sub(now); got != c.want {
			t.Errorf("%v after %d failures: %s, want %s", c.err, c.failures, got, c.want)
		}
	}
}

func TestURLInAnErrorLosesAllButItsHost(t *testing.T) {
	err := WithoutURL(&url.Error{Op: "Get", URL: "https://me:hunter2@example.com/hunter2?token=hunter2", Err: errors.New("refused")})
	if want := "Get example.com: refused"; err.Error() != want {
		t.Errorf("got %q, want %q", err, want)
	}
}
