package manifest

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/signpost-dev/signpost/internal/api/dnsendpoint"
	"github.com/signpost-dev/signpost/internal/api/dnsprovider"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/publish/source"
)

// document is one object of a kind that we read.
type document struct {
	ref  claim.Ref
	line int
	// Either object is a source, or config is a DNSProvider or a Secret.
	object metav1.Object
	config *unstructured.Unstructured
}

// errNoManifest is for YAML that is about something else, such as a chart's values.
var errNoManifest = errors.New("it holds no Kubernetes objects: each needs apiVersion, kind and metadata.name")

// parse reads YAML or JSON documents. Objects that name no namespace go into the one given.
func parse(content []byte, namespace string) ([]*document, error) {
	content, err := asText(content)
	if err != nil {
		return nil, err
	}
	if len(bytes.Trim(content, "- \t\n")) == 0 {
		return nil, errors.New("it is empty, as a file is while it is being written; to withdraw its names, leave a comment in it")
	}
	p := &parser{namespace: namespace}
	for _, part := range splitJSON(content) {
		for in := yaml.NewDecoder(bytes.NewReader(part)); ; {
			var node yaml.Node
			if err := in.Decode(&node); errors.Is(err, io.EOF) {
				break
			} else if err != nil {
				return nil, explain(err, part)
			}
			if err := p.top(&node); err != nil {
				return nil, err
			}
		}
	}
	switch {
	case p.foreign > 0 && p.objects == 0:
		return nil, errNoManifest
	case p.foreign > 0:
		return nil, fmt.Errorf("line %d: the document is not a Kubernetes object: it needs apiVersion and kind", p.foreign)
	}
	return p.documents, nil
}

// asText undoes what editors and shells do: byte order marks, UTF-16, and other line ends.
func asText(content []byte) ([]byte, error) {
	content, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), content)
	if err != nil {
		return nil, err
	}
	content = bytes.ReplaceAll(content, []byte("\r\n"), []byte("\n"))
	content = bytes.ReplaceAll(content, []byte("\r"), []byte("\n"))
	line := 0
	for text := range bytes.Lines(content) {
		if line++; !utf8.Valid(text) || bytes.IndexByte(text, 0) >= 0 {
			return nil, fmt.Errorf("line %d is not UTF-8 text; save the file as UTF-8", line)
		}
	}
	// Files that were joined keep their marks, and text pasted from a web page has no-break spaces.
	content = bytes.ReplaceAll(content, []byte("\ufeff"), nil)
	return bytes.ReplaceAll(content, []byte("\u00a0"), []byte(" ")), nil
}

// splitJSON splits a stream of JSON values, which is no YAML. Anything else stays whole.
func splitJSON(content []byte) (parts [][]byte) {
	for in := json.NewDecoder(bytes.NewReader(content)); ; {
		var part json.RawMessage
		if err := in.Decode(&part); errors.Is(err, io.EOF) {
			return parts
		} else if err != nil {
			return [][]byte{content}
		}
		// Tabs stand only between values here.
		parts = append(parts, jsonString.ReplaceAllFunc(bytes.ReplaceAll(part, []byte("\t"), []byte(" ")), requote))
	}
}

var jsonString = regexp.MustCompile(`"(?:[^"\\]|\\.)*"`)

// requote spells a JSON string without the escapes that YAML lacks: \/ and surrogate pairs.
func requote(quoted []byte) []byte {
	var s string
	if !bytes.Contains(quoted, []byte(`\`)) || json.Unmarshal(quoted, &s) != nil {
		return quoted
	}
	return strconv.AppendQuote(nil, s)
}

// quotedValue is where the YAML library repeats a value, which may be a Secret's.
var quotedValue = regexp.MustCompile("`.*`|'.{2,}'")

func explain(err error, content []byte) error {
	message := strings.Join(strings.Fields(strings.TrimPrefix(err.Error(), "yaml: ")), " ")
	message = quotedValue.ReplaceAllString(message, "…")
	switch {
	case bytes.Contains(content, []byte("```")):
		message += " (remove the ``` lines that were pasted with it)"
	case bytes.HasPrefix(bytes.TrimSpace(content), []byte("//")):
		message += " (comments start with #, not //)"
	case bytes.Contains(content, []byte("\n\t")):
		message += " (YAML is indented with spaces, not tabs)"
	case bytes.Contains(content, []byte("{{")):
		message += " (render a template first, with helm template for example)"
	case strings.Contains(message, "alphabetic or numeric") || strings.Contains(message, "unknown anchor"):
		message += ` (put a wildcard in quotes: "*.example.com")`
	}
	return errors.New(message)
}

type parser struct {
	namespace string
	documents []*document
	objects   int
	// foreign is the line of a document that is no object.
	foreign int
}

// top reads a document, which is an object, a list of them, or empty.
func (p *parser) top(node *yaml.Node) error {
	items := member(node, "items")
	switch {
	case node.Kind == yaml.DocumentNode || node.Kind == yaml.SequenceNode:
		items = node
	case node.Tag == "!!null":
		return nil
	case items == nil || !strings.HasSuffix(text(member(node, "kind")), "List"):
		if err := p.object(node); err != nil {
			return fmt.Errorf("line %d: %w", node.Line, err)
		}
		return nil
	}
	for _, item := range items.Content {
		if err := p.top(item); err != nil {
			return err
		}
	}
	return nil
}

func (p *parser) object(node *yaml.Node) error {
	if !slices.ContainsFunc([]string{"apiVersion", "kind", "metadata", "spec"}, func(key string) bool { return member(node, key) != nil }) {
		p.foreign = node.Line
		return nil
	}
	p.objects++
	asTyped(node, "")
	var fields map[string]any
	if err := node.Decode(&fields); err != nil {
		return explain(err, nil)
	}
	object := &unstructured.Unstructured{Object: fields}
	gvk := object.GroupVersionKind()
	if gvk.Version == "" || gvk.Kind == "" {
		return errors.New("the object needs both apiVersion and kind")
	}
	api, isSource := find(gvk)
	isConfig := gvk.GroupKind() == dnsprovider.Kind.GroupKind() || gvk.GroupKind() == schema.GroupKind{Kind: "Secret"}
	switch {
	case !isSource && !isConfig:
		return checkUnknown(object)
	case object.GetName() == "":
		return fmt.Errorf("the %s has no metadata.name", gvk.Kind)
	case api.Cluster || gvk.Kind == dnsprovider.Kind.Kind:
		object.SetNamespace("")
	default:
		object.SetNamespace(cmp.Or(object.GetNamespace(), p.namespace))
	}
	d := &document{ref: source.RefTo(cmp.Or(api.Kind, claim.Kind(gvk.Kind)), object), line: node.Line}
	var err error
	if isSource {
		d.object = api.New()
		err = convert(fields, d.object)
	} else {
		d.config = &unstructured.Unstructured{}
		err = recode(fields, d.config, false)
	}
	if err != nil {
		return fmt.Errorf("%s: %s", d.ref, strings.TrimPrefix(err.Error(), "json: "))
	}
	p.documents = append(p.documents, d)
	return nil
}

var apis = source.APIs()

func find(gvk schema.GroupVersionKind) (source.API, bool) {
	for _, api := range apis {
		if strings.EqualFold(api.Name, gvk.Kind) && slices.Contains(api.Groups, gvk.Group) {
			return api, true
		}
	}
	return source.API{}, false
}

var kindSyntax = regexp.MustCompile(`^[A-Za-z][A-Za-z0-9-]*$`)

// checkUnknown passes over other kinds, but not over one of ours that is misspelt, cut short or in the wrong group.
func checkUnknown(object *unstructured.Unstructured) error {
	gvk := object.GroupVersionKind()
	if !kindSyntax.MatchString(gvk.Kind) {
		return fmt.Errorf("%q is not a kind, which has only ASCII letters and digits", gvk.Kind)
	}
	for _, api := range apis {
		switch {
		case slices.Contains(api.Groups, gvk.Group) && strings.HasPrefix(api.Name, gvk.Kind) && object.Object["metadata"] == nil:
			return fmt.Errorf("the %s has no metadata.name", gvk.Kind)
		case api.Resembles(gvk.Group, gvk.Kind),
			api.Name == gvk.Kind && (!strings.Contains(gvk.Group, ".") || gvk.Group == dnsprovider.GroupVersion.Group):
			return fmt.Errorf("there is no %s in %s; did you mean %s in the API group %q?", gvk.Kind, object.GetAPIVersion(), api.Name, api.Groups[0])
		}
	}
	return nil
}

// ingressHosts is an Ingress's spec at any version, down to its hosts.
type ingressHosts struct {
	IngressClassName, DefaultBackend, Backend any

	Rules []struct{ Host, HTTP any }
	TLS   []struct{ Hosts, SecretName any }
}

// convert is strict where a misspelt or misplaced field would silently withdraw names.
func convert(fields map[string]any, into metav1.Object) error {
	if err := recode(fields["metadata"], &metav1.ObjectMeta{}, true); err != nil {
		return fmt.Errorf("metadata: %s", strings.TrimPrefix(err.Error(), "json: "))
	}
	if fields["annotations"] != nil {
		return errors.New("annotations belong under metadata; indent them")
	}
	if _, ok := into.(*networkingv1.Ingress); ok {
		if err := recode(fields["spec"], &ingressHosts{}, true); err != nil {
			return fmt.Errorf("spec: %s", strings.TrimPrefix(err.Error(), "json: "))
		}
	}
	_, strict := into.(*dnsendpoint.DNSEndpoint)
	return recode(fields, into, strict)
}

func recode(from, into any, strict bool) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	in := json.NewDecoder(bytes.NewReader(data))
	if strict {
		in.DisallowUnknownFields()
	}
	err = in.Decode(into)
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return fmt.Errorf("%s cannot be a %s; it is of type %s", wrong.Field, wrong.Value, wrong.Type)
	}
	return err
}
