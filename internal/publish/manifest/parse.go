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
	"strings"

	"go.yaml.in/yaml/v3"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/signpost-dev/signpost/internal/api/dnsendpoint"
	"github.com/signpost-dev/signpost/internal/api/dnsprovider"
	"github.com/signpost-dev/signpost/internal/base/text"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/publish/source"
)

// The kinds that configure providers.
const (
	secretKind   claim.Kind = "Secret"
	providerKind claim.Kind = "DNSProvider"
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
	content, err := text.Decode(content)
	if err != nil {
		return nil, err
	}
	if len(bytes.Trim(content, "- \t\r\n")) == 0 {
		return nil, errors.New("it is empty, as a file is while it is being written; to withdraw its names, leave a comment in it")
	}
	in := yaml.NewDecoder(bytes.NewReader(content))
	next := func(node *yaml.Node) error { return in.Decode(node) }
	if isJSON(content) {
		next = newJSONReader(content).next
	}
	p := &parser{namespace: namespace}
	var aliases expansion
	for {
		var node yaml.Node
		if err := next(&node); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, explainYAMLError(err, content)
		}
		if _, err := aliases.measure(&node); err != nil {
			return nil, err
		}
		if err := p.document(&node); err != nil {
			return nil, err
		}
	}
	switch {
	case p.otherLine > 0 && p.objects == 0:
		return nil, errNoManifest
	case p.otherLine > 0:
		return nil, fmt.Errorf("line %d: the document is not a Kubernetes object: it needs apiVersion and kind", p.otherLine)
	}
	return p.documents, nil
}

// quotedValue is where the YAML library repeats a value, which may be a Secret's.
var quotedValue = regexp.MustCompile("`.*`|anchor '.*'")

// explainYAMLError adds the likely cause to an error of the YAML library.
func explainYAMLError(err error, content []byte) error {
	message := strings.Join(strings.Fields(strings.TrimPrefix(err.Error(), "yaml: ")), " ")
	isAlias := strings.Contains(message, "alphabetic or numeric") || strings.Contains(message, "unknown anchor")
	message = quotedValue.ReplaceAllString(message, "…")
	switch {
	case bytes.IndexByte(content, 0) >= 0:
		message += " (save the file as UTF-8)"
	case bytes.Contains(content, []byte("```")):
		message += " (remove the ``` lines that were pasted with it)"
	case bytes.HasPrefix(bytes.TrimSpace(content), []byte("//")):
		message += " (comments start with #, not //)"
	case bytes.Contains(content, []byte("\n\t")):
		message += " (YAML is indented with spaces, not tabs)"
	case bytes.Contains(content, []byte("{{")):
		message += " (render a template first, with helm template for example)"
	case isAlias:
		message += ` (put a wildcard in quotes: "*.example.com")`
	case bytes.ContainsAny(content, invisible):
		message += " (" + invisibleAdvice + ")"
	}
	return errors.New(message)
}

type parser struct {
	namespace string
	documents []*document
	objects   int
	// otherLine is the line of a document that is not an object.
	otherLine int
}

// document reads an object, a list of them, or nothing.
func (p *parser) document(node *yaml.Node) error {
	items := member(node, "items")
	if items != nil && items.Kind == yaml.AliasNode {
		items = items.Alias
	}
	switch {
	case node.Kind == yaml.AliasNode:
		return p.document(node.Alias)
	case node.Kind == yaml.DocumentNode || node.Kind == yaml.SequenceNode:
		items = node
	case node.Tag == "!!null":
		return nil
	case items == nil || !strings.HasSuffix(valueOf(member(node, "kind")), "List"):
		if line := invisibleInKey(node); line > 0 {
			return fmt.Errorf("line %d: %s", line, invisibleAdvice)
		}
		if !isObject(node) {
			p.otherLine = node.Line
		} else if err := p.object(node); err != nil {
			return fmt.Errorf("line %d: %w", node.Line, err)
		}
		return nil
	}
	for _, item := range items.Content {
		if err := p.document(item); err != nil {
			return err
		}
	}
	return nil
}

// isObject says whether a document is meant to be a Kubernetes object, even a
// misspelt or cut-off one. A Chart.yaml has an apiVersion, and values often have a kind.
func isObject(node *yaml.Node) bool {
	known := 0
	for _, key := range []string{"apiVersion", "kind", "metadata", "spec"} {
		if member(node, key) != nil {
			known++
		}
	}
	return known > 1 || known == 1 && len(node.Content) == 2
}

func (p *parser) object(node *yaml.Node) error {
	p.objects++
	coerceScalars(node, "")
	// A typo in a Secret can put its value into any error message, so the libraries' messages about one are not shown.
	isSecret := member(node, "data") != nil || member(node, "stringData") != nil || valueOf(member(node, "kind")) == string(secretKind)
	var fields map[string]any
	if err := node.Decode(&fields); err != nil && isSecret {
		return errBadSecret
	} else if err != nil {
		return explainYAMLError(err, nil)
	}
	object := &unstructured.Unstructured{Object: fields}
	gvk := object.GroupVersionKind()
	if gvk.Version == "" || gvk.Kind == "" {
		return errors.New("the object needs both apiVersion and kind")
	}
	api, isSource := find(gvk)
	isConfig := gvk.GroupKind() == dnsprovider.Kind.GroupKind() || gvk.GroupKind() == schema.GroupKind{Kind: string(secretKind)}
	switch {
	case !isSource && !isConfig:
		return checkUnknown(object)
	case object.GetName() == "":
		return fmt.Errorf("the %s has no metadata.name", gvk.Kind)
	case api.Cluster || gvk.Kind == string(providerKind):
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
	if err != nil && isSecret {
		return fmt.Errorf("%s: %w", d.ref, errBadSecret)
	} else if err != nil {
		return fmt.Errorf("%s: %s", d.ref, strings.TrimPrefix(err.Error(), "json: "))
	}
	p.documents = append(p.documents, d)
	return nil
}

var errBadSecret = errors.New(`the object cannot be read: each key may stand once, its data is written "key: value", and --- separates objects`)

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
		return errors.New("that is not a kind, which has only ASCII letters and digits")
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
	if hasHugeQuantity(fields, false) {
		return errors.New("a resource quantity has an exponent of more than three digits")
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
