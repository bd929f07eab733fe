package notify

import (
	"context"
	"errors"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/wait"
)

const (
	// queueLength is how many messages wait for one endpoint; beyond that, the oldest is dropped.
	queueLength = 64
	// retryFor is how long a message is retried. It outlasts most outages of a home line, which cause messages.
	retryFor = 6 * time.Hour
)

// Notifier delivers messages, in order, to each endpoint at its own pace.
type Notifier struct {
	owner   func() string
	log     *slog.Logger
	queues  []queue
	results *prometheus.CounterVec
}

type queue struct {
	host     string
	post     func(context.Context, Message) error
	messages chan Message
}

// New does no I/O.
func New(endpoints []Endpoint, owner func() string, log *slog.Logger, registry prometheus.Registerer) *Notifier {
	n := &Notifier{owner: owner, log: log, results: prometheus.NewCounterVec(prometheus.CounterOpts{
		Name: "signpost_notifications_total", Help: "Notifications and heartbeats by host and result: sent or dropped.",
	}, []string{"host", "result"})}
	registry.MustRegister(n.results)
	for _, e := range endpoints {
		n.queues = append(n.queues, queue{e.host, e.post, make(chan Message, queueLength)})
	}
	return n
}

// Send queues a message and returns at once.
func (n *Notifier) Send(m Message) {
	m.Owner, m.Time = n.owner(), time.Now().UTC().Truncate(time.Second)
	for _, q := range n.queues {
		for queued := false; !queued; {
			select {
			case q.messages <- m:
				queued = true
			default:
				n.dropOldest(q)
			}
		}
	}
}

func (n *Notifier) dropOldest(q queue) {
	select {
	case old := <-q.messages:
		n.countResult(q.host, string(old.Event), errors.New("too many messages are waiting"))
	default:
	}
}

// Run delivers messages until ctx ends.
func (n *Notifier) Run(ctx context.Context) {
	var wg sync.WaitGroup
	for _, q := range n.queues {
		wg.Go(func() {
			for {
				select {
				case <-ctx.Done():
					return
				case m := <-q.messages:
					if err := n.deliver(ctx, q, m); ctx.Err() == nil {
						n.countResult(q.host, string(m.Event), err)
					}
				}
			}
		})
	}
	wg.Wait()
}

func (n *Notifier) deliver(ctx context.Context, q queue, m Message) error {
	for failures := 1; ; failures++ {
		err := q.post(ctx, m)
		kind := fault.Of(err, "")
		if err == nil || ctx.Err() != nil || kind.Kind == fault.Person || time.Since(m.Time) > retryFor {
			return err
		}
		if failures == 1 {
			n.log.Warn("cannot send a notification; trying again", "host", q.host, "event", m.Event, "error", err)
		}
		if !wait.Sleep(ctx, max(time.Until(kind.Until), fault.Backoff(time.Second, time.Minute, failures))) {
			return err
		}
	}
}

func (n *Notifier) countResult(host, event string, err error) {
	if err == nil {
		n.results.WithLabelValues(host, "sent").Inc()
		return
	}
	n.results.WithLabelValues(host, "dropped").Inc()
	n.log.Warn("a notification was dropped", "host", host, "event", event, "error", err)
}

// Heartbeat calls e every interval, while healthy says so, until ctx ends.
// The receiver raises an alarm when the calls stop, which also covers a process that has died.
func (n *Notifier) Heartbeat(ctx context.Context, e Endpoint, interval time.Duration, healthy func() bool) {
	for pause := time.Duration(0); wait.Sleep(ctx, pause); {
		if pause = interval; !healthy() {
			pause = min(interval, 5*time.Second)
		} else if err := e.call(ctx, http.MethodGet, nil, http.Header{}); ctx.Err() == nil {
			n.countResult(e.host, "heartbeat", err)
		}
	}
}
