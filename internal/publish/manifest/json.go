package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"go.yaml.in/yaml/v3"
)

// isJSON says whether content is one or more JSON values. JSON needs its own
// reader: YAML has no streams of values, and lacks some of JSON's escapes.
func isJSON(content []byte) bool {
	for in := json.NewDecoder(bytes.NewReader(content)); ; {
		if err := in.Decode(new(json.RawMessage)); err != nil {
			return errors.Is(err, io.EOF)
		}
	}
}

// jsonReader reads JSON values as YAML nodes, with their line numbers.
type jsonReader struct {
	in      *json.Decoder
	content []byte
	// line is the line at offset.
	line, offset int
}

func newJSONReader(content []byte) *jsonReader {
	r := &jsonReader{in: json.NewDecoder(bytes.NewReader(content)), content: content, line: 1}
	r.in.UseNumber()
	return r
}

// next reads one value, and returns io.EOF after the last.
func (r *jsonReader) next(node *yaml.Node) error {
	token, err := r.in.Token()
	if err != nil {
		return err
	}
	end := int(r.in.InputOffset())
	r.line, r.offset = r.line+bytes.Count(r.content[r.offset:end], []byte("\n")), end
	*node = yaml.Node{Kind: yaml.ScalarNode, Line: r.line}
	switch token := token.(type) {
	case nil:
		node.Tag, node.Value = "!!null", "null"
	case string:
		node.Tag, node.Value = "!!str", token
	case json.Delim:
		if node.Kind = yaml.MappingNode; token == '[' {
			node.Kind = yaml.SequenceNode
		}
		for r.in.More() {
			item := &yaml.Node{}
			if err := r.next(item); err != nil {
				return err
			}
			node.Content = append(node.Content, item)
		}
		_, err = r.in.Token()
	default:
		node.Value = fmt.Sprint(token)
	}
	return err
}
