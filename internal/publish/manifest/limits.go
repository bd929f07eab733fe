package manifest

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"go.yaml.in/yaml/v3"
)

// The limits.
const (
	MaxFileSize = 64 << 20
	// MaxFiles limits the manifests under one path, and also its folders.
	MaxFiles = 10_000
	// maxAliasBytes is how much YAML aliases may add to a file.
	maxAliasBytes = 4 << 20
	// maxKeys limits one mapping, since the search for repeated keys compares each with all.
	maxKeys = 5_000
	// nodeBytes is what a node counts for, beside its text.
	nodeBytes = 16
)

// expansion measures what aliases would add to a file, without expanding them.
type expansion struct {
	added int
	// sizes has the expanded size of each node with an anchor.
	sizes map[*yaml.Node]int
}

// measure returns the size of node with its aliases expanded. It fails past a limit.
func (e *expansion) measure(node *yaml.Node) (size int, _ error) {
	if node.Kind == yaml.AliasNode {
		size, known := e.sizes[node.Alias]
		// An anchor that is not measured yet contains this alias, and so has no end.
		if e.added += size; !known || e.added > maxAliasBytes {
			return 0, fmt.Errorf("line %d: aliases expand the file by more than %d MiB, which is the limit; write the values out", node.Line, maxAliasBytes>>20)
		}
		return size, nil
	}
	if node.Kind == yaml.MappingNode && len(node.Content) > 2*maxKeys {
		return 0, fmt.Errorf("line %d: a mapping has more than %d keys, which is the limit", node.Line, maxKeys)
	}
	size = nodeBytes + len(node.Value)
	for _, child := range node.Content {
		n, err := e.measure(child)
		if err != nil {
			return 0, err
		}
		size += n
	}
	if node.Anchor != "" {
		if e.sizes == nil {
			e.sizes = map[*yaml.Node]int{}
		}
		e.sizes[node] = size
	}
	return size, nil
}

var (
	// quantityFields hold a resource quantity, or a map of them.
	quantityFields = []string{"limits", "requests", "overhead", "capacity", "allocatable", "allocatedResources", "sizeLimit", "divisor"}
	hugeExponent   = regexp.MustCompile(`[eE][+-]?[0-9]{4,}`)
)

// hasHugeQuantity finds a quantity such as 1e-999999999, of which Kubernetes' parser would compute every digit.
func hasHugeQuantity(value any, inQuantity bool) bool {
	switch value := value.(type) {
	case string:
		return inQuantity && hugeExponent.MatchString(value)
	case []any:
		return slices.ContainsFunc(value, func(item any) bool { return hasHugeQuantity(item, inQuantity) })
	case map[string]any:
		for key, member := range value {
			isQuantity := slices.ContainsFunc(quantityFields, func(field string) bool { return strings.EqualFold(field, key) })
			if key != "labels" && key != "annotations" && hasHugeQuantity(member, inQuantity || isQuantity) {
				return true
			}
		}
	}
	return false
}
