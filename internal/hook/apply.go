package hook

import (
	"context"
	"errors"
	"fmt"
	"time"

	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/base/wait"
)

// patchTimeout bounds one operation, the wait of a Delete included.
const patchTimeout = 30 * time.Second

// applyAll applies patches in order. One that fails does not stop the later ones.
func (c *cluster) applyAll(ctx context.Context, patches []patch) error {
	var problems []error
	for _, p := range patches {
		if ctx.Err() != nil {
			return ctx.Err()
		}
		if err := c.apply(ctx, p); err != nil {
			problems = append(problems, fmt.Errorf("%s: %s: %w", patchVariable, p, err))
		}
	}
	if len(problems) > 1 {
		return fmt.Errorf("%w (and %d more operations failed)", problems[0], len(problems)-1)
	}
	return errors.Join(problems...)
}

func (c *cluster) apply(ctx context.Context, p patch) error {
	api, err := c.endpoint(p)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, patchTimeout)
	defer cancel()
	switch p.operation {
	case opCreate, opCreateIfNotExists, opCreateOrUpdate:
		return p.create(ctx, api)
	case opDelete:
		return client.IgnoreNotFound(p.deleteAndWait(ctx, api))
	case opDeleteInBackground:
		return client.IgnoreNotFound(p.delete(ctx, api, metav1.DeletePropagationBackground))
	case opDeleteNonCascading:
		return client.IgnoreNotFound(p.delete(ctx, api, metav1.DeletePropagationOrphan))
	case opJQPatch:
		err = p.update(ctx, api, p.filtered)
	case opMergePatch:
		_, err = api.Patch(ctx, p.name, types.MergePatchType, p.body, metav1.PatchOptions{}, p.subresources...)
	case opJSONPatch:
		_, err = api.Patch(ctx, p.name, types.JSONPatchType, p.body, metav1.PatchOptions{}, p.subresources...)
	}
	if p.ignoreMissing {
		return client.IgnoreNotFound(err)
	}
	return err
}

func (c *cluster) endpoint(p patch) (dynamic.ResourceInterface, error) {
	r, err := c.resolve(p.apiVersion, p.kind)
	switch {
	case err != nil:
		return nil, err
	case !r.namespaced:
		return c.dynamic.Resource(r.gvr), nil
	case p.namespace == "":
		return nil, errors.New("namespace is required for this kind")
	}
	return c.dynamic.Resource(r.gvr).Namespace(p.namespace), nil
}

func (p patch) create(ctx context.Context, api dynamic.ResourceInterface) error {
	o := p.object.DeepCopy()
	o.SetResourceVersion("") // a copy of a watched object has one
	_, err := api.Create(ctx, o, metav1.CreateOptions{})
	switch {
	case !apierrors.IsAlreadyExists(err) || p.operation == opCreate:
		return err
	case p.operation == opCreateIfNotExists:
		return nil
	}
	return p.update(ctx, api, func(_ context.Context, old *unstructured.Unstructured) (*unstructured.Unstructured, error) {
		o.SetResourceVersion(old.GetResourceVersion())
		return o, nil
	})
}

type editFunc func(context.Context, *unstructured.Unstructured) (*unstructured.Unstructured, error)

func (p patch) update(ctx context.Context, api dynamic.ResourceInterface, edit editFunc) error {
	return retry.RetryOnConflict(retry.DefaultBackoff, func() error {
		old, err := api.Get(ctx, p.name, metav1.GetOptions{}, p.subresources...)
		if err != nil {
			return err
		}
		next, err := edit(ctx, old)
		if err != nil || equality.Semantic.DeepEqual(old, next) {
			return err
		}
		_, err = api.Update(ctx, next, metav1.UpdateOptions{}, p.subresources...)
		return err
	})
}

func (p patch) filtered(ctx context.Context, old *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	o, err := objectOf(old)
	if err != nil {
		return nil, err
	}
	text, err := p.filter.apply(ctx, o)
	if err != nil {
		return nil, err
	}
	next := &unstructured.Unstructured{}
	if next.UnmarshalJSON(text) != nil || next.GetName() != old.GetName() {
		return nil, errors.New("jqFilter must give the whole object, under the same name")
	}
	return next, nil
}

func (p patch) delete(ctx context.Context, api dynamic.ResourceInterface, policy metav1.DeletionPropagation) error {
	return api.Delete(ctx, p.name, metav1.DeleteOptions{PropagationPolicy: &policy}, p.subresources...)
}

func (p patch) deleteAndWait(ctx context.Context, api dynamic.ResourceInterface) error {
	if err := p.delete(ctx, api, metav1.DeletePropagationForeground); err != nil {
		return err
	}
	for wait.Sleep(ctx, 200*time.Millisecond) {
		// An object that is not being deleted is a new one of the same name.
		if o, err := api.Get(ctx, p.name, metav1.GetOptions{}); err != nil || o.GetDeletionTimestamp() == nil {
			return err
		}
	}
	return fmt.Errorf("it is still there after %s; look at its finalizers, or use DeleteInBackground", patchTimeout)
}
