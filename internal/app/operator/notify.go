package operator

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/pflag"

	"github.com/signpost-dev/signpost/internal/base/problem"
	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/status/notify"
	"github.com/signpost-dev/signpost/internal/status/view"
)

// NotifyConfig says whom to tell of changes. The zero value tells nobody.
type NotifyConfig struct {
	// URLs and Heartbeats hold URLs with white space between them.
	URLs, Heartbeats secret.Text
	After, Interval  time.Duration
}

// AddFlags adds the part's flags.
func (c *NotifyConfig) AddFlags(fs *pflag.FlagSet) {
	fs.Var(secretList{&c.URLs}, "notify-url", "where to send notifications: https://… for JSON, ntfy+https://…, slack+https://… or discord+https://… (repeatable; a credential, so prefer SIGNPOST_NOTIFY_URL)")
	fs.DurationVar(&c.After, "notify-after", 5*time.Minute, "how long something must fail before a notification is sent")
	fs.Var(secretList{&c.Heartbeats}, "heartbeat-url", "URL to call while the address and all providers work (repeatable; a credential, so prefer SIGNPOST_HEARTBEAT_URL)")
	fs.DurationVar(&c.Interval, "heartbeat-interval", time.Minute, "how often the heartbeat URL is called")
}

// secretList is a flag that never refuses a value, since the error would repeat it.
type secretList struct{ *secret.Text }

func (secretList) Type() string   { return "urls" }
func (secretList) String() string { return "" }

func (l secretList) Set(text string) error {
	*l.Text = secret.New(l.Reveal() + " " + text)
	return nil
}

func (o *Operator) wireNotify(context.Context) error {
	c := o.Config.Notify
	endpoints, err := notify.ParseEndpoints(c.URLs)
	if err != nil {
		return fmt.Errorf("--notify-url: %w", err)
	}
	heartbeats, err := notify.ParseEndpoints(c.Heartbeats)
	switch {
	case err != nil:
		return fmt.Errorf("--heartbeat-url: %w", err)
	case c.After < 0:
		return errors.New("--notify-after cannot be negative")
	case len(heartbeats) > 0 && c.Interval < 100*time.Millisecond:
		return fmt.Errorf("--heartbeat-interval is %s; the least is 100ms", c.Interval)
	case len(endpoints)+len(heartbeats) == 0, o.Env.DryRun:
		return nil
	}
	live := o.View()
	n := notify.New(endpoints, live.Owner, o.Env.Log, o.Env.Registry)
	for _, e := range heartbeats {
		o.Env.WhileLeading(func(term context.Context) {
			n.Heartbeat(term, e, c.Interval, func() bool {
				return o.Engine.Ready() && !slices.ContainsFunc(live.InstallProblems(), stopsHeartbeat)
			})
		})
	}
	if len(endpoints) > 0 {
		o.sendNotifications(n, live)
	}
	return nil
}

func stopsHeartbeat(p problem.Problem) bool {
	return p.Kind == problem.Address || p.Kind == problem.Provider
}

func (o *Operator) sendNotifications(n *notify.Notifier, live view.Live) {
	o.Env.Go(func(ctx context.Context) error {
		n.Run(ctx)
		return nil
	})
	o.Engine.OnNotice(func(notice engine.Notice) { n.Send(notify.Notice(notice)) })
	o.Env.WhileLeading(func(term context.Context) {
		notify.Watch(term, o.Config.Notify.After, func() []notify.Problem { return notify.Problems(live.Problems()) }, n.Send)
	})
	since := time.Now()
	o.Env.WhileLeading(func(term context.Context) {
		// A change of address while this replica waited for the Lease has probably not been reported, so look back up to a minute.
		notify.WatchAddress(term, slices.MaxFunc([]time.Time{since, time.Now().Add(-time.Minute)}, time.Time.Compare), live.Addresses, n.Send)
		since = time.Now()
	})
}
