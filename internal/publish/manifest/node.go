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

func text(node *yaml.Node) string {
	if node == nil {
		return ""
	}
	return node.Value
}

// textFields hold only text, or lists or maps of it.
var textFields = []string{"name", "namespace", "value", "setIdentifier", "annotations", "labels", "matchLabels", "selector", "targets", "stringData"}

// asTyped gives scalars the type that their field has, since no API server has
// told the author to write ttl: "60" with quotes and recordTTL: 60 without.
func asTyped(node *yaml.Node, field string) {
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
			asTyped(item, field)
		}
	case yaml.MappingNode:
		for i := 0; i+1 < len(node.Content); i += 2 {
			key, value := node.Content[i], node.Content[i+1]
			if key.Tag == "!!merge" {
				asTyped(value, field)
				continue
			}
			if key.Kind == yaml.ScalarNode {
				key.Tag = "!!str"
			}
			if field == "annotations" && value.Kind == yaml.SequenceNode {
				join(value)
			}
			if isText && value.Kind == yaml.ScalarNode {
				asTyped(value, field)
			} else {
				asTyped(value, key.Value)
			}
		}
	}
}

// join turns a list of scalars into one, with commas.
func join(list *yaml.Node) {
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
