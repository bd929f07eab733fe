package hook

import (
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"strings"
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
