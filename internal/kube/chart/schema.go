package chart

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

// schema is the part of JSON Schema that values.schema.json uses. A validator library would add
// its start-up time and memory to the operator, which is the same binary.
type schema struct {
	Dialect              string `json:"$schema"`
	Type                 string
	Enum                 []string
	Minimum, Maximum     *float64
	Items                *schema
	Properties           map[string]schema
	Required             []string
	AdditionalProperties *bool
}

func loadSchema() (schema, error) {
	decoder := json.NewDecoder(strings.NewReader(chartFiles{}.Get("values.schema.json")))
	decoder.DisallowUnknownFields() // a rule that Helm enforces must not be ignored here
	var s schema
	err := decoder.Decode(&s)
	return s, err
}

func (s schema) check(path string, value any) error {
	if got := typeOf(value); s.Type != "" && got != s.Type {
		return fmt.Errorf("%s must be of type %s, not %s", path, s.Type, got)
	}
	var problems []error
	switch value := value.(type) {
	case string:
		if s.Enum != nil && !slices.Contains(s.Enum, value) {
			return fmt.Errorf("%s is %q, but must be one of %q", path, value, s.Enum)
		}
	case float64:
		if s.Minimum != nil && value < *s.Minimum {
			return fmt.Errorf("%s must be at least %v", path, *s.Minimum)
		}
		if s.Maximum != nil && value > *s.Maximum {
			return fmt.Errorf("%s must be at most %v", path, *s.Maximum)
		}
	case []any:
		for i, item := range value {
			if s.Items != nil {
				problems = append(problems, s.Items.check(fmt.Sprintf("%s[%d]", path, i), item))
			}
		}
	case map[string]any:
		for _, key := range s.Required {
			if _, ok := value[key]; !ok {
				problems = append(problems, fmt.Errorf("%s.%s must have a value", path, key))
			}
		}
		for _, key := range slices.Sorted(maps.Keys(value)) {
			if rule, known := s.Properties[key]; known {
				problems = append(problems, rule.check(path+"."+key, value[key]))
			} else if s.AdditionalProperties != nil && !*s.AdditionalProperties {
				known := strings.Join(slices.Sorted(maps.Keys(s.Properties)), ", ")
				problems = append(problems, fmt.Errorf("%s has no %q; it has %s", path, key, known))
			}
		}
	}
	return errors.Join(problems...)
}

func typeOf(value any) string {
	switch value := value.(type) {
	case string:
		return "string"
	case bool:
		return "boolean"
	case float64:
		if value == math.Trunc(value) {
			return "integer"
		}
		return "number"
	case []any:
		return "array"
	case map[string]any:
		return "object"
	}
	return "null"
}
