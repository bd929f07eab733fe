package source

import (
	"errors"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/signpost-dev/signpost/internal/api/mykind"
	"github.com/signpost-dev/signpost/internal/api/podset"
	"github.com/signpost-dev/signpost/internal/dns/claim"
)

type podSetObject struct{ Head }

type myKindObject struct {
	Head
	Spec struct {
		DeploymentName string `json:"deploymentName"`
	} `json:"spec"`
}

// workload is an object that runs the pods which its selector matches.
type workload struct{ selector labels.Selector }

func newWorkload(kind claim.Kind, o metav1.Object) spec {
	var given *metav1.LabelSelector
	switch o := o.(type) {
	case *appsv1.Deployment:
		given = o.Spec.Selector
	case *appsv1.DaemonSet:
		given = o.Spec.Selector
	case *appsv1.StatefulSet:
		given = o.Spec.Selector
	case *podSetObject:
		given = metav1.SetAsLabelSelector(labels.Set{podset.Label: o.Name})
	case *myKindObject:
		given = metav1.SetAsLabelSelector(labels.Set{mykind.Label: o.Spec.DeploymentName})
	}
	if given == nil {
		return undecodable{err: errors.New("a " + string(kind) + " needs spec.selector")}
	}
	selector, err := metav1.LabelSelectorAsSelector(given)
	if err != nil {
		return undecodable{err: err}
	}
	return workload{selector}
}

func (w workload) claim(b *builder) bool {
	if !b.read(b.annotations) {
		return b.optedOut
	}
	b.pods = func() claim.Target { return b.readyPodNodes(w.selector) }
	b.claimAll(b.names(), b.noAddress)
	return true
}
