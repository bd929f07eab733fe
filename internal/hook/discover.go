package hook

import (
	"context"
	_ "embed"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/time/rate"
)

// discover returns the hooks under root as sorted relative paths. It follows
// symbolic links, since that is what the entries of a mounted ConfigMap are.
func discover(root string, log *slog.Logger) ([]string, error) {
	info, err := os.Stat(root)
	if err != nil {
		return nil, err
	}
	names, err := walk(root, "", []os.FileInfo{info}, log)
	slices.Sort(names)
	return names, err
}

func walk(root, dir string, ancestors []os.FileInfo, log *slog.Logger) (names []string, err error) {
	entries, err := os.ReadDir(filepath.Join(root, dir))
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if strings.HasPrefix(entry.Name(), ".") {
			continue
		}
		name := filepath.Join(dir, entry.Name())
		info, err := os.Stat(filepath.Join(root, name))
		switch {
		case err != nil:
			return nil, err
		case info.IsDir():
			if entry.Name() == "lib" || slices.ContainsFunc(ancestors, func(a os.FileInfo) bool { return os.SameFile(a, info) }) {
				continue
			}
			below, err := walk(root, name, append(ancestors, info), log)
			if err != nil {
				return nil, err
			}
			names = append(names, below...)
		case !info.Mode().IsRegular() || slices.Contains([]string{".yaml", ".json", ".md", ".txt"}, filepath.Ext(name)):
		case info.Mode()&0o111 == 0:
			log.Warn("skipping a file that is not executable; if it is a hook, chmod +x it or mount it with defaultMode 0555", "file", name)
		default:
			names = append(names, name)
		}
	}
	return names, nil
}

// load asks each hook for its config, and reports all broken ones at once.
func load(ctx context.Context, dir string, environ []string, timeout time.Duration, log *slog.Logger) ([]*hook, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, fmt.Errorf("--hooks-dir: %w", err)
	}
	names, err := discover(dir, log)
	if err != nil {
		return nil, fmt.Errorf("--hooks-dir: %w", err)
	}
	if len(names) == 0 {
		log.Warn("found no hooks; a hook is an executable file below --hooks-dir", "dir", dir)
	}
	var hooks []*hook
	var problems []error
	for _, name := range names {
		h := &hook{name: name, path: filepath.Join(dir, name), log: log.With("hook", name)}
		if err := h.configure(ctx, environ, timeout); err != nil {
			problems = append(problems, fmt.Errorf("hook %s: %w", name, err))
			continue
		}
		h.log.Info("loaded hook", "onStartup", h.startupOrder != nil, "schedule", len(h.schedules), "kubernetes", len(h.watches))
		hooks = append(hooks, h)
	}
	return hooks, errors.Join(problems...)
}

func (h *hook) configure(ctx context.Context, environ []string, timeout time.Duration) error {
	var output cappedBuffer
	err := process{path: h.path, args: []string{"--config"}, env: environ, timeout: timeout, log: h.log, stdout: &output}.run(ctx)
	if output.over {
		return fmt.Errorf("--config printed more than %d bytes", maxOutputBytes)
	} else if err != nil {
		return fmt.Errorf("--config: %w", err)
	}
	if h.config, err = parseConfig(output.data); err != nil {
		return fmt.Errorf("invalid config: %w", err)
	}
	h.limiter = rate.NewLimiter(h.rate, h.burst)
	return nil
}
