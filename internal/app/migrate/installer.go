package migrate

import (
	"cmp"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

type method string

const (
	byKubectl           method = "plain manifests"
	byHelm              method = "Helm"
	byFluxHelmRelease   method = "a Flux HelmRelease"
	byFluxKustomization method = "a Flux Kustomization"
	byArgoCD            method = "Argo CD"
)

// installer is what put a Deployment into the cluster, and may put it back.
type installer struct {
	method method
	// object is the HelmRelease, the Kustomization or the Application.
	object client.ObjectKey
	// release is the Helm release, if there is one.
	release client.ObjectKey
	// stored is nil if there is no release, or if Helm's record of it cannot be read.
	stored *storedRelease
}

func installerOf(d *appsv1.Deployment) installer {
	flux := func(group string) client.ObjectKey {
		return client.ObjectKey{Namespace: d.Labels[group+".toolkit.fluxcd.io/namespace"], Name: d.Labels[group+".toolkit.fluxcd.io/name"]}
	}
	release := client.ObjectKey{Namespace: d.Annotations["meta.helm.sh/release-namespace"], Name: d.Annotations["meta.helm.sh/release-name"]}
	application, _, _ := strings.Cut(d.Annotations["argocd.argoproj.io/tracking-id"], ":")
	application = cmp.Or(application, d.Labels["argocd.argoproj.io/instance"])
	if slices.ContainsFunc(d.ManagedFields, func(f metav1.ManagedFieldsEntry) bool { return f.Manager == "argocd-controller" }) {
		application = cmp.Or(application, d.Labels["app.kubernetes.io/instance"])
	}
	switch {
	case flux("helm").Name != "":
		return installer{method: byFluxHelmRelease, object: flux("helm"), release: cmp.Or(release, flux("helm"))}
	case flux("kustomize").Name != "":
		return installer{method: byFluxKustomization, object: flux("kustomize")}
	case application != "":
		// An Application outside Argo CD's namespace is tracked as NAMESPACE_NAME, and called NAMESPACE/NAME.
		return installer{method: byArgoCD, object: client.ObjectKey{Name: strings.Replace(application, "_", "/", 1)}}
	case release.Name != "":
		return installer{method: byHelm, release: release}
	}
	return installer{method: byKubectl}
}
