package migrate

import (
	"bytes"
	"cmp"
	"compress/gzip"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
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

// storedRelease is Helm's record of the deployed revision. An uninstall goes by this, and not by the live objects.
type storedRelease struct {
	// namespace holds the record.
	namespace string
	revision  int
	objects   []metav1.PartialObjectMetadata
}

func (r *Result) findReleases(ctx context.Context) error {
	known := map[installer]*storedRelease{}
	for _, t := range r.tools {
		i := t.installer
		if i.release.Name == "" {
			continue
		}
		if _, read := known[i]; !read {
			stored, err := r.readRelease(ctx, i)
			if known[i] = stored; err != nil {
				r.note("Helm's record of the release %s cannot be read (%v), so the steps do not uninstall it.", i.release, err)
			}
		}
		t.installer.stored = known[i]
	}
	return ctx.Err()
}

func (r *Result) readRelease(ctx context.Context, i installer) (*storedRelease, error) {
	// Flux keeps the record beside the HelmRelease.
	for _, namespace := range appendNew(nil, cmp.Or(i.object.Namespace, i.release.Namespace), i.release.Namespace) {
		var records corev1.SecretList
		if err := r.cluster.List(ctx, &records, client.InNamespace(namespace), client.MatchingLabels{"owner": "helm", "name": i.release.Name, "status": "deployed"}); err != nil {
			return nil, err
		}
		if len(records.Items) > 0 {
			return decodeRelease(namespace, records.Items[0].Data["release"])
		}
	}
	return nil, errors.New("no revision is deployed")
}

// maxReleaseBytes is far above what a Secret can hold of any real release.
const maxReleaseBytes = 64 << 20

func decodeRelease(namespace string, data []byte) (*storedRelease, error) {
	unpacked, err := gzip.NewReader(base64.NewDecoder(base64.StdEncoding, bytes.NewReader(data)))
	if err != nil {
		return nil, err
	}
	var record struct {
		Version  int
		Manifest string
	}
	if err := json.NewDecoder(io.LimitReader(unpacked, maxReleaseBytes)).Decode(&record); err != nil {
		return nil, err
	}
	stored := &storedRelease{namespace: namespace, revision: record.Version}
	for documents := yaml.NewYAMLToJSONDecoder(strings.NewReader(record.Manifest)); ; {
		var object metav1.PartialObjectMetadata
		if err := documents.Decode(&object); errors.Is(err, io.EOF) {
			return stored, nil
		} else if err != nil {
			return nil, fmt.Errorf("document %d of its manifest does not parse", len(stored.objects)+1) // The cause could quote a Secret.
		}
		if object.Kind != "" {
			stored.objects = append(stored.objects, object)
		}
	}
}

// disposableKinds only run a tool. Any other kind may hold something that users need.
var disposableKinds = strings.Fields(`Deployment Service ServiceAccount ConfigMap Role RoleBinding ClusterRole ClusterRoleBinding PodDisruptionBudget
	NetworkPolicy ServiceMonitor PodMonitor ValidatingWebhookConfiguration MutatingWebhookConfiguration`)

// deletedByUninstall lists the objects that `helm uninstall` would delete: those that only run the tool, and those that must stay.
func (r *Result) deletedByUninstall(i installer) (disposable, needed []objectRef) {
	for _, o := range i.stored.objects {
		switch ref := (objectRef{o.Kind, cmp.Or(o.Namespace, i.release.Namespace), o.Name}); {
		case o.Annotations["helm.sh/resource-policy"] == "keep":
		case slices.Contains(disposableKinds, o.Kind) && !slices.Contains(r.inUse, ref):
			disposable = append(disposable, ref)
		default:
			needed = append(needed, ref)
		}
	}
	return disposable, needed
}
