package hook

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"iter"

	"go.yaml.in/yaml/v3"
	strictjson "sigs.k8s.io/json"
)

const (
	// maxAliasBytes limits what YAML aliases may add to one config or one patch file.
	maxAliasBytes = 4 << 20
	// bytesPerValue is counted for each value besides its text, so that empty values count too.
	bytesPerValue = 16
)

// documentReader turns the YAML or JSON that a hook wrote into JSON. It reads YAML 1.2, in which
// yes, no, on and off are text. Use one reader for a whole file, including the YAML that is
// embedded in its strings, so that maxAliasBytes applies to the total.
type documentReader struct {
	aliasBytes int
	// expanding holds the anchors whose aliases are being expanded now.
	expanding map[*yaml.Node]bool
}

// documents yields each document that is not empty. It stops after an error.
func (r *documentReader) documents(text []byte) iter.Seq2[json.RawMessage, error] {
	return func(yield func(json.RawMessage, error) bool) {
		// JSON documents need no separator, and may have tabs and escapes that the YAML parser refuses.
		for {
			document, rest, ok := cutJSON(text)
			if !ok {
				break
			}
			document, err := normalizeJSON(document)
			if !yield(document, err) || err != nil {
				return
			}
			text = rest
		}
		if len(bytes.TrimSpace(text)) == 0 {
			return
		}
		for decoder := yaml.NewDecoder(bytes.NewReader(text)); ; {
			document, err := r.nextYAML(decoder)
			if errors.Is(err, io.EOF) {
				return
			}
			if string(document) != "null" && (!yield(document, err) || err != nil) {
				return
			}
		}
	}
}

// firstDocument returns nil if the text has no document.
func (r *documentReader) firstDocument(text []byte) (json.RawMessage, error) {
	for document, err := range r.documents(text) {
		return document, err
	}
	return nil, nil
}

// cutJSON splits off the JSON object or array at the start of text, if there is one.
func cutJSON(text []byte) (document json.RawMessage, rest []byte, ok bool) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	if decoder.Decode(&document) != nil || document[0] != '{' && document[0] != '[' {
		return nil, nil, false
	}
	return document, text[decoder.InputOffset():], true
}

// normalizeJSON sorts keys and refuses repeated ones, as happens to YAML.
func normalizeJSON(document json.RawMessage) (json.RawMessage, error) {
	var value any
	repeated, err := strictjson.UnmarshalStrict(document, &value, strictjson.DisallowDuplicateFields)
	if err := cmp.Or(err, errors.Join(repeated...)); err != nil {
		return nil, err
	}
	return json.Marshal(value)
}

func (r *documentReader) nextYAML(decoder *yaml.Decoder) (json.RawMessage, error) {
	// Decoding into a Node leaves aliases unexpanded. The library's own limit counts values, not their size.
	var document yaml.Node
	if err := decoder.Decode(&document); err != nil {
		return nil, err
	}
	value, err := r.value(document.Content[0])
	if err != nil {
		return nil, err
	}
	return json.Marshal(value)
}

func (r *documentReader) countAliasBytes(node *yaml.Node, n int) error {
	if r.aliasBytes += n; r.aliasBytes > maxAliasBytes {
		return fmt.Errorf("line %d: YAML aliases expand to more than %d MiB", node.Line, maxAliasBytes>>20)
	}
	return nil
}

func (r *documentReader) value(node *yaml.Node) (value any, err error) {
	if len(r.expanding) > 0 {
		if err := r.countAliasBytes(node, bytesPerValue+len(node.Value)); err != nil {
			return nil, err
		}
	}
	switch {
	case node.Kind == yaml.AliasNode:
		return r.alias(node)
	case node.Kind == yaml.MappingNode:
		return r.mapping(node)
	case node.Kind == yaml.SequenceNode:
		list := make([]any, len(node.Content))
		for i, element := range node.Content {
			if list[i], err = r.value(element); err != nil {
				return nil, err
			}
		}
		return list, nil
	case node.ShortTag() == "!!str" || node.ShortTag() == "!!timestamp":
		return node.Value, nil
	case node.Decode(&value) != nil:
		// The library's error would quote the value, which may belong to a Secret.
		return nil, fmt.Errorf("line %d: the value does not fit its tag %s", node.Line, node.ShortTag())
	}
	return value, nil
}

func (r *documentReader) alias(node *yaml.Node) (any, error) {
	if r.expanding[node.Alias] {
		return nil, fmt.Errorf("line %d: the YAML anchor %q contains itself", node.Line, node.Value)
	}
	if r.expanding == nil {
		r.expanding = map[*yaml.Node]bool{}
	}
	r.expanding[node.Alias] = true
	defer delete(r.expanding, node.Alias)
	return r.value(node.Alias)
}

func (r *documentReader) mapping(node *yaml.Node) (map[string]any, error) {
	fields := make(map[string]any, len(node.Content)/2)
	var merged []any
	for i := 0; i < len(node.Content); i += 2 {
		key := cmp.Or(node.Content[i].Alias, node.Content[i])
		if key.Kind != yaml.ScalarNode {
			return nil, fmt.Errorf("line %d: a key must be text", key.Line)
		}
		if _, repeated := fields[key.Value]; repeated {
			return nil, fmt.Errorf("line %d: key %q is already set", key.Line, key.Value)
		}
		if _, err := r.value(node.Content[i]); err != nil { // counts the key
			return nil, err
		}
		value, err := r.value(node.Content[i+1])
		if err != nil {
			return nil, err
		}
		if key.ShortTag() != "!!merge" {
			fields[key.Value] = value
		} else if list, ok := value.([]any); ok {
			merged = append(merged, list...)
		} else {
			merged = append(merged, value)
		}
	}
	return fields, r.merge(node, fields, merged)
}

// merge adds the mappings under a << key to fields. A key that is already there keeps its value.
func (r *documentReader) merge(node *yaml.Node, fields map[string]any, mappings []any) error {
	for _, value := range mappings {
		mapping, ok := value.(map[string]any)
		if !ok {
			return fmt.Errorf("line %d: << takes a mapping, or a list of mappings", node.Line)
		}
		if err := r.countAliasBytes(node, bytesPerValue*len(mapping)); err != nil {
			return err
		}
		for key, value := range mapping {
			if _, set := fields[key]; !set {
				fields[key] = value
			}
		}
	}
	return nil
}
