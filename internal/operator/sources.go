package operator

import (
	"context"

	"github.com/spf13/pflag"
)

// SourcesConfig configures this part.
type SourcesConfig struct{}

// AddFlags adds the part's flags.
func (*SourcesConfig) AddFlags(*pflag.FlagSet) {}

func (*Operator) wireSources(context.Context) error { return nil }

// FromFiles reports whether manifests stand in for a cluster.
func (*SourcesConfig) FromFiles() bool { return false }
