// Package manifest feeds the engine from files in place of a cluster.
//
// A file that cannot be read, does not parse or seems half-written is unknown,
// not empty: its objects stay as they were last read, and until all files are
// good again no object is taken to be gone.
package manifest

import (
	"context"
	"errors"
	"log/slog"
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

// Config says what to read, and where the objects go.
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
