// Package deploy holds the Helm chart and the CRDs, so that `signpost manifests` prints the same objects as Helm.
package deploy

import "embed"

// Files has the chart under chart/ and the CRDs under crds/.
//
//go:embed all:chart crds
var Files embed.FS
