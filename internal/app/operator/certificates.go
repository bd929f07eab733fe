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
		o.Certificates = manager.Summaries
	}
	return err
}
