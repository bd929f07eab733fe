package tlssecret

import (
	"encoding/json"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// FieldManager must be the manager of every write of these Secrets. What it or
// cert-manager wrote is removed when no longer wanted; all else is someone else's.
const FieldManager = "signpost-certificates"

// templateManager owns the keys of a secretTemplate that someone else had set first, to the same value.
const templateManager = FieldManager + "-template"

// The parts of a Secret that have keys.
const (
	inData        = "data"
	inLabels      = "labels"
	inAnnotations = "annotations"
)

// secretField is one key of a Secret.
type secretField struct{ part, key string }

// owners are the kinds of field manager that own a key.
type owners struct {
	signpost, certManager, other bool
	// applier is another manager that uses server-side apply, and so removes the key by leaving it out.
	applier bool
}

// fieldSet is the part of a FieldsV1 that matters here.
type fieldSet struct {
	Data map[string]struct{} `json:"f:data,omitempty"`
	// StringData is what an applier owns that sets data through it. The earlier owner of the data stays listed.
	StringData map[string]struct{} `json:"f:stringData,omitempty"`
	Metadata   struct {
		Labels      map[string]struct{} `json:"f:labels,omitempty"`
		Annotations map[string]struct{} `json:"f:annotations,omitempty"`
	} `json:"f:metadata"`
}

func fieldsOf(entry metav1.ManagedFieldsEntry) (set fieldSet) {
	if entry.FieldsV1 != nil {
		raw, _ := entry.FieldsV1.MarshalJSON()
		_ = json.Unmarshal(raw, &set) // What does not parse owns nothing.
	}
	return set
}

type ownership map[secretField]owners

func ownershipOf(secret *corev1.Secret) ownership {
	owned := ownership{}
	for _, entry := range secret.ManagedFields {
		set := fieldsOf(entry)
		for key := range set.StringData {
			field := secretField{inData, strings.TrimPrefix(key, "f:")}
			o := owned[field]
			o.other = true
			owned[field] = o
		}
		for part, keys := range map[string]map[string]struct{}{inData: set.Data, inLabels: set.Metadata.Labels, inAnnotations: set.Metadata.Annotations} {
			for key := range keys {
				field := secretField{part, strings.TrimPrefix(key, "f:")}
				o := owned[field]
				switch {
				case entry.Manager == FieldManager || entry.Manager == templateManager:
					o.signpost = true
				case strings.HasPrefix(entry.Manager, "cert-manager-certificates"):
					o.certManager = true
				default:
					o.other, o.applier = true, o.applier || entry.Operation == metav1.ManagedFieldsOperationApply
				}
				owned[field] = o
			}
		}
	}
	return owned
}

// mayRemove reports whether signpost or cert-manager wrote a key, and nobody else wants it.
func (o ownership) mayRemove(part, key string) bool {
	owners := o[secretField{part, key}]
	return (owners.signpost || owners.certManager) && !owners.other
}

// shareTemplateKeys makes signpost a second owner of the template's keys that only
// an applier owns. An update does not do that, and the key would go when the applier drops it.
func shareTemplateKeys(secret *corev1.Secret, owned ownership, labels, annotations map[string]string) error {
	isOurs := func(entry metav1.ManagedFieldsEntry) bool { return entry.Manager == templateManager }
	var set fieldSet
	if i := slices.IndexFunc(secret.ManagedFields, isOurs); i >= 0 {
		set = fieldsOf(secret.ManagedFields[i])
	}
	changed := false
	share := func(part string, template map[string]string, had map[string]struct{}) map[string]struct{} {
		shared := map[string]struct{}{}
		for key := range template {
			_, has := had["f:"+key]
			if o := owned[secretField{part, key}]; has || o.applier && !o.signpost && !o.certManager {
				shared["f:"+key], changed = struct{}{}, changed || !has
			}
		}
		changed = changed || len(shared) != len(had)
		return shared
	}
	set.Metadata.Labels = share(inLabels, labels, set.Metadata.Labels)
	set.Metadata.Annotations = share(inAnnotations, annotations, set.Metadata.Annotations)
	if !changed {
		return nil
	}
	raw, err := json.Marshal(set)
	if err != nil {
		return err
	}
	entry := metav1.ManagedFieldsEntry{
		Manager: templateManager, Operation: metav1.ManagedFieldsOperationUpdate, APIVersion: "v1", FieldsType: "FieldsV1", FieldsV1: &metav1.FieldsV1{},
	}
	secret.ManagedFields = append(slices.DeleteFunc(secret.ManagedFields, isOurs), entry)
	return entry.FieldsV1.UnmarshalJSON(raw)
}
