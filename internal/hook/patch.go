package hook

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

type operation string

const (
	opCreate             operation = "Create"
	opCreateIfNotExists  operation = "CreateIfNotExists"
	opCreateOrUpdate     operation = "CreateOrUpdate"
	opDelete             operation = "Delete"
	opDeleteInBackground operation = "DeleteInBackground"
	opDeleteNonCascading operation = "DeleteNonCascading"
	opJQPatch            operation = "JQPatch"
	opMergePatch         operation = "MergePatch"
	opJSONPatch          operation = "JSONPatch"
)

// patch is one document of KUBERNETES_PATCH_PATH.
type patch struct {
	operation                         operation
	apiVersion, kind, namespace, name string
	subresources                      []string
	// Each operation has at most one of object, body and filter.
	object *unstructured.Unstructured
	body   []byte
	filter *filter

	ignoreMissing    bool
	applyIfHookFails bool
	// unknownKey describes the first key of the document that was ignored, if any.
	unknownKey error
}

func (p patch) String() string {
	return fmt.Sprintf("%s %s %s", p.operation, p.kind, strings.TrimPrefix(p.namespace+"/"+p.name, "/"))
}

type patchSpec struct {
	Operation           operation       `json:"operation"`
	APIVersion          string          `json:"apiVersion"`
	Kind                string          `json:"kind"`
	Namespace           lenientString   `json:"namespace"`
	Name                lenientString   `json:"name"`
	Subresource         string          `json:"subresource"`
	Object              json.RawMessage `json:"object"`
	JQFilter            string          `json:"jqFilter"`
	MergePatch          json.RawMessage `json:"mergePatch"`
	JSONPatch           json.RawMessage `json:"jsonPatch"`
	IgnoreMissingObject lenientBool     `json:"ignoreMissingObject"`
	IgnoreHookError     lenientBool     `json:"ignoreHookError"`
}

// parsePatches reads a stream of JSON or YAML documents, and returns none of them if one is invalid.
func parsePatches(text []byte) ([]patch, error) {
	var patches []patch
	reader := &documentReader{}
	for document, err := range reader.documents(text) {
		var p patch
		if err == nil {
			p, err = parsePatch(reader, document)
		}
		if err != nil {
			return nil, fmt.Errorf("document %d: %w", len(patches)+1, err)
		}
		patches = append(patches, p)
	}
	return patches, nil
}

func parsePatch(reader *documentReader, document []byte) (p patch, err error) {
	var t patchSpec
	if err := json.Unmarshal(document, &t); err != nil {
		return p, explainJSONError(err)
	}
	p = patch{
		operation: t.Operation, apiVersion: t.APIVersion, kind: t.Kind, namespace: string(t.Namespace), name: string(t.Name),
		ignoreMissing: bool(t.IgnoreMissingObject), unknownKey: decodeStrict(document, &patchSpec{}),
	}
	if subresource := strings.Trim(t.Subresource, "/"); subresource != "" {
		p.subresources, p.applyIfHookFails = []string{subresource}, bool(t.IgnoreHookError) && subresource == "status"
	}
	switch t.Operation {
	case opCreate, opCreateIfNotExists, opCreateOrUpdate:
		err = p.parseObject(reader, t.Object)
	case opDelete, opDeleteInBackground, opDeleteNonCascading:
	case opJQPatch:
		if strings.TrimSpace(t.JQFilter) == "" {
			return p, errors.New("JQPatch needs jqFilter")
		}
		p.filter, err = compileFilter(t.JQFilter)
	case opMergePatch:
		p.body, err = fieldAsJSON(reader, "mergePatch", t.MergePatch, "{")
	case opJSONPatch:
		p.body, err = fieldAsJSON(reader, "jsonPatch", t.JSONPatch, "[")
	default:
		return p, fmt.Errorf("operation %q: use Create, CreateIfNotExists, CreateOrUpdate, Delete, DeleteInBackground, DeleteNonCascading, JQPatch, MergePatch or JSONPatch", t.Operation)
	}
	if err == nil && p.object == nil && (p.kind == "" || p.name == "") {
		err = fmt.Errorf("%s needs kind and name", t.Operation)
	}
	return p, err
}

func (p *patch) parseObject(reader *documentReader, value json.RawMessage) error {
	text, err := fieldAsJSON(reader, "object", value, "{")
	if err != nil {
		return err
	}
	o := &unstructured.Unstructured{}
	// The library's error would quote the object, which may be a Secret.
	if o.UnmarshalJSON(text) != nil || o.GetAPIVersion() == "" || cmp.Or(o.GetName(), o.GetGenerateName()) == "" {
		return errors.New("object needs apiVersion, kind and metadata.name")
	}
	p.object, p.apiVersion, p.kind, p.name = o, o.GetAPIVersion(), o.GetKind(), o.GetName()
	p.namespace = cmp.Or(o.GetNamespace(), p.namespace)
	return nil
}

// fieldAsJSON returns a field as JSON that starts with opening. The field may also be a string of YAML or JSON.
func fieldAsJSON(reader *documentReader, field string, value json.RawMessage, opening string) (_ []byte, err error) {
	var text string
	if json.Unmarshal(value, &text) == nil {
		if value, err = reader.firstDocument([]byte(text)); err != nil {
			return nil, fmt.Errorf("%s: %w", field, err)
		}
	}
	if !bytes.HasPrefix(value, []byte(opening)) {
		return nil, fmt.Errorf("%s is missing, or is not of the right form", field)
	}
	return value, nil
}
