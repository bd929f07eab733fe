package workload

import (
	"errors"
	"maps"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"sigs.k8s.io/json"

	"github.com/signpost-dev/signpost/internal/api/podset"
	"github.com/signpost-dev/signpost/internal/base/fault"
)

// podTemplate is t, or a pod of the one fallback container, with the member label.
func podTemplate(t *podset.Template, fallback corev1.Container, label, value string) (corev1.PodTemplateSpec, error) {
	var out corev1.PodTemplateSpec
	out.Labels = map[string]string{}
	if t == nil {
		out.Spec.Containers = []corev1.Container{fallback}
	} else {
		maps.Copy(out.Labels, t.Metadata.Labels)
		out.Annotations = maps.Clone(t.Metadata.Annotations)
		if err := decodePodSpec(t.Spec, &out.Spec); err != nil {
			return out, fault.NeedsPerson(ReasonInvalidTemplate, "correct spec.template.spec: %w", err)
		}
	}
	out.Labels[label] = value
	return out, nil
}

// decodePodSpec refuses unknown fields: a misspelt securityContext must not pass in silence.
func decodePodSpec(spec podset.PodSpec, into *corev1.PodSpec) error {
	raw, err := spec.MarshalJSON()
	if err != nil {
		return err
	}
	unknown, err := json.UnmarshalStrict(raw, into)
	if err != nil || len(unknown) == 0 {
		return err
	}
	texts := make([]string, len(unknown))
	for i, u := range unknown {
		texts[i] = u.Error()
	}
	return errors.New(strings.Join(texts, ", "))
}
