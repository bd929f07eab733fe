package chart

import (
	"encoding/json"
	"errors"
	"strings"

	"github.com/google/jsonschema-go/jsonschema"
)

func loadSchema() (*jsonschema.Schema, error) {
	var s jsonschema.Schema
	err := json.Unmarshal([]byte(chartFiles{}.Get("values.schema.json")), &s)
	return &s, err
}

// check holds the values to the schema that Helm holds them to.
func (v Values) check() error {
	s, err := loadSchema()
	if err != nil {
		return err
	}
	resolved, err := s.Resolve(nil)
	if err != nil {
		return err
	}
	if err = resolved.Validate(map[string]any(v)); err == nil {
		return nil
	}
	// Each level of the schema wraps the error with its own path. The innermost says it all.
	for errors.Unwrap(errors.Unwrap(err)) != nil {
		err = errors.Unwrap(err)
	}
	path, cause, _ := strings.Cut(strings.TrimPrefix(err.Error(), "validating "), ": ")
	return errors.New("values" + strings.ReplaceAll(strings.TrimPrefix(path, "root"), "/properties/", ".") + ": " + cause)
}
