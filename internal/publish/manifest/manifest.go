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
	"slices"
	"time"

	"github.com/fsnotify/fsnotify"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/publish/source"
)

const (
	// debounce lets a burst of writes end before the files are read.
	debounce = 50 * time.Millisecond
	// shrinkDelay is how long a file must stay smaller, or missing, before that counts.
	shrinkDelay = 2 * time.Second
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
	// Providers takes all DNSProviders and Secrets, with the Namespaces and Services, whenever one of them changes.
	Providers func(configs []*unstructured.Unstructured, related ...metav1.Object)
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
	// scanErr is what is wrong with single files, and duplicatesErr what is wrong between them.
	scanErr, duplicatesErr error
	sink                   *seenSink
	synced                 bool
}

// New reads nothing yet.
func New(c Config) *Files {
	c.Options.AssumeAccepted = true
	f := &Files{Config: c, reader: source.NewReader(c.Options), files: map[string]*file{}, applied: map[claim.Ref]*document{}}
	f.sink = &seenSink{Sink: c.Engine}
	f.index = source.NewIndex(f.reader, f.sink, nil)
	return f
}

// seenSink passes on a change as seen only while seen is set.
type seenSink struct {
	source.Sink
	seen bool
}

func (s *seenSink) Put(o *claim.Object, seen bool)  { s.Sink.Put(o, seen && s.seen) }
func (s *seenSink) Delete(ref claim.Ref, seen bool) { s.Sink.Delete(ref, seen && s.seen) }

// Read tells the engine what has changed in the files, and returns what is wrong with them.
func (f *Files) Read() error {
	wasGood := f.scanErr == nil
	changed := f.scan(time.Now())
	if changed || !f.synced || wasGood != (f.scanErr == nil) {
		all, errs := f.gather()
		f.duplicatesErr = errors.Join(errs...)
		f.apply(all)
	}
	return errors.Join(f.scanErr, f.duplicatesErr)
}

// ReadOnce is Read for a single pass, which tells the engine nothing unless all files are good.
func (f *Files) ReadOnce() error {
	f.scan(time.Now())
	all, errs := f.gather()
	if err := errors.Join(append([]error{f.scanErr}, errs...)...); err != nil {
		return err
	}
	f.apply(all)
	return nil
}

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
	if err := f.doubt(missing, present, listings); err != nil {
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

// doubt returns the first reason to think that missing files were not deleted
// but unmounted. Files whose objects have all moved to others raise none.
func (f *Files) doubt(missing []string, present map[string]bool, listings []*listing) error {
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
			if err := l.doubt(path); err != nil {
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

// change is an object that is new, different or gone.
type change struct {
	claim.Ref
	// seen says that the object was read before. A first reading shows nothing
	// of what was edited meanwhile, even if it comes long after the start.
	seen bool
}

// apply passes on the documents. While any file is bad, no object is taken to be gone.
func (f *Files) apply(all map[claim.Ref]*document) {
	good := f.scanErr == nil && f.duplicatesErr == nil
	if !good {
		f.setReadable(false)
	}
	var changes []change
	for ref, d := range all {
		if before := f.applied[ref]; !d.equal(before) {
			changes = append(changes, change{ref, before != nil})
		}
		f.applied[ref] = d
	}
	for ref := range f.applied {
		if all[ref] == nil && good {
			changes = append(changes, change{ref, true})
			delete(f.applied, ref)
		}
	}
	f.send(changes)
	if good {
		f.setReadable(true)
	}
	if !f.synced {
		f.synced = true
		f.Engine.Synced()
	}
}

func (f *Files) setReadable(ok bool) {
	for _, kind := range f.reader.Kinds {
		f.Engine.SetReadable(kind, ok)
	}
}

// send passes on related objects first, so that no claim is made of half a change,
// and removals last, so that a name which moves to another object never lapses.
func (f *Files) send(changes []change) {
	slices.SortFunc(changes, func(a, b change) int { return a.Compare(b.Ref) })
	for _, c := range changes {
		f.sink.seen = c.seen
		f.setRelated(f.index, c.Ref, f.applied[c.Ref])
	}
	for _, kind := range source.RelatedKinds() {
		f.index.Loaded(kind, nil)
	}
	if !f.synced || slices.ContainsFunc(changes, func(c change) bool {
		return c.Kind == secretKind || c.Kind == providerKind || concernsProviders(c.Kind)
	}) {
		f.sendProviders()
	}
	for _, removals := range []bool{false, true} {
		for _, c := range changes {
			if d := f.applied[c.Ref]; (d == nil) == removals {
				f.sink.seen = c.seen
				f.setSource(f.index, c.Ref, d)
			}
		}
	}
}

var relatedKinds = source.RelatedKinds()

// setRelated does nothing for a kind that others do not look up. A nil document is a deletion.
func (f *Files) setRelated(index *source.Index, ref claim.Ref, d *document) {
	switch {
	case !slices.Contains(relatedKinds, ref.Kind):
	case d == nil:
		index.SetRelated(ref, nil)
	default:
		index.SetRelated(ref, f.reader.Relate(d.object))
	}
}

// setSource does nothing for a kind that may not claim names. A nil document is a deletion.
func (f *Files) setSource(index *source.Index, ref claim.Ref, d *document) {
	switch {
	case !slices.Contains(f.reader.Kinds, ref.Kind):
	case d == nil:
		index.Set(ref, nil)
	default:
		index.Set(ref, f.reader.Read(ref.Kind, d.object, nil))
	}
}

// concernsProviders is true for the kinds that allow rules and default targets look up.
func concernsProviders(kind claim.Kind) bool {
	return kind == source.Namespace || kind == claim.Service
}

func (f *Files) sendProviders() {
	var related []metav1.Object
	var objects []*unstructured.Unstructured
	for _, ref := range slices.SortedFunc(maps.Keys(f.applied), claim.Ref.Compare) {
		if config := f.applied[ref].config; config != nil {
			objects = append(objects, config)
		} else if concernsProviders(ref.Kind) {
			related = append(related, f.applied[ref].object)
		}
	}
	f.Providers(objects, related...)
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
			for wait := time.After(debounce); wait != nil; {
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
