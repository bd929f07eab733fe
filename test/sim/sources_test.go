package sim

import (
	"encoding/json"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/publish/manifest"
	"github.com/signpost-dev/signpost/internal/publish/source"
)

// objectStore is where an install's objects are: a cluster, or a folder. It feeds them to the engine through the real sources.
type objectStore interface {
	// connect has a new engine read all objects, and disconnect ends that.
	connect(e *engine.Engine, options source.Options)
	disconnect()
	// put replaces object i, or with nil, deletes it. flush returns when the engine has all that it can read.
	put(i int, o *object)
	flush()
	// toggleFault makes object i, and maybe others, unreadable, or readable again.
	toggleFault(i int)
	unreadable(i int) bool
	// looksDeleted reports whether a new engine cannot tell that object i exists.
	looksDeleted(i int) bool
}

const allObjects = randomObjects + bulkObjects

// cluster does what the watches of a cluster do.
type cluster struct {
	objects [allObjects + 1]*object
	failing map[claim.Kind]bool

	engine *engine.Engine
	reader *source.Reader
	index  *source.Index
}

func (c *cluster) connect(e *engine.Engine, options source.Options) {
	c.engine, c.reader = e, source.NewReader(options)
	c.index = source.NewIndex(c.reader, e, nil)
	for _, kind := range source.RelatedKinds() {
		c.index.Loaded(kind, nil)
	}
	for _, kind := range kinds[1:] {
		c.list(kind)
	}
	e.Synced()
}

func (c *cluster) disconnect() { c.engine = nil }

func (c *cluster) list(kind claim.Kind) {
	if !c.failing[kind] {
		c.index.BeginListing(kind)
		for i, o := range c.objects {
			if o != nil && o.ref.Kind == kind {
				c.send(i)
			}
		}
		c.index.EndListing(kind)
	}
	c.engine.SetReadable(kind, !c.failing[kind])
}

func (c *cluster) send(i int) {
	ref := refOf(i)
	var request *source.Request
	if o := c.objects[i]; o != nil {
		decoded := source.APIOf(ref.Kind).New()
		request = c.reader.Read(ref.Kind, decoded, json.Unmarshal(o.manifest(), decoded))
	}
	c.index.Set(ref, request)
}

func (c *cluster) put(i int, o *object) {
	if c.objects[i] = o; c.engine != nil && !c.unreadable(i) {
		c.send(i)
	}
}

func (c *cluster) flush() {}

func (c *cluster) toggleFault(i int) {
	kind := refOf(i).Kind
	if c.failing[kind] = !c.failing[kind]; c.engine != nil {
		c.list(kind)
	}
}

func (c *cluster) unreadable(i int) bool { return c.failing[refOf(i).Kind] }

func (c *cluster) looksDeleted(int) bool { return false }

// folder has one file for each object.
type folder struct {
	path    string
	objects [allObjects + 1]*object
	damaged [allObjects + 1]bool
	files   *manifest.Files
}

func (f *folder) connect(e *engine.Engine, options source.Options) {
	f.write("empty.yaml", []byte("# so that the folder never looks unmounted\n"))
	f.files = manifest.New(manifest.Config{
		Paths: []string{f.path}, Options: options, Engine: e, Providers: func([]*unstructured.Unstructured, ...metav1.Object) {}, Log: slog.New(slog.DiscardHandler),
	})
	_ = f.files.Read() // Damaged files are part of the script.
}

func (f *folder) disconnect() { f.files = nil }

func (f *folder) write(name string, content []byte) {
	path := filepath.Join(f.path, name)
	time.Sleep(time.Microsecond) // Each version gets a time of its own.
	if err := os.WriteFile(path, content, 0o600); err != nil {
		panic(err)
	}
	if err := os.Chtimes(path, time.Now(), time.Now()); err != nil {
		panic(err)
	}
}

func (f *folder) put(i int, o *object) {
	f.objects[i], f.damaged[i] = o, f.damaged[i] && o != nil
	switch name := fmt.Sprintf("o%d.yaml", i); {
	case o == nil:
		_ = os.Remove(filepath.Join(f.path, name)) // It may never have existed.
	case f.looksDeleted(i):
		f.write(name, []byte("404: Not Found\n"))
	case f.damaged[i]:
		f.write(name, o.manifest()[:70])
	default:
		f.write(name, o.manifest())
	}
}

// flush reads twice, since a file that has shrunk or gone counts only after a while.
func (f *folder) flush() {
	if f.files != nil {
		_ = f.files.Read()
		time.Sleep(2 * time.Second)
		_ = f.files.Read()
	}
}

func (f *folder) toggleFault(i int) {
	f.damaged[i] = !f.damaged[i]
	f.put(i, f.objects[i])
	f.flush()
}

func (f *folder) unreadable(i int) bool { return f.damaged[i] }

func (f *folder) looksDeleted(i int) bool { return f.damaged[i] && i%2 == 0 }
