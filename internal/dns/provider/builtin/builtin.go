// Package builtin is an authoritative DNS server inside the process. It stores
// nothing: the engine fills its zones from the cluster at every start.
package builtin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"slices"
	"strconv"
	"strings"
	"sync"

	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// Config says what to serve and where.
type Config struct {
	// Address is HOST:PORT or :PORT, for both UDP and TCP.
	Address string
	Zones   []record.Name
	// NameServers are the hosts in each zone's NS set; ns.ZONE unless given.
	NameServers []record.Name
	// Fallback has resolvers, as ADDRESS or ADDRESS:PORT, for the names and types in the zones that nobody claims.
	Fallback []string
	// Log, if set, hears of a fallback resolver that cannot be used.
	Log *slog.Logger
	// PlanOnly opens no port, for commands that only plan and may run beside a live server.
	PlanOnly bool
}

// Provider serves its zones from the first call of Zones until Close.
type Provider struct {
	address  string
	planOnly bool
	zones    []*zone

	mu     sync.Mutex // guards server and closed
	server *server
	closed bool
}

// New checks the configuration. It opens no port yet.
func New(cfg Config) (*Provider, error) {
	p := &Provider{address: strings.TrimSpace(cfg.Address), planOnly: cfg.PlanOnly}
	_, port, _ := net.SplitHostPort(p.address)
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return nil, fmt.Errorf("the builtin server's address %q is not of the form HOST:PORT or :PORT", cfg.Address)
	}
	if len(cfg.Zones) == 0 {
		return nil, errors.New("the builtin server needs at least one zone")
	}
	resolvers, err := parseResolvers(cfg.Fallback)
	if err != nil {
		return nil, err
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(cfg.Zones))) {
		z := newZone(name, cfg.NameServers)
		z.address, z.fallback, p.zones = p.address, newFallback(name, resolvers, cmp.Or(cfg.Log, slog.New(slog.DiscardHandler))), append(p.zones, z)
	}
	return p, nil
}

// Zones implements provider.Provider. It fails while the port cannot be opened.
func (p *Provider) Zones(context.Context) ([]provider.Zone, error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.closed {
		return nil, errors.New("the builtin server has been stopped")
	}
	if p.server == nil && !p.planOnly {
		s, err := join(p.address, p.zones)
		if err != nil {
			return nil, fmt.Errorf("the builtin server cannot listen: %w", err)
		}
		p.server = s
	}
	zones := make([]provider.Zone, len(p.zones))
	for i, z := range p.zones {
		zones[i] = z
	}
	return zones, nil
}

// Close stops serving the zones, and frees the port unless another provider shares it.
func (p *Provider) Close() error {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.server != nil {
		p.server.leave(p.zones)
	}
	p.server, p.closed = nil, true
	return nil
}
