package operator

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"sync/atomic"

	"github.com/spf13/pflag"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/signpost-dev/signpost/internal/base/flagtype"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/publish/manifest"
	"github.com/signpost-dev/signpost/internal/publish/source"
	"github.com/signpost-dev/signpost/internal/publish/watch"
)

// SourcesConfig says which objects are read, and from where.
type SourcesConfig struct {
	// Options is completed from the flags that were given.
	Options source.Options
	// Files stand in for a cluster.
	Files []string

	kinds, templates              []string
	publish                       string
	labelFilter, annotationFilter string
}

// AddFlags adds the part's flags.
func (c *SourcesConfig) AddFlags(fs *pflag.FlagSet) {
	c.publish = "annotated"
	fs.StringArrayVarP(&c.Files, "filename", "f", nil, "read manifests from this file or folder, or with - from standard input, in place of a cluster; needs --owner (repeatable)")
	fs.Var(flagtype.List(&c.kinds, flagtype.Text), "sources", "the kinds that may ask for names, such as service,ingress; \"default\" leaves out node, pod and the kinds of OpenShift, Contour, Kong, Ambassador, Gloo, Skipper and F5, and \"all\" includes them")
	fs.Var(flagtype.One(&c.publish, flagtype.OneOf("annotated", "all")), "publish", "annotated, to publish only the objects that ask for it, or all, to take every host in every spec")
	fs.StringArrayVar(&c.templates, "fqdn-template", nil, "Go template that names objects without a name, such as {{.Name}}.example.com; they must ask to be published, unless --publish=all (repeatable)")
	fs.BoolVar(&c.Options.CombineTemplate, "combine-fqdn-annotation", false, "use --fqdn-template also for objects that have a name")
	fs.StringVar(&c.labelFilter, "label-filter", "", "read only the objects whose labels match this selector")
	fs.StringVar(&c.annotationFilter, "annotation-filter", "", "read only the objects whose annotations match this selector")
	fs.StringVar(&c.Options.OpenShiftRouter, "openshift-router-name", "", "publish OpenShift Routes at this router (default: the first that admits each)")
	fs.Var(flagtype.List(&c.Options.IngressClasses, flagtype.Text), "ingress-class", "read only the Ingresses of this class (repeatable)")
}

// FromFiles reports whether manifests stand in for a cluster.
func (c *SourcesConfig) FromFiles() bool { return len(c.Files) > 0 }

func (c *SourcesConfig) options() (o source.Options, err error) {
	o = c.Options
	o.PublishAll = o.PublishAll || c.publish == "all"
	if len(c.kinds) > 0 {
		if o.Kinds, err = source.ParseKinds(c.kinds); err != nil {
			return o, fmt.Errorf("--sources: %w", err)
		}
	}
	if len(c.templates) > 0 {
		if o.NameTemplate, err = source.ParseTemplate(c.templates...); err != nil {
			return o, fmt.Errorf("--fqdn-template: %w", err)
		}
	}
	if c.labelFilter != "" {
		if o.LabelFilter, err = labels.Parse(c.labelFilter); err != nil {
			return o, fmt.Errorf("--label-filter: %w", err)
		}
	}
	if c.annotationFilter != "" {
		if o.AnnotationFilter, err = labels.Parse(c.annotationFilter); err != nil {
			return o, fmt.Errorf("--annotation-filter: %w", err)
		}
	}
	return o, nil
}

func (o *Operator) wireSources(context.Context) error {
	if len(o.Config.Hostnames) > 0 {
		return o.wireHostnames()
	}
	options, err := o.Config.Sources.options()
	if err != nil {
		return err
	}
	sink := loggingEngine{o.Engine, o.Env.Log}
	if !o.Config.Sources.FromFiles() {
		o.Unread, err = watch.Add(o.Env, source.NewReader(options), sink)
		return err
	}
	return o.wireFiles(manifest.New(manifest.Config{
		Paths: o.Config.Sources.Files, Namespace: o.Env.Namespace, Options: options,
		Engine: sink, Providers: o.providersFromFiles, Log: o.Env.Log,
	}))
}

func (o *Operator) wireFiles(files *manifest.Files) error {
	for _, path := range files.Paths {
		if _, err := os.Stat(path); path != "-" && err != nil {
			return fmt.Errorf("-f %s: %w", path, errors.Unwrap(err))
		}
	}
	if o.Config.Engine.Once {
		o.Env.Go(func(context.Context) error { return files.ReadOnce() })
		return nil
	}
	var lastErr atomic.Pointer[error]
	lastErr.Store(new(error))
	noteResult := func(err error) {
		switch before := *lastErr.Swap(&err); {
		case err != nil && fmt.Sprint(before) != err.Error():
			o.Env.Log.Warn("a manifest cannot be read; what it held is kept, and no object is taken to be gone", "error", err)
		case err == nil && before != nil:
			o.Env.Log.Info("all manifests can be read again")
		}
	}
	o.Unread = func() []error {
		if err := *lastErr.Load(); err != nil {
			return []error{err}
		}
		return nil
	}
	o.Env.AddReadyCheck("manifests", func() error { return *lastErr.Load() })
	o.Env.Go(func(ctx context.Context) error {
		noteResult(files.Read())
		files.Watch(ctx, noteResult)
		return nil
	})
	return nil
}

// loggingEngine logs the problems of objects, since not every install has events.
type loggingEngine struct {
	*engine.Engine
	log *slog.Logger
}

func (e loggingEngine) Put(o *claim.Object, seen bool) {
	e.logProblems(o)
	e.Engine.Put(o, seen)
}

func (e loggingEngine) PutAll(objects []*claim.Object) {
	for _, o := range objects {
		e.logProblems(o)
	}
	e.Engine.PutAll(objects)
}

func (e loggingEngine) logProblems(o *claim.Object) {
	for _, p := range o.Problems {
		if p.Reason != claim.ReasonPending && p.Reason != claim.ReasonWaitingForTarget && p.Reason != claim.ReasonSourceUnreadable {
			e.log.Warn("an object has a problem", "object", o.String(), "reason", p.Reason, "cause", p.Message)
		}
	}
}
