package operator

import (
	"context"

	"github.com/spf13/pflag"
)

// ProvidersConfig configures this part.
type ProvidersConfig struct{}

// AddFlags adds the part's flags.
func (*ProvidersConfig) AddFlags(*pflag.FlagSet) {}

func (*Operator) wireProviders(context.Context) error { return nil }
