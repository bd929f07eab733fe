package main

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/signpost-dev/signpost/test/lab"
)

func TestTheReleasedChartNamesTheReleasedImages(t *testing.T) {
	t.Setenv("PATH", filepath.Dir(lab.Tool(t, "helm")))
	image, err := parseTag("registry.example.com/team/signpost:1.10")
	lab.Must(t, err)
	dir := t.TempDir()
	lab.Must(t, packageChart(lab.Path(t, "deploy", "chart"), t.TempDir(), dir, "v1.10.0", image))

	objects := lab.Output(t, lab.Command{Name: "helm", Args: []string{"template", filepath.Join(dir, "signpost-1.10.0.tgz"), "--set=hooks.enabled=true"}})
	for _, want := range []string{`"registry.example.com/team/signpost:1.10"`, `"registry.example.com/team/signpost-hooks:1.10"`, "name: dnsproviders.signpost.dev"} {
		if !strings.Contains(objects, want) {
			t.Errorf("the chart's objects lack %s", want)
		}
	}
}

func TestActionlintPassesTheWorkflow(t *testing.T) {
	lab.Output(t, lab.Command{Name: "actionlint", Args: []string{lab.Path(t, ".github", "workflows", "release.yaml")}})
}
