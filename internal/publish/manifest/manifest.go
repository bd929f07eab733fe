// Package manifest feeds the engine from files in place of a cluster.
//
// A file that cannot be read, does not parse or seems half-written is unknown,
// not empty: its objects stay as they were last read, and until all files are
// good again no object is taken to be gone.
package manifest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"time"

	"github.com/fsnotify/fsnotify"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/publish/source"
)

const (
	// quiet lets a burst of writes end before the files are read.
	quiet = 50 * time.Millisecond
	// hold is how long a file must stay smaller, or missing, to be believed.
	hold = 2 * time.Second
	// poll finds the changes that give no notice, as on network file systems.
	poll = 2 * time.Second
)

// Config says what to read, and whom to tell.
type Config struct {
	// Paths are files and folders; "-" is standard input.
	Paths []string
	// Namespace, if set, is the only one read, and that of objects which name none.
	Namespace string
	Options   source.Options
	Engine    source.Engine
	// Providers takes all DNSProviders and Secrets, whenever they change.
	Providers func([]*unstructured.Unstructured)
	Log       *slog.Logger
}

// Files is a set of manifests. It is not safe for concurrent use.
type Files struct {
	Config
	reader *source.Reader
	index  *source.Index

	files   map[string]*file
	folders []string
	// applied is what the index has.
	applied map[claim.Ref]*document
	// scanned is the text of the last scan's error; fault is all that was wrong then.
	scanned string
	fault   error
	synced  bool
}

// New reads nothing yet.
func New(c Config) *Files {
	c.Options.AssumeAccepted = true
	f := &Files{Config: c, reader: source.NewReader(c.Options), files: map[string]*file{}, applied: map[claim.Ref]*document{}}
	f.index = source.NewIndex(f.reader, c.Engine, nil)
	return f
}

// Read tells the engine what has changed in the files, and returns what is wrong with them.
func (f *Files) Read() error {
	changed, err := f.scan(time.Now())
	if scanned := fmt.Sprint(err); changed || scanned != f.scanned {
		f.scanned, f.fault = scanned, f.apply(err)
	}
	return f.fault
}

// ReadOnce is Read for a single pass, which tells the engine nothing unless all files are good.
func (f *Files) ReadOnce() error {
	_, scanErr := f.scan(time.Now())
	if _, err := f.gather(); scanErr != nil || err != nil {
		return errors.Join(scanErr, err)
	}
	return f.apply(nil)
}

// scan brings f.files up to date, and says whether any has new documents.
func (f *Files) scan(now time.Time) (changed bool, _ error) {
	var faults []error
	present := map[string]bool{}
	f.folders = nil
	for _, path := range f.Paths {
		files, folders, err := walk(filepath.Clean(path))
		faults, f.folders = append(faults, err), append(f.folders, folders...)
		for _, found := range files {
			present[found.path] = true
			changed = f.refresh(found, now) || changed
			if err := f.files[found.path].fault; err != nil {
				faults = append(faults, fmt.Errorf("%s: %w", found.path, err))
			}
		}
	}
	if len(present) == 0 && errors.Join(faults...) == nil {
		// So looks a volume that is not mounted.
		faults = append(faults, fmt.Errorf("there is no .yaml, .yml or .json file in %q; to withdraw all names, leave one that has only a comment", f.Paths))
	}
	for path, file := range f.files {
		switch {
		case present[path]:
		case file.info != nil || file.shrunk.IsZero():
			file.info, file.shrunk = nil, now
		case now.Sub(file.shrunk) >= hold && errors.Join(faults...) == nil:
			delete(f.files, path)
			changed = true
		}
	}
	return changed, errors.Join(faults...)
}

// refresh reads a file if it has changed, and says whether it has new documents.
func (f *Files) refresh(found found, now time.Time) bool {
	known := f.files[found.path] != nil
	if !known {
		f.files[found.path] = &file{}
	}
	file := f.files[found.path]
	same := known && (!found.rereadable() || unchanged(file.info, found.info))
	if !same {
		file.info, file.shrunk = found.info, time.Time{}
		if found.rereadable() && found.info.Size() < int64(len(file.content)) {
			file.shrunk = now
		}
	}
	switch {
	case !file.shrunk.IsZero() && now.Sub(file.shrunk) < hold:
		return false
	case file.shrunk.IsZero() && same && !file.retry:
		return false
	}
	file.shrunk = time.Time{}
	content, err := found.read()
	file.fault, file.retry = err, err != nil && found.rereadable()
	if err != nil || len(content) > 0 && bytes.Equal(content, file.content) {
		return false
	}
	if cutShort(content, file.content) {
		file.fault = errors.New("it breaks off within a line, as if half-written; if that is meant, end it with a line break")
		return false
	}
	documents, err := parse(content, cmp.Or(f.Namespace, "default"))
	if errors.Is(err, errNoManifest) && !found.named && len(file.documents) == 0 {
		f.Log.Info("passing over a file that holds no Kubernetes objects", "file", found.path)
	} else if file.fault = err; err != nil {
		return false
	}
	file.content, file.documents = content, documents
	return true
}

// gather joins the documents of all files. An object that two of them describe differently stays as it was.
func (f *Files) gather() (map[claim.Ref]*document, error) {
	all, from := map[claim.Ref]*document{}, map[claim.Ref]string{}
	var faults []error
	var disputed []claim.Ref
	for _, path := range slices.Sorted(maps.Keys(f.files)) {
		for _, d := range f.files[path].documents {
			first := all[d.ref]
			switch {
			case d.object != nil && f.Namespace != "" && d.ref.Namespace != f.Namespace && slices.Contains(f.reader.Kinds, d.ref.Kind) && d.ref.Namespace != "":
			case first == nil:
				all[d.ref], from[d.ref] = d, path
			case !first.equal(d):
				disputed = append(disputed, d.ref)
				faults = append(faults, fmt.Errorf("%s: line %d: %s is also in %s at line %d, and differs; keep one", path, d.line, d.ref, from[d.ref], first.line))
			}
		}
	}
	for _, ref := range disputed {
		delete(all, ref)
	}
	return all, errors.Join(faults...)
}

func (d *document) equal(o *document) bool {
	return d == o || o != nil && reflect.DeepEqual(d.object, o.object) && reflect.DeepEqual(d.config, o.config)
}

func (f *Files) apply(scanErr error) error {
	all, err := f.gather()
	if err = errors.Join(scanErr, err); err != nil {
		f.setReadable(false)
	}
	var changed []claim.Ref
	for ref, d := range all {
		if !d.equal(f.applied[ref]) {
			changed = append(changed, ref)
		}
		f.applied[ref] = d
	}
	for ref := range f.applied {
		if all[ref] == nil && err == nil {
			changed = append(changed, ref)
			delete(f.applied, ref)
		}
	}
	f.tell(changed)
	if err == nil {
		f.setReadable(true)
	}
	if !f.synced {
		f.synced = true
		f.Engine.Synced()
	}
	return err
}

func (f *Files) setReadable(ok bool) {
	for _, kind := range f.reader.Kinds {
		f.Engine.SetReadable(kind, ok)
	}
}

// tell passes on related objects first, so that no claim is made of half a change,
// and removals last, so that a name which moves to another object never lapses.
func (f *Files) tell(changed []claim.Ref) {
	slices.SortFunc(changed, claim.Ref.Compare)
	configured := !f.synced
	for _, ref := range changed {
		configured = configured || ref.Kind == "Secret" || ref.Kind == "DNSProvider"
		if slices.Contains(source.RelatedKinds(), ref.Kind) {
			var related *source.Related
			if d := f.applied[ref]; d != nil {
				related = f.reader.Relate(d.object)
			}
			f.index.SetRelated(ref, related)
		}
	}
	for _, kind := range source.RelatedKinds() {
		f.index.Loaded(kind, nil)
	}
	if configured {
		f.tellProviders()
	}
	changed = slices.DeleteFunc(changed, func(ref claim.Ref) bool { return !slices.Contains(f.reader.Kinds, ref.Kind) })
	for _, ref := range changed {
		if d := f.applied[ref]; d != nil {
			f.index.Set(ref, f.reader.Read(ref.Kind, d.object, nil))
		}
	}
	for _, ref := range changed {
		if f.applied[ref] == nil {
			f.index.Set(ref, nil)
		}
	}
}

func (f *Files) tellProviders() {
	var objects []*unstructured.Unstructured
	for _, ref := range slices.SortedFunc(maps.Keys(f.applied), claim.Ref.Compare) {
		if config := f.applied[ref].config; config != nil {
			objects = append(objects, config)
		}
	}
	f.Providers(objects)
}

// Watch reads the files as they change, until ctx ends. It passes each
// reading's result to done.
func (f *Files) Watch(ctx context.Context, done func(error)) {
	var changes <-chan fsnotify.Event
	var overflows <-chan error
	watcher, err := fsnotify.NewWatcher()
	if err == nil {
		defer watcher.Close()
		changes, overflows = watcher.Events, watcher.Errors
	} else {
		f.Log.Warn("cannot watch the files; polling them", "every", poll, "error", err)
	}
	for {
		for _, folder := range f.folders {
			if watcher != nil {
				_ = watcher.Add(folder) // Polling covers a folder that cannot be watched.
			}
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(poll):
		case err := <-overflows:
			f.Log.Debug("changes may have been missed; reading all files", "error", err)
		case <-changes:
			for wait := time.After(quiet); wait != nil; {
				select {
				case <-changes:
				case <-wait:
					wait = nil
				}
			}
		}
		done(f.Read())
	}
}
