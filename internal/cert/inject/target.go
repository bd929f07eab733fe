package inject

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/signpost-dev/signpost/internal/kube/listwatch"
)

// target is a kind that holds CA bundles.
type target struct {
	group, kind, resource string
	// holders are the parts of an object that have a caBundle field.
	holders func(object map[string]any) []map[string]any
}

var targets = []target{
	{"admissionregistration.k8s.io", "ValidatingWebhookConfiguration", "validatingwebhookconfigurations", webhooks},
	{"admissionregistration.k8s.io", "MutatingWebhookConfiguration", "mutatingwebhookconfigurations", webhooks},
	{"apiextensions.k8s.io", "CustomResourceDefinition", "customresourcedefinitions", at("spec", "conversion", "webhook", "clientConfig")},
	{"apiregistration.k8s.io", "APIService", "apiservices", at("spec")},
}

func (t target) gvk() schema.GroupVersionKind {
	return schema.GroupVersionKind{Group: t.group, Version: "v1", Kind: t.kind}
}

func (t target) api() listwatch.API {
	return listwatch.API{Groups: []string{t.group}, Resource: t.resource, BuiltIn: true, Cluster: true, Large: true}
}

func at(path ...string) func(map[string]any) []map[string]any {
	return func(object map[string]any) []map[string]any {
		field, _, _ := unstructured.NestedFieldNoCopy(object, path...)
		if holder, ok := field.(map[string]any); ok {
			return []map[string]any{holder}
		}
		return nil
	}
}

func webhooks(object map[string]any) (holders []map[string]any) {
	list, _ := object["webhooks"].([]any)
	for _, entry := range list {
		webhook, _ := entry.(map[string]any)
		holders = append(holders, at("clientConfig")(webhook)...)
	}
	return holders
}
