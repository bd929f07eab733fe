package externaldns

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/signpost-dev/signpost/internal/app/operator"
)

// Run runs the operator until ctx ends or, with --once, until it has settled.
// cfg brings the settings for which external-dns has no flag.
func (s *Settings) Run(ctx context.Context, cfg operator.Config) error {
	if err := s.configure(&cfg); err != nil {
		return err
	}
	o, err := operator.New(ctx, cfg)
	if err != nil {
		return err
	}
	log, version := o.Env.Log, cfg.Web.Version
	log.Info("starting in external-dns's place", "version", version, "owner", s.owner, "provider", s.account.Provider, "policy", s.plan.Policy)
	if len(s.ignored) > 0 {
		log.Info("these flags have no effect here; --help says why", "flags", strings.Join(s.ignored, " "))
	}
	for _, warning := range s.warnings {
		log.Warn(warning)
	}
	if s.once {
		return o.Once(ctx, func() error { return unfinished(o) })
	}
	m := &metrics{engine: o.Engine, version: version}
	if err := o.Env.Registry.Register(m); err != nil {
		return err
	}
	o.Env.Go(func(ctx context.Context) error {
		m.followSources(ctx, s.resync(), o.Unread)
		return nil
	})
	return o.Run(ctx)
}

// unfinished says what a --once run could not do. Conflicts over single names do not count.
func unfinished(o *operator.Operator) error {
	errs := o.Unread()
	for _, p := range o.Engine.Providers() {
		errs = append(errs, p.Err)
		for _, zone := range p.Zones {
			errs = append(errs, zone.Err)
		}
	}
	for _, hold := range o.Engine.Holds() {
		errs = append(errs, fmt.Errorf("the removal of %d names in zone %s is held, the first being %s; if that is meant, run again with --approve-deletions",
			len(hold.Names), cmp.Or(hold.Zone, "."), hold.Names[0]))
	}
	return errors.Join(errs...)
}
