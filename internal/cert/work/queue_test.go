package work

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"
)

func TestPassesOfAKeyNeverOverlapAndNoWakeIsLost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		began, key := time.Now(), Key{Name: "a"}
		var starts []time.Duration
		q := NewQueue(ctx, slog.New(slog.DiscardHandler), func(ctx context.Context, _ Key) (time.Time, error) {
			switch starts = append(starts, time.Since(began)); len(starts) {
			case 1:
				time.Sleep(time.Minute)
			case 2:
				return time.Time{}, errors.New("a passing fault")
			case 3:
				return began.Add(time.Hour), nil
			case 4:
				<-ctx.Done()
			}
			return time.Time{}, nil
		})
		for range 3 {
			q.Wake(key)
		}
		time.Sleep(2 * time.Hour)
		q.Interrupt(key)
		time.Sleep(24 * time.Hour)
		stop()
		q.Wait()
		if want := []time.Duration{0, time.Minute, time.Minute + 250*time.Millisecond, time.Hour, 2 * time.Hour}; !slices.Equal(starts, want) || len(q.jobs) > 0 {
			t.Errorf("passes began at %v, want %v; %d jobs are left", starts, want, len(q.jobs))
		}
	})
}

func TestAFloodOfKeysStartsInStepsAndLetsAnotherNamespaceGoFirst(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		started := make(chan Key, 10*maxStarting+1)
		q := NewQueue(ctx, slog.New(slog.DiscardHandler), func(ctx context.Context, key Key) (time.Time, error) {
			started <- key
			<-ctx.Done()
			return time.Time{}, nil
		})
		for i := range 10 * maxStarting {
			q.Wake(Key{Namespace: "flood", Name: strconv.Itoa(i)})
		}
		other := Key{Namespace: "other", Name: "one"}
		q.Wake(other)
		if synctest.Wait(); len(started) != maxStarting {
			t.Errorf("%d passes have started at once, want %d", len(started), maxStarting)
		}
		began := time.Now()
		for i := range cap(started) {
			if key := <-started; key == other && time.Since(began) > startTime {
				t.Errorf("the other namespace came after %d passes and %s", i, time.Since(began))
			}
		}
		stop()
		q.Wait()
	})
}

type slowServer struct{}

func (slowServer) RoundTrip(r *http.Request) (*http.Response, error) {
	<-r.Context().Done()
	return nil, r.Context().Err()
}

func TestNoMorePassesStartWhileTheAPIServerIsSlow(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ctx, stop := context.WithCancel(t.Context())
		started := make(chan Key, 2*maxStarting)
		q := NewQueue(ctx, slog.New(slog.DiscardHandler), func(ctx context.Context, key Key) (time.Time, error) {
			started <- key
			_, err := countedCalls{slowServer{}}.RoundTrip(new(http.Request).WithContext(ctx)) //nolint:bodyclose // There is no response.
			return time.Time{}, err
		})
		for i := range cap(started) {
			q.Wake(Key{Name: strconv.Itoa(i)})
		}
		if time.Sleep(time.Minute); len(started) != maxStarting {
			t.Errorf("%d passes have started, want %d", len(started), maxStarting)
		}
		stop()
		q.Wait()
	})
}
