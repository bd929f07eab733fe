package lab

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
)

// startDir is read at once because tests may change directory.
var startDir, _ = os.Getwd()

// Path returns the absolute path of a file in the repository.
func Path(t T, elem ...string) string {
	t.Helper()
	for dir := startDir; dir != filepath.Dir(dir); dir = filepath.Dir(dir) {
		if _, err := os.Stat(filepath.Join(dir, "go.mod")); err == nil {
			return filepath.Join(append([]string{dir}, elem...)...)
		}
	}
	t.Fatalf("%s is not inside the signpost repository", startDir)
	return ""
}

// Tool returns the path of a program: from KUBEBUILDER_ASSETS, where `make setup` puts it, or PATH.
func Tool(t T, name string) string {
	t.Helper()
	if filepath.IsAbs(name) {
		return name
	}
	dirs := []string{os.Getenv("KUBEBUILDER_ASSETS"), Path(t, ".cache", "bin")}
	for _, dir := range append(dirs, filepath.SplitList(os.Getenv("PATH")+":/usr/sbin:/sbin")...) {
		if !filepath.IsAbs(dir) {
			continue
		}
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil {
			return path
		}
	}
	t.Fatalf("%s is not installed: run `make setup`, or put it on PATH", name)
	return ""
}

// WriteFile writes a file, and the folders above it, and returns its path. A script (#!) is made executable.
func WriteFile(t T, dir, name, content string) string {
	t.Helper()
	path, mode := filepath.Join(dir, name), os.FileMode(0o600)
	if strings.HasPrefix(content, "#!") {
		mode = 0o700
	}
	Must(t, os.MkdirAll(filepath.Dir(path), 0o755))
	// A child forked meanwhile would keep the file open for writing, and so from being run.
	syscall.ForkLock.RLock()
	defer syscall.ForkLock.RUnlock()
	Must(t, os.WriteFile(path, []byte(content), mode))
	return path
}

// ReadFile returns a file's content.
func ReadFile(t T, path string) string {
	t.Helper()
	content, err := os.ReadFile(path)
	Must(t, err)
	return string(content)
}
