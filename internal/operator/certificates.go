package operator

import (
	"context"

	"github.com/spf13/pflag"
)

// CertificatesConfig configures this part.
type CertificatesConfig struct{}

// AddFlags adds the part's flags.
func (*CertificatesConfig) AddFlags(*pflag.FlagSet) {}

func (*Operator) wireCertificates(context.Context) error { return nil }
