package operator

import (
	"context"

	"github.com/signpost-dev/signpost/internal/cert"
)

// CertificatesConfig configures certificates.
type CertificatesConfig = cert.Options

func (o *Operator) wireCertificates(ctx context.Context) error {
	manager, err := cert.Start(ctx, o.Env, o.Engine, o.Config.Certificates)
	if err != nil {
		return err
	}
	o.certificates, o.Certificates = manager, manager.Summaries
	unreadSources := o.Unread
	o.Unread = func() []error { return append(unreadSources(), manager.Unread()...) }
	if o.Env.DryRun && !o.Config.Engine.Once {
		o.Env.Go(manager.LogForecasts)
	}
	return nil
}
