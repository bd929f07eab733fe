package main

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"crypto/x509"
	"fmt"
	"io"
	"log"
	"net/http/httptest"
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"
	v1 "github.com/google/go-containerregistry/pkg/v1"
	"github.com/google/go-containerregistry/pkg/v1/layout"
	"github.com/google/go-containerregistry/pkg/v1/mutate"
	"github.com/google/go-containerregistry/pkg/v1/remote"
	"github.com/miekg/dns"

	"github.com/signpost-dev/signpost/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

// built is the binary under test. Compiling for every platform takes minutes, so the tests pack only this one.
func built(t *testing.T) binary { return binary{runtime.GOOS, runtime.GOARCH, lab.Binary(t)} }

func untar(t *testing.T, archive string) string {
	dir := t.TempDir()
	lab.Output(t, lab.Command{Name: "tar", Args: []string{"-xf", archive, "-C", dir}})
	return dir
}

// publishesAName runs a binary outside the checkout, with args before its flags.
func publishesAName(t *testing.T, program string, args ...string) {
	dir, server := t.TempDir(), lab.FreeAddr(t)
	lab.WriteFile(t, dir, "web.yaml", `{apiVersion: v1, kind: Service, metadata: {name: web,
  annotations: {signpost.dev/hostname: web.example.com, signpost.dev/target: 192.0.2.1}}}`)
	process := lab.Start(t, lab.Command{Name: program, Dir: dir, Args: append(args, "-f", "web.yaml", "--owner=test",
		"--provider=builtin", "--zone=example.com", "--builtin-address="+server, "--http-address="+lab.FreeAddr(t), "--public-ip-source=none")})
	process.Await(t, func() error { return lab.Resolves(server, "web.example.com", dns.TypeA, "192.0.2.1") })
}

func TestBinaryTakenOutOfTheImageRuns(t *testing.T) {
	t.Parallel()
	index, err := buildImage("1.2.3", []binary{built(t)})
	lab.Must(t, err)
	tag, err := parseTag(localImage)
	lab.Must(t, err)
	archive := filepath.Join(t.TempDir(), "image.tar")
	lab.Must(t, saveImage(archive, tag, index))

	top, err := layout.ImageIndexFromPath(untar(t, archive))
	lab.Must(t, err)
	entry := first(t, top)
	if name := entry.Annotations["io.containerd.image.name"]; name != localImage {
		t.Errorf("the image is called %q", name)
	}
	platforms, err := top.ImageIndex(entry.Digest)
	lab.Must(t, err)
	image, err := platforms.Image(first(t, platforms).Digest)
	lab.Must(t, err)
	files, err := io.ReadAll(mutate.Extract(image))
	lab.Must(t, err)
	root := untar(t, lab.WriteFile(t, t.TempDir(), "root.tar", string(files)))

	config, err := image.ConfigFile()
	lab.Must(t, err)
	if config.Config.User != "65532:65532" {
		t.Errorf("the image runs as %q", config.Config.User)
	}
	anyUserCanRead(t, files)
	if !x509.NewCertPool().AppendCertsFromPEM([]byte(lab.ReadFile(t, filepath.Join(root, "etc/ssl/certs/ca-certificates.crt")))) {
		t.Error("the image has no CA roots")
	}
	publishesAName(t, filepath.Join(root, config.Config.Entrypoint[0]), config.Config.Cmd...)
}

// anyUserCanRead checks an image's files for a cluster that chooses the user itself, as OpenShift does.
func anyUserCanRead(t *testing.T, files []byte) {
	archive := tar.NewReader(bytes.NewReader(files))
	for file, err := archive.Next(); err == nil; file, err = archive.Next() {
		if owner := file.Mode >> 6 & 0o5; file.Mode&0o5 != owner || file.Mode>>3&0o5 != owner {
			t.Errorf("%s has the mode %o", file.Name, file.Mode)
		}
	}
}

func first(t *testing.T, index v1.ImageIndex) v1.Descriptor {
	manifest, err := index.IndexManifest()
	lab.Must(t, err)
	return manifest.Manifests[0]
}

func TestPushedImageServesEachPlatform(t *testing.T) {
	t.Setenv("DOCKER_CONFIG", filepath.Dir(lab.WriteFile(t, t.TempDir(), "config.json", "{}")))
	server := httptest.NewServer(registry.New(registry.Logger(log.New(io.Discard, "", 0))))
	defer server.Close()
	path := lab.WriteFile(t, t.TempDir(), "program", "a program")
	index, err := buildImage("1.2.3", []binary{{"linux", "amd64", path}, {"linux", "arm64", path}})
	lab.Must(t, err)
	tag, err := parseTag(server.Listener.Addr().String() + "/me/signpost:1.2.3")
	lab.Must(t, err)
	lab.Must(t, pushImage(tag, index))

	for _, arch := range []string{"amd64", "arm64"} {
		image, err := remote.Image(tag, remote.WithPlatform(v1.Platform{OS: "linux", Architecture: arch}))
		lab.Must(t, err)
		if config, err := image.ConfigFile(); err != nil || config.Architecture != arch {
			t.Errorf("asked for %s, got %+v, %v", arch, config, err)
		}
	}
}

func TestArchiveHoldsTheBinaryAndTheKubectlPlugin(t *testing.T) {
	t.Parallel()
	out := t.TempDir()
	lab.Must(t, writeArchives(lab.Path(t), out, "1.2.3", []binary{built(t)}))
	sum, name, _ := strings.Cut(strings.TrimSpace(lab.ReadFile(t, filepath.Join(out, "checksums.txt"))), "  ")
	archive := filepath.Join(out, name)
	if got := fmt.Sprintf("%x", sha256.Sum256([]byte(lab.ReadFile(t, archive)))); got != sum {
		t.Errorf("%s has the checksum %s, not %s", name, got, sum)
	}
	dir := untar(t, archive)
	publishesAName(t, filepath.Join(dir, "signpost"), "run")

	for args, want := range map[string]string{
		"version":         runtime.GOOS + "/" + runtime.GOARCH,
		"manifests":       "kind: Deployment",
		"completion bash": "__start_",
	} {
		plugin := lab.Command{Name: "kubectl", Args: strings.Fields("signpost " + args), Dir: dir, Env: []string{"PATH=" + dir + ":" + os.Getenv("PATH")}}
		if got := lab.Output(t, plugin); !strings.Contains(got, want) {
			t.Errorf("kubectl signpost %s does not print %q", args, want)
		}
	}
}
