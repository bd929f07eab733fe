package kube

import (
	"log/slog"
	"net/http"
	"sync/atomic"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/rest"

	"github.com/signpost-dev/signpost/internal/base/wait"
)

const reconnectInterval = time.Second

// Reconnecting returns a config whose watch requests wait while the API server
// refuses connections, and says so in the log. An informer left to itself keeps
// quiet and backs off, so that it comes back up to a minute after the server.
func Reconnecting(config *rest.Config, log *slog.Logger) *rest.Config {
	config = rest.CopyConfig(config)
	down := new(atomic.Bool)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper { return reconnector{next, log, down} })
	return config
}

type reconnector struct {
	next http.RoundTripper
	log  *slog.Logger
	down *atomic.Bool
}

func (r reconnector) RoundTrip(req *http.Request) (*http.Response, error) {
	if req.Method != http.MethodGet || req.URL.Query().Get("watch") != "true" {
		return r.next.RoundTrip(req)
	}
	for {
		resp, err := r.next.RoundTrip(req)
		if !utilnet.IsConnectionRefused(err) {
			if err == nil && r.down.Swap(false) {
				r.log.Info("the API server answers again")
			}
			return resp, err
		}
		if !r.down.Swap(true) {
			r.log.Warn("cannot reach the API server; watches wait for it", "error", err)
		}
		if !wait.Sleep(req.Context(), reconnectInterval) {
			return nil, req.Context().Err()
		}
	}
}
