package source

import (
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/kube/listwatch"
)

var largeKinds = []claim.Kind{claim.Pod, claim.Node, claim.Deployment, claim.DaemonSet, claim.StatefulSet}

// ListWatch describes the kind for an informer.
func (a API) ListWatch() listwatch.API {
	return listwatch.API{
		Groups: a.Groups, Resource: a.Resource, BuiltIn: a.BuiltIn, Cluster: a.Cluster,
		Large: slices.Contains(largeKinds, a.Kind), New: a.New,
	}
}
