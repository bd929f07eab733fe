package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"

	"github.com/google/go-containerregistry/pkg/name"
)

// packageChart has Helm package a copy of the chart whose default images are the release's.
// The image for hooks is that of the operator with -hooks after its name.
func packageChart(source, work, dir, version string, image name.Tag) error {
	chart := filepath.Join(work, "signpost")
	if err := os.CopyFS(chart, os.DirFS(source)); err != nil {
		return err
	}
	path := filepath.Join(chart, "values.yaml")
	values, err := os.ReadFile(path)
	if err != nil {
		return err
	}
	// Replacing text keeps the comments, which `helm show values` prints.
	released := strings.NewReplacer(
		"repository: localhost/signpost", "repository: "+image.Context().Name(),
		"tag: dev", fmt.Sprintf("tag: %q", image.TagStr()),
	).Replace(string(values))
	if err := os.WriteFile(path, []byte(released), 0o644); err != nil {
		return err
	}
	helm := exec.Command("helm", "package", chart, "--destination="+dir, "--version="+strings.TrimPrefix(version, "v"), "--app-version="+version)
	helm.Stdout, helm.Stderr = os.Stdout, os.Stderr
	if err := helm.Run(); err != nil {
		return fmt.Errorf("helm package, which needs a VERSION such as v0.1.0: %w", err)
	}
	return nil
}
