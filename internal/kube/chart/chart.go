// Package chart renders the Helm chart without Helm. The chart keeps to the few template functions in
// functions.go, and a test holds the output equal to that of `helm template`.
package chart

import (
	"fmt"
	"io/fs"
	"maps"
	"path"
	"slices"
	"strings"
	"text/template"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/signpost-dev/signpost/deploy"
)

// release is the name that the objects get, as with `helm install signpost`.
const release = "signpost"

// CRDs returns every CRD that signpost can serve.
func CRDs() string {
	var out strings.Builder
	crds := chartFiles{}.Glob("files/crds/*.yaml")
	for _, name := range slices.Sorted(maps.Keys(crds)) {
		writeDocuments(&out, crds[name])
	}
	return out.String()
}

// Render returns the namespace and the chart's objects, in an order that kubectl can apply.
func Render(namespace string, values Values) (string, error) {
	if len(validation.IsDNS1123Label(namespace)) > 0 {
		return "", fmt.Errorf("%q cannot name a namespace: use up to 63 lower-case letters, digits and hyphens", namespace)
	}
	if err := values.check(); err != nil {
		return "", err
	}
	chart := template.New("chart").Option("missingkey=zero")
	if _, err := chart.Funcs(functions(chart)).ParseFS(deploy.Files, "chart/templates/*.tpl", "chart/templates/*.yaml"); err != nil {
		return "", err
	}
	data := map[string]any{
		"Values":       map[string]any(values),
		"Release":      map[string]any{"Name": release, "Namespace": namespace},
		"Files":        chartFiles{},
		"Capabilities": map[string]any{"APIVersions": noAPIVersions{}},
	}
	var out strings.Builder
	writeDocuments(&out, fmt.Sprintf("apiVersion: v1\nkind: Namespace\nmetadata:\n  name: %q", namespace))
	names, err := fs.Glob(deploy.Files, "chart/templates/*.yaml")
	if err != nil {
		return "", err
	}
	for _, name := range names {
		var text strings.Builder
		if err := chart.ExecuteTemplate(&text, path.Base(name), data); err != nil {
			return "", err
		}
		writeDocuments(&out, text.String())
	}
	return out.String(), nil
}

func writeDocuments(out *strings.Builder, text string) {
	for document := range strings.SplitSeq("\n"+text, "\n---\n") {
		if document = strings.TrimSpace(document); document != "" {
			out.WriteString("---\n" + document + "\n")
		}
	}
}

// noAPIVersions is Helm's .Capabilities.APIVersions. Like `helm template`, it knows of no kind that a cluster serves.
type noAPIVersions struct{}

// Has is always false.
func (noAPIVersions) Has(string) bool { return false }

// chartFiles is Helm's .Files.
type chartFiles struct{}

// Get returns a file of the chart, or nothing if there is none.
func (chartFiles) Get(name string) string {
	content, _ := deploy.Files.ReadFile("chart/" + name)
	return string(content)
}

// Glob returns the files that match, by name.
func (f chartFiles) Glob(pattern string) map[string]string {
	matches, _ := fs.Glob(deploy.Files, "chart/"+pattern) // a bad pattern matches nothing, as in Helm
	files := map[string]string{}
	for _, match := range matches {
		name := path.Join(path.Dir(pattern), path.Base(match))
		files[name] = f.Get(name)
	}
	return files
}
