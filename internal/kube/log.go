package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"os"
	"strings"
	"sync"

	"github.com/go-logr/logr"
	"k8s.io/klog/v2"
	ctrllog "sigs.k8s.io/controller-runtime/pkg/log"
)

// Logger builds the logger that the options ask for.
func (o *Options) Logger() (*slog.Logger, error) {
	var level slog.Level
	name := strings.ToLower(strings.TrimSpace(cmp.Or(o.LogLevel, "info")))
	if name == "warning" {
		name = "warn"
	}
	if err := level.UnmarshalText([]byte(name)); err != nil {
		return nil, fmt.Errorf("--log-level %q: use debug, info, warn or error", o.LogLevel)
	}
	out := cmp.Or[io.Writer](o.LogOutput, os.Stderr)
	options := &slog.HandlerOptions{Level: level}
	switch strings.ToLower(strings.TrimSpace(o.LogFormat)) {
	case "", "text":
		return slog.New(slog.NewTextHandler(out, options)), nil
	case "json":
		return slog.New(slog.NewJSONHandler(out, options)), nil
	}
	return nil, fmt.Errorf("--log-format %q: use text or json", o.LogFormat)
}

// routeOnce guards the libraries' global loggers, which may be set only before use.
var routeOnce sync.Once

// routeLibraries sends what client-go and controller-runtime log to log.
func routeLibraries(log *slog.Logger) {
	routed := logr.FromSlogHandler(libraryHandler{log.Handler()})
	routeOnce.Do(func() {
		klog.SetLogger(routed)
		ctrllog.SetLogger(routed)
	})
}

// libraryHandler shows the libraries' running commentary only at debug level,
// and their verbose levels never: those print request bodies, Secrets included.
type libraryHandler struct{ slog.Handler }

func (h libraryHandler) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelInfo && h.Handler.Enabled(ctx, demote(level))
}

func (h libraryHandler) Handle(ctx context.Context, r slog.Record) error {
	r.Level = demote(r.Level)
	r.Attrs(func(a slog.Attr) bool {
		// Calls that are cut short by a stop or by the end of a term are no fault.
		if err, ok := a.Value.Any().(error); ok && errors.Is(err, context.Canceled) {
			r.Level = slog.LevelDebug
		}
		return true
	})
	if !h.Handler.Enabled(ctx, r.Level) {
		return nil
	}
	return h.Handler.Handle(ctx, r)
}

func (h libraryHandler) WithAttrs(attrs []slog.Attr) slog.Handler {
	return libraryHandler{h.Handler.WithAttrs(attrs)}
}

func (h libraryHandler) WithGroup(name string) slog.Handler {
	return libraryHandler{h.Handler.WithGroup(name)}
}

func demote(level slog.Level) slog.Level {
	if level < slog.LevelWarn {
		return slog.LevelDebug
	}
	return level
}
