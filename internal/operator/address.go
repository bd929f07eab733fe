package operator

import (
	"context"

	"github.com/spf13/pflag"
)

// AddressConfig configures this part.
type AddressConfig struct{}

// AddFlags adds the part's flags.
func (*AddressConfig) AddFlags(*pflag.FlagSet) {}

func (*Operator) wireAddress(context.Context) error { return nil }
