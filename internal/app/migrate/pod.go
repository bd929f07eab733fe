package migrate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
)

// carrySidecars copies a webhook provider's containers into signpost's pod.
func (r *Result) carrySidecars(t *tool) {
	for _, c := range t.pod().Containers {
		if c.Name == t.container.Name {
			continue
		}
		if slices.ContainsFunc(r.providers, func(p *provider) bool { return p.Spec.Webhook != nil && p.from[0].tool != t }) {
			r.block("%s has a second webhook sidecar. Give it ports of its own, and put its URL into its DNSProvider.", t)
		}
		sidecar := corev1.Container{
			Name: fmt.Sprint("webhook-", len(r.values.ExtraContainers)+1), Image: c.Image, Env: r.carryEnv(t, &c, "extraContainers"), EnvFrom: c.EnvFrom,
			Resources: c.Resources, SecurityContext: c.SecurityContext,
		}
		if len(c.Command)+len(c.Args)+len(c.VolumeMounts) > 0 {
			r.block("The container %s of %s has arguments or volumes, which may hold credentials. Copy them into extraContainers.", c.Name, t)
		}
		for _, mount := range c.VolumeMounts {
			r.spareVolume(t, mount.Name)
		}
		r.values.ExtraContainers = append(r.values.ExtraContainers, sidecar)
	}
	r.values.HTTPPort = 7979 // external-dns's, which the sidecar leaves free. It usually takes signpost's 8080.
}

// spareVolume marks a volume's Secrets and ConfigMaps as in use, so that no removal step deletes them.
func (r *Result) spareVolume(t *tool, name string) {
	if t.deployment.Namespace != r.Namespace {
		return // signpost's pods cannot mount them.
	}
	spare := func(kind, name string) { r.inUse = appendNew(r.inUse, objectRef{kind, r.Namespace, name}) }
	for _, v := range t.pod().Volumes {
		switch {
		case v.Name != name:
		case v.Secret != nil:
			spare("Secret", v.Secret.SecretName)
		case v.ConfigMap != nil:
			spare("ConfigMap", v.ConfigMap.Name)
		case v.Projected != nil:
			for _, from := range v.Projected.Sources {
				if from.Secret != nil {
					spare("Secret", from.Secret.Name)
				} else if from.ConfigMap != nil {
					spare("ConfigMap", from.ConfigMap.Name)
				}
			}
		}
	}
}

// carryEnv copies the variables that have valueFrom. A literal value may be a credential, so it is not copied.
func (r *Result) carryEnv(t *tool, c *corev1.Container, valuesKey string) (env []corev1.EnvVar) {
	var written []string
	for _, v := range c.Env {
		if v.ValueFrom == nil {
			written = append(written, v.Name)
			continue
		}
		env = append(env, v)
	}
	if len(written) > 0 {
		r.block("The container %s of %s sets %s. These may be credentials, so they are not printed: copy them into %s.", c.Name, t, strings.Join(written, ", "), valuesKey)
	}
	namespace := t.deployment.Namespace
	if sources := variableSources(namespace, c); namespace == r.Namespace {
		r.inUse = appendNew(r.inUse, sources...)
	} else if len(sources) > 0 {
		r.block("The container %s of %s takes variables from Secrets or ConfigMaps of its namespace. Copy those to %s, or run again with --namespace %s.", c.Name, t, r.Namespace, namespace)
	}
	return env
}

// variableSources lists the Secrets and ConfigMaps from which a container takes variables.
func variableSources(namespace string, c *corev1.Container) (sources []objectRef) {
	for _, from := range c.EnvFrom {
		if from.SecretRef != nil {
			sources = append(sources, objectRef{"Secret", namespace, from.SecretRef.Name})
		} else if from.ConfigMapRef != nil {
			sources = append(sources, objectRef{"ConfigMap", namespace, from.ConfigMapRef.Name})
		}
	}
	for _, v := range c.Env {
		switch from := v.ValueFrom; {
		case from == nil:
		case from.SecretKeyRef != nil:
			sources = append(sources, objectRef{"Secret", namespace, from.SecretKeyRef.Name})
		case from.ConfigMapKeyRef != nil:
			sources = append(sources, objectRef{"ConfigMap", namespace, from.ConfigMapKeyRef.Name})
		}
	}
	return sources
}

// identityAnnotations tie a ServiceAccount to an identity at a cloud.
var identityAnnotations = []string{"eks.amazonaws.com/role-arn", "iam.gke.io/gcp-service-account", "azure.workload.identity/client-id"}

func (r *Result) carryPodIdentity(ctx context.Context, t *tool) error {
	var account corev1.ServiceAccount
	if err := t.get(ctx, r.cluster, "ServiceAccount", cmp.Or(t.pod().ServiceAccountName, "default"), new(true), &account); err != nil {
		return err
	}
	annotations := &r.values.ServiceAccount.Annotations
	for _, key := range identityAnnotations {
		switch have, want := (*annotations)[key], account.Annotations[key]; {
		case want == "" || have == want:
		case have != "":
			r.block("%s uses the identity %s, and signpost can have only one, which is %s. Give that one the rights of both.", t, want, have)
		case *annotations == nil:
			*annotations = map[string]string{key: want}
		default:
			(*annotations)[key] = want
		}
	}
	if account.Annotations["azure.workload.identity/client-id"] != "" {
		r.values.PodLabels = map[string]string{"azure.workload.identity/use": "true"}
	}
	r.block("The cloud knows %s by its pod's identity. Let the ServiceAccount %s/signpost use the same role.", t, r.Namespace)
	return nil
}
