package operator

import (
	"context"

	"github.com/spf13/pflag"
)

// NotifyConfig configures this part.
type NotifyConfig struct{}

// AddFlags adds the part's flags.
func (*NotifyConfig) AddFlags(*pflag.FlagSet) {}

func (*Operator) wireNotify(context.Context) error { return nil }
