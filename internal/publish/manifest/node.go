package manifest

import (
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
)

// member is the value of a mapping's key, or nil.
func member(node *yaml.Node, key string) *yaml.Node {
	for i := 0; node.Kind == yaml.MappingNode && i+1 < len(node.Content); i += 2 {
		if node.Content[i].Value == key {
			return node.Content[i+1]
		}
	}
	return nil
}

func valueOf(node *yaml.Node) string {
	if node == nil {
		return ""
	}
	return node.Value
}

// invisible has the no-break space, which comes with text pasted from a web page,
// and the byte order mark, which stays in files that were joined.
const (
	invisible       = "\u00a0\ufeff"
	invisibleAdvice = "there is a no-break space or a byte order mark, which YAML takes for part of a key; type the line again"
)

// invisibleInKey returns the line of the first key with such a character, or 0.
// The key would be passed over as an unknown field, and its names with it.
func invisibleInKey(node *yaml.Node) int {
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && i%2 == 0 && strings.ContainsAny(child.Value, invisible) {
			return child.Line
		}
		if line := invisibleInKey(child); line > 0 {
			return line
		}
	}
	return 0
}

// textFields hold only text, or lists or maps of it.
var textFields = []string{"name", "namespace", "value", "setIdentifier", "annotations", "labels", "matchLabels", "selector", "targets", "stringData"}

// coerceScalars gives scalars the type that their field has, since no API server has
// told the author to write ttl: "60" with quotes and recordTTL: 60 without.
func coerceScalars(node *yaml.Node, field string) {
	isText := slices.Contains(textFields, field)
	switch node.Kind {
	case yaml.ScalarNode:
		if _, err := strconv.Atoi(node.Value); err == nil && (field == "recordTTL" || field == "port") {
			node.Tag, node.Style = "!!int", 0
		} else if isText && node.Tag != "!!null" {
			node.Tag = "!!str"
		}
	case yaml.SequenceNode:
		for _, item := range node.Content {
			coerceScalars(item, field)
		}
	case yaml.MappingNode:
		for i := 0; i+1 < len(node.Content); i += 2 {
			key, value := node.Content[i], node.Content[i+1]
			if key.Tag == "!!merge" {
				coerceScalars(value, field)
				continue
			}
			if key.Kind == yaml.ScalarNode {
				key.Tag = "!!str"
			}
			if field == "annotations" && value.Kind == yaml.SequenceNode {
				joinWithCommas(value)
			}
			if isText && value.Kind == yaml.ScalarNode {
				coerceScalars(value, field)
			} else {
				coerceScalars(value, key.Value)
			}
		}
	}
}

// joinWithCommas turns a list of scalars into one, with commas.
func joinWithCommas(list *yaml.Node) {
	items := make([]string, len(list.Content))
	for i, item := range list.Content {
		if item.Kind != yaml.ScalarNode {
			return
		}
		items[i] = item.Value
	}
	list.Content = nil
	list.SetString(strings.Join(items, ","))
}
