// Command release builds the container image and the archives with nothing but Go, and the chart with Helm.
// `make image`, `make dist` and `make chart` run it.
package main

import (
	"cmp"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
)

const outDir = "dist"

// binary is signpost built for one platform.
type binary struct {
	os, arch, path string
}

func main() {
	version := flag.String("version", "dev", "what `signpost version` prints")
	push := flag.String("push", "", "REGISTRY/NAME:TAG to push the image to, or for the chart to use")
	flag.Parse()
	if err := release(flag.Arg(0), *version, *push); err != nil {
		fmt.Fprintln(os.Stderr, "error:", err)
		os.Exit(1)
	}
}

func release(what, version, push string) error {
	work, err := os.MkdirTemp("", "signpost-release-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(work)
	if err := os.MkdirAll(outDir, 0o755); err != nil {
		return err
	}
	switch what {
	case "archives":
		binaries, err := compile(work, version, "linux", "darwin")
		if err != nil {
			return err
		}
		return writeArchives(".", outDir, version, binaries)
	case "chart":
		tag, err := parseTag(cmp.Or(push, localImage))
		if err != nil {
			return err
		}
		return packageChart(filepath.Join("deploy", "chart"), work, outDir, version, tag)
	case "image":
		tag, err := parseTag(cmp.Or(push, localImage))
		if err != nil {
			return err
		}
		binaries, err := compile(work, version, "linux")
		if err != nil {
			return err
		}
		index, err := buildImage(version, binaries)
		if err != nil {
			return err
		}
		if err := saveImage(filepath.Join(outDir, "image.tar"), tag, index); err != nil || push == "" {
			return err
		}
		return pushImage(tag, index)
	default:
		return errors.New("say what to build: image, chart or archives")
	}
}

func compile(dir, version string, systems ...string) ([]binary, error) {
	var binaries []binary
	for _, system := range systems {
		for _, arch := range []string{"amd64", "arm64"} {
			fmt.Printf("compiling for %s/%s\n", system, arch)
			path := filepath.Join(dir, system+"_"+arch)
			cmd := exec.Command("go", "build", "-trimpath", "-o", path,
				"-ldflags=-s -w -X github.com/signpost-dev/signpost/internal/app/cli.version="+version, "./cmd/signpost")
			cmd.Env = append(os.Environ(), "CGO_ENABLED=0", "GOOS="+system, "GOARCH="+arch)
			cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
			if err := cmd.Run(); err != nil {
				return nil, fmt.Errorf("compile for %s/%s: %w", system, arch, err)
			}
			binaries = append(binaries, binary{system, arch, path})
		}
	}
	return binaries, nil
}
