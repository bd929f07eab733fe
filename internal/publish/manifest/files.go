package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// The limits.
const (
	MaxFileSize = 64 << 20
	MaxFiles    = 10_000
)

// stdin is the path that means standard input.
const stdin = "-"

var errBeingWritten = errors.New("another program is writing it")

// file is the last good reading of one file, with how it stands now.
type file struct {
	content   []byte
	documents []*document

	// info is of the last reading, good or not.
	info  fs.FileInfo
	fault error
	// retry says that the fault may end without any change to info.
	retry bool
	// shrunk is since when the file has been smaller than content, or missing; else zero.
	shrunk time.Time
}

// found is a file that a walk came upon.
type found struct {
	path string
	info fs.FileInfo // nil for standard input
	// named says that the user gave this very path.
	named bool
}

// walk lists the manifests at path, and the folders in which a change may concern them.
func walk(path string) (files []found, folders []string, _ error) {
	if path == stdin {
		return []found{{path: path, named: true}}, nil, nil
	}
	info, err := os.Stat(path)
	if err != nil || !info.IsDir() {
		if err == nil {
			files = []found{{path, info, true}}
		}
		return files, []string{filepath.Dir(path)}, err
	}
	// The final separator makes the walk follow a link to a folder.
	err = filepath.WalkDir(path+string(filepath.Separator), func(at string, entry fs.DirEntry, err error) error {
		hidden := len(folders) > 0 && entry != nil && (strings.IndexAny(entry.Name(), ".@#") == 0 || entry.Name() == "lost+found")
		switch {
		case err != nil:
			return err
		case hidden && entry.IsDir():
			return filepath.SkipDir
		case entry.IsDir():
			folders = append(folders, filepath.Clean(at))
		case hidden || !slices.Contains([]string{".yaml", ".yml", ".json"}, strings.ToLower(filepath.Ext(at))):
		case len(files) == MaxFiles:
			return fmt.Errorf("%s has more than %d manifests, which is the limit", path, MaxFiles)
		default:
			info, err := os.Stat(at)
			if err == nil && info.Mode().IsRegular() {
				files = append(files, found{at, info, false})
			}
			return err
		}
		return nil
	})
	return files, folders, err
}

func (f found) rereadable() bool { return f.info != nil && f.info.Mode().IsRegular() }

func unchanged(a, b fs.FileInfo) bool {
	return a != nil && os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime()) && a.Mode() == b.Mode()
}

func (f found) read() ([]byte, error) {
	tooLarge := fmt.Errorf("it is larger than %d MiB, which is the limit; split it", MaxFileSize>>20)
	in := os.Stdin
	if f.path != stdin {
		if f.info.Size() > MaxFileSize {
			return nil, tooLarge
		}
		var err error
		if in, err = os.Open(f.path); err != nil {
			return nil, err
		}
		defer in.Close()
		if f.rereadable() && openForWriting(in) {
			return nil, errBeingWritten
		}
	}
	content, err := io.ReadAll(io.LimitReader(in, MaxFileSize+1))
	if len(content) > MaxFileSize {
		return nil, tooLarge
	}
	if now, statErr := in.Stat(); f.rereadable() && statErr == nil && !unchanged(f.info, now) {
		return nil, errBeingWritten
	}
	return content, err
}

// cutShort says whether content is the earlier text, broken off within a line.
func cutShort(content, earlier []byte) bool {
	rest, isPrefix := bytes.CutPrefix(earlier, content)
	return isPrefix && len(content) > 0 && !bytes.HasSuffix(content, []byte("\n")) && len(bytes.TrimSpace(rest)) > 0 && rest[0] != '\n' && rest[0] != '\r'
}
