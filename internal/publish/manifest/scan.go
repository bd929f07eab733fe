package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"time"

	"github.com/signpost-dev/signpost/internal/dns/claim"
)

// scan brings f.files and f.scanErr up to date, and says whether any file has new documents.
func (f *Files) scan(now time.Time) (changed bool) {
	var errs []error
	var listings []*listing
	present := map[string]bool{}
	f.folders = nil
	for _, path := range f.Paths {
		l := list(filepath.Clean(path))
		listings, errs, f.folders = append(listings, l), append(errs, l.errs...), append(f.folders, l.folders...)
		for _, listed := range l.files {
			present[listed.path] = true
			changed = f.refresh(listed, now) || changed
			if err := f.files[listed.path].err; err != nil {
				errs = append(errs, fmt.Errorf("%s: %w", listed.path, err))
			}
		}
	}
	missing := slices.DeleteFunc(slices.Sorted(maps.Keys(f.files)), func(path string) bool { return present[path] })
	if err := f.whyMayBeUnmounted(missing, present, listings); err != nil {
		errs = append(errs, err)
	}
	f.scanErr = errors.Join(errs...)
	for _, path := range missing {
		switch file := f.files[path]; {
		case file.info != nil || file.shrunk.IsZero():
			file.info, file.shrunk = nil, now
		case now.Sub(file.shrunk) >= shrinkDelay && f.scanErr == nil:
			delete(f.files, path)
			changed = true
		}
	}
	return changed
}

// whyMayBeUnmounted returns the first reason to think that missing files were unmounted, and not deleted.
// A missing file does not count if other files now have all of its objects.
func (f *Files) whyMayBeUnmounted(missing []string, present map[string]bool, listings []*listing) error {
	if len(missing) == 0 {
		return nil
	}
	described := map[claim.Ref]bool{}
	for path := range present {
		for _, d := range f.files[path].documents {
			described[d.ref] = true
		}
	}
	for _, path := range missing {
		if !slices.ContainsFunc(f.files[path].documents, func(d *document) bool { return !described[d.ref] }) {
			continue
		}
		for _, l := range listings {
			if err := l.whyMayBeUnmounted(path); err != nil {
				return err
			}
		}
	}
	return nil
}

// refresh reads a file if it has changed, and says whether it has new documents.
func (f *Files) refresh(listed listedFile, now time.Time) bool {
	known := f.files[listed.path] != nil
	if !known {
		f.files[listed.path] = &file{}
	}
	file := f.files[listed.path]
	same := known && (!listed.rereadable() || unchanged(file.info, listed.info))
	if !same {
		file.info, file.shrunk = listed.info, time.Time{}
		if listed.rereadable() && listed.info.Size() < int64(len(file.content)) {
			file.shrunk = now
		}
	}
	switch {
	case !file.shrunk.IsZero() && now.Sub(file.shrunk) < shrinkDelay:
		return false
	case file.shrunk.IsZero() && same && !file.retry:
		return false
	}
	file.shrunk = time.Time{}
	content, err := listed.read()
	file.err, file.retry = err, err != nil && listed.rereadable()
	if err != nil || len(content) > 0 && bytes.Equal(content, file.content) {
		return false
	}
	if cutShort(content, file.content) {
		file.err = errors.New("it breaks off within a line, as if half-written; if that is meant, end it with a line break")
		return false
	}
	documents, err := parse(content, cmp.Or(f.Namespace, "default"))
	if errors.Is(err, errNoManifest) && !listed.named && len(file.documents) == 0 {
		f.Log.Info("passing over a file that holds no Kubernetes objects", "file", listed.path)
	} else if file.err = err; err != nil {
		return false
	}
	file.content, file.documents = content, documents
	return true
}
