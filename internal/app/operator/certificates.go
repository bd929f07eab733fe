package operator

import (
	"context"

	"github.com/signpost-dev/signpost/internal/cert"
)

// CertificatesConfig configures certificates.
type CertificatesConfig = cert.Options

func (o *Operator) wireCertificates(ctx context.Context) error {
	manager, err := cert.Start(ctx, o.Env, o.Engine, o.Config.Certificates)
	if err == nil {
		sources := o.Unread
		o.certificates = manager
		o.Certificates, o.Unread = manager.Summaries, func() []error { return append(sources(), manager.Unread()...) }
		o.forecast = manager.Forecast
		if o.Env.DryRun && !o.Config.Engine.Once {
			o.Env.Go(manager.LogForecasts)
		}
	}
	return err
}
