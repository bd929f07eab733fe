package manifests

import (
	"fmt"
	"strings"

	"sigs.k8s.io/yaml"
)

// Values are the chart's values.
type Values map[string]any

// Defaults returns the chart's values.yaml.
func Defaults() (Values, error) {
	values := Values{}
	return values, values.Merge([]byte(chartFiles{}.Get("values.yaml")))
}

// Merge lays a values file over v, as `helm --values` does: maps merge, null removes a key, and all else replaces.
func (v Values) Merge(file []byte) error {
	var over map[string]any
	if err := yaml.Unmarshal(file, &over); err != nil {
		return err
	}
	merge(v, over)
	return nil
}

func merge(into, over map[string]any) {
	for key, value := range over {
		inner, isMap := value.(map[string]any)
		existing, wasMap := into[key].(map[string]any)
		switch {
		case value == nil:
			delete(into, key)
		case isMap && wasMap:
			merge(existing, inner)
		default:
			into[key] = value
		}
	}
}

// Set applies one PATH=VALUE, such as image.tag=1.0 or zones={a.example,b.example}.
// The schema says whether the value is text, so that an owner called 123 or no stays what it is.
func (v Values) Set(assignment string) error {
	path, text, ok := strings.Cut(assignment, "=")
	if !ok {
		return fmt.Errorf("%q is not KEY=VALUE", assignment)
	}
	rule, err := loadSchema()
	if err != nil {
		return err
	}
	keys := strings.Split(path, ".")
	for _, key := range keys {
		rule = rule.Properties[key]
	}
	var value any = text
	switch rule.Type {
	case "array":
		items := []any{}
		for item := range strings.SplitSeq(strings.Trim(text, "{}"), ",") {
			if item = strings.TrimSpace(item); item != "" {
				items = append(items, item)
			}
		}
		value = items
	case "boolean", "integer":
		if err := yaml.Unmarshal([]byte(text), &value); err != nil {
			return fmt.Errorf("%s: %w", path, err)
		}
	}
	for i := len(keys) - 1; i > 0; i-- {
		value = map[string]any{keys[i]: value}
	}
	merge(v, map[string]any{keys[0]: value})
	return nil
}

func (v Values) check() error {
	rule, err := loadSchema()
	if err != nil {
		return err
	}
	return rule.check("values", map[string]any(v))
}
