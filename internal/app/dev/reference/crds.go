package main

import (
	"encoding/json"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	apiextensions "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"sigs.k8s.io/yaml"
)

type (
	crd    = apiextensions.CustomResourceDefinition
	schema = apiextensions.JSONSchemaProps
)

func readCRDs(dir string) ([]crd, error) {
	paths, err := filepath.Glob(filepath.Join(dir, "*.yaml"))
	if err != nil {
		return nil, err
	}
	crds := make([]crd, len(paths))
	for i, path := range paths {
		content, err := os.ReadFile(path)
		if err == nil {
			err = yaml.Unmarshal(content, &crds[i])
		}
		if err != nil {
			return nil, fmt.Errorf("%s: %w", path, err)
		}
	}
	return crds, nil
}

func crdsPage(crds []crd) *page {
	p := newPage("Custom resources", "`signpost manifests --crds` prints these CRDs, and `kubectl explain` shows the same texts.")
	var index [][]string
	for _, c := range crds {
		kind := c.Spec.Names.Kind
		index = append(index, []string{"[" + kind + "](#" + strings.ToLower(kind) + ")", literal(c.Spec.Group + "/" + c.Spec.Versions[0].Name), string(c.Spec.Scope)})
	}
	p.table([]string{"Kind", "API version", "Scope"}, index)

	fields := make([][][]string, len(crds))
	for i, c := range crds {
		root := c.Spec.Versions[0].Schema.OpenAPIV3Schema
		p.paragraph("## " + c.Spec.Names.Kind)
		p.paragraph(prose(oneLine(root.Description)))
		fields[i] = slices.Concat(fieldRows("spec", root.Properties["spec"]), fieldRows("status", root.Properties["status"]))
		if twin := slices.IndexFunc(fields[:i], func(rows [][]string) bool { return reflect.DeepEqual(rows, fields[i]) }); twin >= 0 {
			p.paragraph("It has the fields of " + index[twin][0] + ".")
		} else {
			p.table([]string{"Field", "Type", "Meaning"}, fields[i])
		}
	}
	return p
}

func fieldRows(path string, s schema) (rows [][]string) {
	if s.Items != nil {
		return fieldRows(path+"[]", *s.Items.Schema)
	}
	for _, name := range slices.Sorted(maps.Keys(s.Properties)) {
		field := s.Properties[name]
		kind := typeOf(field)
		if slices.Contains(s.Required, name) {
			kind += ", required"
		}
		rows = append(rows, []string{literal(path + "." + name), kind, meaningOf(field)})
		if name != "conditions" { // the standard ones
			rows = append(rows, fieldRows(path+"."+name, field)...)
		}
	}
	return rows
}

func typeOf(s schema) string {
	switch {
	case s.Items != nil:
		return "list of " + typeOf(*s.Items.Schema)
	case s.AdditionalProperties != nil && s.AdditionalProperties.Schema != nil:
		return "map of " + typeOf(*s.AdditionalProperties.Schema)
	case s.XIntOrString:
		return "integer or string"
	}
	return s.Type
}

func meaningOf(s schema) string {
	text := prose(s.Description)
	var choices []string
	for _, choice := range s.Enum {
		choices = append(choices, plain(choice.Raw))
	}
	if len(choices) > 0 {
		text += " One of " + literals(choices) + "."
	}
	if s.Default != nil {
		text += " Default " + literal(plain(s.Default.Raw)) + "."
	}
	return text
}

// plain is a JSON value without the quotes of a string.
func plain(value []byte) string {
	var text string
	if json.Unmarshal(value, &text) == nil && text != "" {
		return text
	}
	return string(value)
}
