// Package deploy holds the Helm chart, so that `signpost manifests` prints the same objects as Helm.
package deploy

import "embed"

// Files has the chart under chart/. The CRDs are in chart/files/crds, to which crds is a link.
//
//go:embed all:chart
var Files embed.FS
