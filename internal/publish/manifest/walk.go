package manifest

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// stdin is the path that means standard input.
const stdin = "-"

// listedFile is a file that a walk found.
type listedFile struct {
	path string
	info fs.FileInfo // nil for standard input
	// named says that the user gave this very path.
	named bool
}

// listing is what lies at one of the paths that the user gave.
type listing struct {
	files []listedFile
	// folders are those in which a change may concern the files.
	folders []string
	// brokenLinks lead nowhere. Each may have been a folder.
	brokenLinks []string
	errs        []error

	// root is the path with its links resolved, and visited has the folders in that form.
	root    string
	visited map[string]bool
	full    bool
}

// list finds the manifests at path. A part that cannot be read does not stop it.
func list(path string) *listing {
	l := &listing{visited: map[string]bool{}}
	if path == stdin {
		l.files = []listedFile{{path: path, named: true}}
		return l
	}
	switch info, err := os.Stat(path); {
	case err != nil:
		l.errs, l.folders = []error{err}, []string{filepath.Dir(path)}
	case !info.IsDir():
		l.files, l.folders = []listedFile{{path, info, true}}, []string{filepath.Dir(path)}
	default:
		l.walk(path)
		if l.full {
			l.errs = append(l.errs, fmt.Errorf("%s has more than %d manifests or folders, which is the limit", path, MaxFiles))
		} else if len(l.files)+len(l.errs) == 0 {
			l.errs = append(l.errs, errEmptyFolder(path, "leave a file that has only a comment"))
		}
	}
	return l
}

// errEmptyFolder is for a folder that looks like a volume which is not mounted.
func errEmptyFolder(path, remedy string) error {
	return fmt.Errorf("there is no .yaml, .yml or .json file in %s; to withdraw its names, %s", path, remedy)
}

// walk follows links to folders, because a ConfigMap's subfolders are links.
func (l *listing) walk(folder string) {
	if !l.firstVisit(folder) {
		return
	}
	l.folders = append(l.folders, folder)
	entries, err := os.ReadDir(folder)
	if err != nil {
		l.errs = append(l.errs, err)
	}
	isChart := slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == "Chart.yaml" })
	for _, entry := range entries {
		name := entry.Name()
		if l.full = l.full || len(l.files) > MaxFiles || len(l.folders) > MaxFiles; l.full {
			return
		}
		hidden := strings.IndexAny(name, ".@#") == 0 || name == "lost+found"
		if !hidden && (!isChart || name != "templates") {
			l.add(filepath.Join(folder, name), entry.Type())
		}
	}
	l.full = l.full || len(l.files) > MaxFiles
}

// firstVisit says false for a folder that was walked already, or that a link above the root leads to.
func (l *listing) firstVisit(folder string) bool {
	resolved, err := filepath.EvalSymlinks(folder)
	if err == nil {
		resolved, err = filepath.Abs(resolved)
	}
	if err != nil {
		l.errs = append(l.errs, err)
		return false
	}
	if l.visited[resolved] || isBelow(l.root, resolved) {
		return false
	}
	if l.visited[resolved] = true; l.root == "" {
		l.root = resolved
	}
	return true
}

func (l *listing) add(path string, mode fs.FileMode) {
	isManifest := slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(path)))
	if !isManifest && mode&(fs.ModeDir|fs.ModeSymlink) == 0 {
		return
	}
	switch info, err := os.Stat(path); {
	case err != nil && !isManifest && mode&fs.ModeSymlink != 0:
		l.brokenLinks = append(l.brokenLinks, path)
	case errors.Is(err, fs.ErrNotExist) && mode&fs.ModeSymlink != 0:
		l.errs = append(l.errs, fmt.Errorf("%s is a link to a file that does not exist", path))
	case err != nil:
		l.errs = append(l.errs, err)
	case info.IsDir():
		l.walk(path)
	case isManifest && info.Mode().IsRegular():
		l.files = append(l.files, listedFile{path, info, false})
	}
}

func isBelow(path, folder string) bool {
	if folder == "." {
		return filepath.IsLocal(path)
	}
	return strings.HasPrefix(path, strings.TrimSuffix(folder, string(filepath.Separator))+string(filepath.Separator))
}

// whyMayBeUnmounted says why a file that is missing from the listing may not have been deleted, or returns nil.
func (l *listing) whyMayBeUnmounted(missing string) error {
	for _, link := range l.brokenLinks {
		if isBelow(missing, link) {
			return fmt.Errorf("%s is a link to a folder that does not exist; to withdraw its names, remove the link", link)
		}
	}
	nearest := ""
	for _, folder := range l.folders {
		if isBelow(missing, folder) && len(folder) > len(nearest) {
			nearest = folder
		}
	}
	// Without a root the user named a file. Without files, list has reported the empty folder.
	if l.root == "" || nearest == "" || len(l.files) == 0 || slices.ContainsFunc(l.files, func(f listedFile) bool { return isBelow(f.path, nearest) }) {
		return nil
	}
	return errEmptyFolder(nearest, "remove the folder too")
}
