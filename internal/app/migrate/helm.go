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

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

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
