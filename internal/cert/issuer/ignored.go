package issuer

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/json"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/cert/work"
	"github.com/signpost-dev/signpost/internal/kube"
)

// ReasonIgnoredField means that a spec has a field which signpost does not know, or which has no effect in it.
const ReasonIgnoredField = "IgnoredField"

// GetNotingIgnored reads an issuer or a Certificate. The warning, if any, names the fields of its spec that into has no place for.
func GetNotingIgnored(ctx context.Context, from client.Reader, kind string, key work.Key, into client.Object) ([]kube.Warning, error) {
	var whole unstructured.Unstructured
	whole.SetGroupVersionKind(certmanager.GroupVersion.WithKind(kind))
	if err := from.Get(ctx, key, &whole); err != nil {
		return nil, err
	}
	data, err := whole.MarshalJSON()
	if err != nil {
		return nil, err
	}
	unknown, err := json.UnmarshalStrict(data, into, json.DisallowUnknownFields)
	var paths []string
	for _, problem := range unknown {
		if field, ok := problem.(json.FieldError); ok && strings.HasPrefix(field.FieldPath(), "spec.") { //nolint:errorlint // The library does not wrap them.
			paths = append(paths, field.FieldPath())
		}
	}
	if slices.Sort(paths); len(paths) == 0 {
		return nil, err
	}
	return []kube.Warning{{Reason: ReasonIgnoredField, Message: fmt.Sprintf("these fields have no effect in signpost: %.600s", strings.Join(paths, ", "))}}, err
}
