package hook

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"sigs.k8s.io/yaml"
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

	ignoreMissing  bool
	despiteFailure bool
}

func (p patch) String() string {
	return fmt.Sprintf("%s %s %s", p.operation, p.kind, strings.TrimPrefix(p.namespace+"/"+p.name, "/"))
}

type patchText struct {
	Operation           operation       `json:"operation"`
	APIVersion          string          `json:"apiVersion"`
	Kind                string          `json:"kind"`
	Namespace           string          `json:"namespace"`
	Name                string          `json:"name"`
	Subresource         string          `json:"subresource"`
	Object              json.RawMessage `json:"object"`
	JQFilter            string          `json:"jqFilter"`
	MergePatch          json.RawMessage `json:"mergePatch"`
	JSONPatch           json.RawMessage `json:"jsonPatch"`
	IgnoreMissingObject bool            `json:"ignoreMissingObject"`
	IgnoreHookError     bool            `json:"ignoreHookError"`
}

// parsePatches reads a stream of JSON or YAML documents, whole or not at all.
func parsePatches(text []byte) ([]patch, error) {
	var patches []patch
	decoder := utilyaml.NewYAMLOrJSONDecoder(bytes.NewReader(text), 4096)
	for {
		var document json.RawMessage
		err := decoder.Decode(&document)
		if errors.Is(err, io.EOF) {
			return patches, nil
		}
		if err == nil && (len(document) == 0 || string(document) == "null") {
			continue
		}
		var p patch
		if err == nil {
			p, err = parsePatch(document)
		}
		if err != nil {
			return nil, fmt.Errorf("document %d: %w", len(patches)+1, err)
		}
		patches = append(patches, p)
	}
}

func parsePatch(document []byte) (p patch, err error) {
	var t patchText
	if err := decodeStrict(document, &t); err != nil {
		return p, err
	}
	p = patch{operation: t.Operation, apiVersion: t.APIVersion, kind: t.Kind, namespace: t.Namespace, name: t.Name, ignoreMissing: t.IgnoreMissingObject}
	if subresource := strings.Trim(t.Subresource, "/"); subresource != "" {
		p.subresources, p.despiteFailure = []string{subresource}, t.IgnoreHookError && subresource == "status"
	}
	switch t.Operation {
	case opCreate, opCreateIfNotExists, opCreateOrUpdate:
		err = p.parseObject(t.Object)
	case opDelete, opDeleteInBackground, opDeleteNonCascading:
	case opJQPatch:
		if strings.TrimSpace(t.JQFilter) == "" {
			return p, errors.New("JQPatch needs jqFilter")
		}
		p.filter, err = compileFilter(t.JQFilter)
	case opMergePatch:
		p.body, err = embedded("mergePatch", t.MergePatch, "{")
	case opJSONPatch:
		p.body, err = embedded("jsonPatch", t.JSONPatch, "[")
	default:
		return p, fmt.Errorf("operation %q: use Create, CreateIfNotExists, CreateOrUpdate, Delete, DeleteInBackground, DeleteNonCascading, JQPatch, MergePatch or JSONPatch", t.Operation)
	}
	if err == nil && p.object == nil && (p.kind == "" || p.name == "") {
		err = fmt.Errorf("%s needs kind and name", t.Operation)
	}
	return p, err
}

func (p *patch) parseObject(value json.RawMessage) error {
	text, err := embedded("object", value, "{")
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

// embedded returns a field as JSON that starts with opening. The field may also be a string of YAML or JSON.
func embedded(field string, value json.RawMessage, opening string) (_ []byte, err error) {
	var text string
	if json.Unmarshal(value, &text) == nil {
		if value, err = yaml.YAMLToJSON(asYAML([]byte(text))); err != nil {
			return nil, fmt.Errorf("%s: %w", field, err)
		}
	}
	if !bytes.HasPrefix(value, []byte(opening)) {
		return nil, fmt.Errorf("%s is missing, or is not of the right form", field)
	}
	return value, nil
}
