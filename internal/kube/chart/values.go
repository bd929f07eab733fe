package chart

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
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

// Set applies a PATH=VALUE, such as image.tag=1.0 or zones=a.example,b.example. Helm's forms work too:
// braces around a list, several assignments with commas between, and a backslash before a dot in a key.
// The schema says whether the value is text, so that an owner called 123 or no stays what it is.
func (v Values) Set(assignment string) error {
	if at := nextAssignment(assignment); at > 0 {
		return errors.Join(v.Set(assignment[:at]), v.Set(assignment[at+1:]))
	}
	path, text, ok := strings.Cut(assignment, "=")
	if !ok {
		return fmt.Errorf("%q is not KEY=VALUE", assignment)
	}
	rule, err := loadSchema()
	if err != nil {
		return err
	}
	keys := keyPattern.FindAllString(path, -1)
	if len(keys) == 0 || strings.Contains(path, "[") {
		return fmt.Errorf("%q is not a key such as image.tag; to set part of a list, use a values file", path)
	}
	for i, key := range keys {
		keys[i] = strings.ReplaceAll(key, `\.`, ".")
		rule = cmp.Or(rule.Properties[keys[i]], &jsonschema.Schema{})
	}
	value := parse(rule, text)
	for i := len(keys) - 1; i > 0; i-- {
		value = map[string]any{keys[i]: value}
	}
	merge(v, map[string]any{keys[0]: value})
	return nil
}

var (
	keyPattern        = regexp.MustCompile(`(\\\.|[^.])+`)
	assignmentPattern = regexp.MustCompile(`,[A-Za-z][\w./\\-]*=`)
)

// nextAssignment finds the comma, outside braces, at which another assignment begins; 0 if there is none.
func nextAssignment(text string) int {
	for _, match := range assignmentPattern.FindAllStringIndex(text, -1) {
		if before := text[:match[0]]; strings.Count(before, "{") <= strings.Count(before, "}") {
			return match[0]
		}
	}
	return 0
}

// parse reads text as the type that s asks for. What does not fit stays text, for check to refuse.
func parse(s *jsonschema.Schema, text string) any {
	switch s.Type {
	case "array":
		items := []any{}
		if inner, ok := strings.CutPrefix(text, "{"); ok {
			text = strings.TrimSuffix(inner, "}")
		}
		for item := range strings.SplitSeq(text, ",") {
			if item = strings.TrimSpace(item); item != "" {
				items = append(items, item)
			}
		}
		return items
	case "boolean", "integer":
		var value any
		if yaml.Unmarshal([]byte(text), &value) == nil && value != nil {
			return value
		}
	}
	return text
}
