package chart

import (
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"text/template"

	"sigs.k8s.io/yaml"
)

// functions are those of Helm's template functions that the chart uses.
func functions(chart *template.Template) template.FuncMap {
	return template.FuncMap{
		"include": func(name string, data any) (string, error) {
			var out strings.Builder
			err := chart.ExecuteTemplate(&out, name, data)
			return out.String(), err
		},
		// Like `helm template`, this sees no cluster.
		"lookup": func(_, _, _, _ string) map[string]any { return nil },
		"toYaml": func(value any) (string, error) {
			text, err := yaml.Marshal(value)
			return strings.TrimSuffix(string(text), "\n"), err
		},
		"toJson": func(value any) (string, error) {
			text, err := json.Marshal(value)
			return string(text), err
		},
		"fromYaml": func(text string) (value map[string]any, err error) {
			err = yaml.Unmarshal([]byte(text), &value)
			return value, err
		},
		"nindent": func(n int, text string) string {
			return strings.ReplaceAll("\n"+text, "\n", "\n"+strings.Repeat(" ", n))
		},
		"regexFindAll": func(pattern, text string, n int) []string {
			return regexp.MustCompile(pattern).FindAllString(text, n)
		},
		"fail":      func(message string) (string, error) { return "", errors.New(message) },
		"quote":     func(value any) string { return strconv.Quote(fmt.Sprint(value)) },
		"toString":  func(value any) string { return fmt.Sprint(value) },
		"contains":  func(part, text string) bool { return strings.Contains(text, part) },
		"sha256sum": func(text string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(text))) },
		"list":      func(items ...any) []any { return items },
		"append":    func(list []any, item any) []any { return append(slices.Clone(list), item) },
		"has":       func(item any, list []any) bool { return slices.Contains(list, item) },
		"dict": func(pairs ...any) map[string]any {
			dict := map[string]any{}
			for pair := range slices.Chunk(pairs, 2) {
				dict[fmt.Sprint(pair[0])] = pair[1]
			}
			return dict
		},
		"set": func(dict map[string]any, key string, value any) map[string]any {
			dict[key] = value
			return dict
		},
	}
}
