package operator

import (
	"context"

	"github.com/spf13/pflag"
)

// WebConfig configures this part.
type WebConfig struct{}

// AddFlags adds the part's flags.
func (*WebConfig) AddFlags(*pflag.FlagSet) {}

func (*Operator) wireWeb(context.Context) error { return nil }
