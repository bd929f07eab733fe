package work

import (
	"context"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/wait"
)

const (
	pageSize     = 250
	watchSeconds = 600
)

// Watch tells of changes to one resource by metadata alone, and keeps nothing,
// so that objects which do not matter cost no memory.
type Watch struct {
	Resource  schema.GroupVersionResource
	Namespace string
	// Changed hears of each change and, unless Missed is set, of each object at every fresh start.
	Changed func(*metav1.PartialObjectMetadata)
	// Missed, if set, is called in place of listing, whenever changes may have gone unseen.
	Missed func()
}

// Watch runs w until ctx ends.
func (c *Cluster) Watch(ctx context.Context, w Watch) {
	var version string
	for failures := 0; ctx.Err() == nil; {
		var err error
		began := time.Now()
		if version == "" {
			version, err = c.list(ctx, w)
		}
		if err == nil {
			version, err = c.follow(ctx, w, version)
		}
		if time.Since(began) > 5*time.Second {
			failures = 0
		}
		failures++
		limit := 8 * time.Second
		if apierrors.IsForbidden(err) {
			limit = 5 * time.Minute
		}
		if err != nil && failures == 2 {
			c.Log.Warn("cannot watch, and will keep trying", "resource", w.Resource.Resource, "error", err)
		}
		wait.Sleep(ctx, fault.Backoff(100*time.Millisecond, limit, failures))
	}
}

func (c *Cluster) list(ctx context.Context, w Watch) (version string, err error) {
	options := metav1.ListOptions{Limit: pageSize}
	if w.Missed != nil {
		// Only the version is wanted, and no object has this name.
		options.FieldSelector = "metadata.name=_"
	}
	for {
		call, cancel := context.WithTimeout(ctx, callTimeout)
		page, err := c.metadata.Resource(w.Resource).Namespace(w.Namespace).List(call, options)
		cancel()
		if err != nil {
			return "", err
		}
		if w.Missed != nil {
			w.Missed()
			return page.ResourceVersion, nil
		}
		for i := range page.Items {
			w.Changed(&page.Items[i])
		}
		if options.Continue = page.Continue; page.Continue == "" {
			return page.ResourceVersion, nil
		}
	}
}

// follow returns the version to go on from, which is empty if a fresh start is needed.
func (c *Cluster) follow(ctx context.Context, w Watch, version string) (string, error) {
	ctx, cancel := context.WithTimeout(ctx, watchSeconds*time.Second+callTimeout)
	defer cancel()
	stream, err := c.metadata.Resource(w.Resource).Namespace(w.Namespace).Watch(ctx,
		metav1.ListOptions{ResourceVersion: version, AllowWatchBookmarks: true, TimeoutSeconds: new(int64(watchSeconds))})
	if err != nil {
		return "", err
	}
	defer stream.Stop()
	for event := range stream.ResultChan() {
		object, ok := event.Object.(*metav1.PartialObjectMetadata)
		if !ok {
			return "", apierrors.FromObject(event.Object)
		}
		if version = object.ResourceVersion; event.Type != watch.Bookmark {
			w.Changed(object)
		}
	}
	return version, nil
}
