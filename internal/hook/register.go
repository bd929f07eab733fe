package hook

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"maps"
	"slices"
	"sync/atomic"
	"time"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	extensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/dynamic"
	"k8s.io/utils/ptr"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/wait"
)

const (
	// caCheckInterval is how often the CA file is read, and registerInterval how often the cluster is.
	caCheckInterval  = time.Second
	registerInterval = 30 * time.Second
	registerTimeout  = 10 * time.Second
	servicePort      = int32(443)
)

var errNotYetRegistered = errors.New("not yet registered")

// registrar describes the objects that tell the API server to call the webhooks.
type registrar struct {
	*webhooks
	client                   dynamic.Interface
	log                      *slog.Logger
	configuration, namespace string
}

// registration keeps one of those objects up to date.
type registration struct {
	api    dynamic.ResourceInterface
	log    *slog.Logger
	gvk    schema.GroupVersionKind
	name   string
	caFile string
	// edit makes the object as it should be.
	edit func(o *unstructured.Unstructured, caBundle []byte) error
	// create says that a missing object is created; otherwise it is an error.
	create bool
	// cleanUpOnly says that no hook needs the object, and edit only removes what earlier hooks left in it.
	cleanUpOnly bool

	// problem says why the object does not have the current CA. It is unset before the first attempt, and points to nil after a success.
	problem atomic.Pointer[error]
}

func (r *registrar) registrations() []*registration {
	all := []*registration{
		r.admissionRegistration(typeValidating, "validatingwebhookconfigurations"),
		r.admissionRegistration(typeMutating, "mutatingwebhookconfigurations"),
	}
	for _, name := range slices.Sorted(maps.Keys(r.conversions)) {
		all = append(all, r.conversionRegistration(r.conversions[name]))
	}
	return all
}

func (r *registrar) admissionRegistration(t contextType, resource string) *registration {
	admissions := slices.DeleteFunc(slices.Clone(r.admissions), func(a *admissionWebhook) bool { return a.contextType != t })
	reg := &registration{
		api: r.client.Resource(registrationv1.SchemeGroupVersion.WithResource(resource)), log: r.log,
		gvk: registrationv1.SchemeGroupVersion.WithKind(string(t) + "WebhookConfiguration"), name: r.configuration,
		caFile: r.admissionServer.CAFile, create: len(admissions) > 0, cleanUpOnly: len(admissions) == 0,
	}
	if reg.cleanUpOnly {
		reg.edit = r.removeOwnWebhooks
		return reg
	}
	// A mutating webhook has the fields of a validating one, and one more.
	type webhook struct {
		registrationv1.ValidatingWebhook
		ReinvocationPolicy registrationv1.ReinvocationPolicyType `json:"reinvocationPolicy,omitempty"`
	}
	reg.edit = func(o *unstructured.Unstructured, caBundle []byte) error {
		var list []webhook
		for _, a := range admissions {
			w := webhook{ValidatingWebhook: a.webhook}
			w.FailurePolicy = &a.failurePolicy
			w.ClientConfig = registrationv1.WebhookClientConfig{CABundle: caBundle, Service: &registrationv1.ServiceReference{
				Namespace: r.namespace, Name: r.admissionServer.Service, Path: new(a.path()), Port: new(servicePort),
			}}
			if t == typeMutating {
				w.ReinvocationPolicy = registrationv1.NeverReinvocationPolicy
			}
			list = append(list, w)
		}
		return setField(o, list, "webhooks")
	}
	return reg
}

// removeOwnWebhooks removes those that lead to this process. With no hook behind them, they would block every request that they match.
func (r *registrar) removeOwnWebhooks(o *unstructured.Unstructured, _ []byte) error {
	list, found, err := unstructured.NestedSlice(o.Object, "webhooks")
	if !found {
		return err
	}
	o.Object["webhooks"] = slices.DeleteFunc(list, func(element any) bool {
		webhook, _ := element.(map[string]any)
		namespace, _, _ := unstructured.NestedString(webhook, "clientConfig", "service", "namespace")
		name, _, _ := unstructured.NestedString(webhook, "clientConfig", "service", "name")
		return namespace == r.namespace && name == r.admissionServer.Service
	})
	return nil
}

func (r *registrar) conversionRegistration(c *conversionWebhook) *registration {
	return &registration{
		api: r.client.Resource(extensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions")), log: r.log,
		gvk: extensionsv1.SchemeGroupVersion.WithKind("CustomResourceDefinition"), name: c.crdName, caFile: r.conversionServer.CAFile,
		edit: func(o *unstructured.Unstructured, caBundle []byte) error {
			return setField(o, extensionsv1.CustomResourceConversion{
				Strategy: extensionsv1.WebhookConverter,
				Webhook: &extensionsv1.WebhookConversion{
					ConversionReviewVersions: []string{"v1"},
					ClientConfig: &extensionsv1.WebhookClientConfig{CABundle: caBundle, Service: &extensionsv1.ServiceReference{
						Namespace: r.namespace, Name: r.conversionServer.Service, Path: new(c.path()), Port: new(servicePort),
					}},
				},
			}, "spec", "conversion")
		},
	}
}

func setField(o *unstructured.Unstructured, value any, path ...string) error {
	text, err := json.Marshal(value)
	if err != nil {
		return err
	}
	var untyped any
	if err := utiljson.Unmarshal(text, &untyped); err != nil {
		return err
	}
	return unstructured.SetNestedField(o.Object, untyped, path...)
}

func (r *registration) String() string { return r.gvk.Kind + " " + r.name }

func (r *registration) checkRegistered() error {
	if r.cleanUpOnly {
		return nil
	}
	return ptr.Deref(r.problem.Load(), errNotYetRegistered)
}

// keepCurrent returns when ctx has ended.
func (r *registration) keepCurrent(ctx context.Context) {
	if r.cleanUpOnly {
		r.cleanUp(ctx)
		return
	}
	var registeredCA []byte
	var lastError string
	for failures := 0; ctx.Err() == nil; {
		caBundle, err := readCAFile(r.caFile)
		if err == nil {
			err = r.apply(ctx, caBundle)
		}
		if err == nil {
			registeredCA, lastError, failures = caBundle, "", 0
			r.problem.Store(new(error))
			r.waitForNextCheck(ctx, caBundle)
			continue
		}
		if apierrors.IsForbidden(err) {
			err = fmt.Errorf("allow the hooks' ServiceAccount to list and update it, and to create a webhook configuration: %w", err)
		}
		// Once the CA is registered, a failure does not make the pod unready: it can still answer the API server.
		if registeredCA == nil || !bytes.Equal(caBundle, registeredCA) {
			r.problem.Store(&err)
		}
		if err.Error() != lastError && ctx.Err() == nil && !apierrors.IsConflict(err) {
			lastError = err.Error()
			r.log.Error("cannot register the webhooks; still trying", "object", r.String(), "error", err)
		}
		failures++
		wait.Sleep(ctx, fault.Backoff(250*time.Millisecond, 8*time.Second, failures))
	}
}

// waitForNextCheck returns after registerInterval, or as soon as the CA changes.
func (r *registration) waitForNextCheck(ctx context.Context, caBundle []byte) {
	for range registerInterval / caCheckInterval {
		if !wait.Sleep(ctx, caCheckInterval) {
			return
		}
		if current, err := readCAFile(r.caFile); err == nil && !bytes.Equal(current, caBundle) {
			return
		}
	}
}

// cleanUp removes the webhooks of earlier hooks. An install without a certificate, or without
// rights on the object, cannot have registered any.
func (r *registration) cleanUp(ctx context.Context) {
	if _, err := readCAFile(r.caFile); err != nil {
		return
	}
	for failures := 1; ctx.Err() == nil; failures++ {
		err := r.apply(ctx, nil)
		if err == nil || apierrors.IsNotFound(err) || apierrors.IsForbidden(err) {
			return
		}
		wait.Sleep(ctx, fault.Backoff(time.Second, registerInterval, failures))
	}
}

// apply writes the object only if edit changes it.
func (r *registration) apply(ctx context.Context, caBundle []byte) error {
	ctx, cancel := context.WithTimeout(ctx, registerTimeout)
	defer cancel()
	stored, err := r.read(ctx)
	missing := apierrors.IsNotFound(err) && r.create
	if missing {
		stored = &unstructured.Unstructured{}
		stored.SetGroupVersionKind(r.gvk)
		stored.SetName(r.name)
	} else if err != nil {
		return err
	}
	wanted := stored.DeepCopy()
	if err := r.edit(wanted, caBundle); err != nil || equality.Semantic.DeepEqual(stored, wanted) {
		return err
	}
	if missing {
		_, err = r.api.Create(ctx, wanted, metav1.CreateOptions{})
	} else {
		_, err = r.api.Update(ctx, wanted, metav1.UpdateOptions{})
	}
	if err == nil {
		r.log.Info("updated the registration of the webhooks", "object", r.String())
	}
	return err
}

// read tries a list and then a get, because roles written for shell-operator allow one or the other.
func (r *registration) read(ctx context.Context) (*unstructured.Unstructured, error) {
	list, err := r.api.List(ctx, metav1.ListOptions{FieldSelector: nameField + "=" + r.name})
	switch {
	case apierrors.IsForbidden(err):
		return r.api.Get(ctx, r.name, metav1.GetOptions{})
	case err != nil:
		return nil, err
	case len(list.Items) == 0:
		return nil, apierrors.NewNotFound(schema.GroupResource{Resource: r.gvk.Kind}, r.name)
	}
	return &list.Items[0], nil
}
