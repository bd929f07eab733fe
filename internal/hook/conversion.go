package hook

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"time"

	extensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// maxConversionBytes limits a ConversionReview and a hook's response. Either can hold a whole list.
	maxConversionBytes = 64 << 20
	// conversionTimeout is how long the API server waits for a conversion.
	conversionTimeout = 30 * time.Second
)

// conversionStep is a rule with the hook that carries it out.
type conversionStep struct {
	conversionRule
	hook    *hook
	binding *binding
}

// conversionWebhook answers the requests for one CRD, with the rules of all hooks.
type conversionWebhook struct {
	crdName string
	steps   []conversionStep
	caller  *webhookCaller
}

func (c *conversionWebhook) path() string { return "/" + c.crdName }

func (c *conversionWebhook) addStep(step conversionStep) error {
	for _, other := range c.steps {
		if withoutGroup(other.FromVersion) == withoutGroup(step.FromVersion) && withoutGroup(other.ToVersion) == withoutGroup(step.ToVersion) {
			return fmt.Errorf("hooks %s and %s both convert %s from %s to %s; keep one", other.hook.name, step.hook.name, c.crdName, step.FromVersion, step.ToVersion)
		}
	}
	c.steps = append(c.steps, step)
	return nil
}

// shortestChain returns the fewest steps that lead from one version to another. Neither version has a group.
func (c *conversionWebhook) shortestChain(from, to string) ([]conversionStep, error) {
	chains := map[string][]conversionStep{from: nil}
	for reached := []string{from}; len(reached) > 0; reached = reached[1:] {
		version := reached[0]
		if version == to {
			return chains[version], nil
		}
		for _, step := range c.steps {
			next := withoutGroup(step.ToVersion)
			if _, seen := chains[next]; !seen && withoutGroup(step.FromVersion) == version {
				chains[next] = append(slices.Clone(chains[version]), step)
				reached = append(reached, next)
			}
		}
	}
	return nil, fmt.Errorf("no hook or chain of hooks converts %s from %s to %s", c.crdName, from, to)
}

func (c *conversionWebhook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := withAnswerDeadline(r, conversionTimeout)
	defer cancel()
	var review extensionsv1.ConversionReview
	_, err := readReview(w, r, maxConversionBytes, &review)
	if err == nil && review.Request == nil {
		err = errors.New("it has no request")
	}
	if err != nil {
		http.Error(w, "cannot read the ConversionReview: "+err.Error(), http.StatusBadRequest)
		return
	}
	response := &extensionsv1.ConversionResponse{UID: review.Request.UID, Result: metav1.Status{Status: metav1.StatusSuccess}}
	if response.ConvertedObjects, err = c.convert(ctx, review); err != nil {
		response.Result = metav1.Status{Status: metav1.StatusFailure, Message: err.Error()}
	}
	writeJSON(w, extensionsv1.ConversionReview{TypeMeta: review.TypeMeta, Response: response})
}

// convert keeps the order of the objects. A list can mix stored versions, and each version takes its own chain.
func (c *conversionWebhook) convert(ctx context.Context, review extensionsv1.ConversionReview) ([]runtime.RawExtension, error) {
	objects := slices.Clone(review.Request.Objects)
	desired, err := schema.ParseGroupVersion(review.Request.DesiredAPIVersion)
	if err != nil {
		return nil, err
	}
	indexesByVersion := map[string][]int{}
	for i, o := range objects {
		header, err := headerOf(o)
		if err != nil {
			return nil, err
		}
		version := withoutGroup(header.APIVersion)
		indexesByVersion[version] = append(indexesByVersion[version], i)
	}
	for _, version := range slices.Sorted(maps.Keys(indexesByVersion)) {
		chain, err := c.shortestChain(version, desired.Version)
		if err != nil {
			return nil, err
		}
		var batch []runtime.RawExtension
		for _, i := range indexesByVersion[version] {
			batch = append(batch, objects[i])
		}
		for _, step := range chain {
			target := schema.GroupVersion{Group: desired.Group, Version: withoutGroup(step.ToVersion)}
			request := &extensionsv1.ConversionRequest{UID: review.Request.UID, DesiredAPIVersion: target.String(), Objects: batch}
			if batch, err = c.runStep(ctx, step, extensionsv1.ConversionReview{TypeMeta: review.TypeMeta, Request: request}); err != nil {
				return nil, err
			}
		}
		for n, i := range indexesByVersion[version] {
			objects[i] = batch[n]
		}
	}
	return objects, nil
}

// conversionAnswer is what a hook writes to CONVERSION_RESPONSE_PATH.
type conversionAnswer struct {
	FailedMessage    string                 `json:"failedMessage"`
	ConvertedObjects []runtime.RawExtension `json:"convertedObjects"`
}

func (c *conversionWebhook) runStep(ctx context.Context, step conversionStep, review extensionsv1.ConversionReview) ([]runtime.RawExtension, error) {
	reviewJSON, err := json.Marshal(review)
	if err != nil {
		return nil, err
	}
	var answer conversionAnswer
	err = c.caller.call(ctx, webhookRun{
		hook: step.hook, binding: step.binding,
		context: bindingContext{Type: typeConversion, FromVersion: step.FromVersion, ToVersion: step.ToVersion, Review: reviewJSON},
		output: runOutput{
			responseVariable: conversionVariable, maxResponseBytes: maxConversionBytes,
			parseResponse: func(text []byte) error { return answer.parse(text, review.Request) },
		},
	})
	if err != nil {
		return nil, err
	}
	if answer.FailedMessage != "" {
		return nil, fmt.Errorf("hook %s: %s", step.hook.name, answer.FailedMessage)
	}
	return answer.ConvertedObjects, nil
}

// parse checks each step, because the API server sees only the end of a chain and cannot say which hook was wrong.
func (a *conversionAnswer) parse(text []byte, request *extensionsv1.ConversionRequest) error {
	if err := json.Unmarshal(text, a); err != nil || a.FailedMessage != "" {
		return explainJSONError(err)
	}
	if len(a.ConvertedObjects) != len(request.Objects) {
		return fmt.Errorf("convertedObjects has %d objects, but the request has %d", len(a.ConvertedObjects), len(request.Objects))
	}
	for i, converted := range a.ConvertedObjects {
		before, err1 := headerOf(request.Objects[i])
		after, err2 := headerOf(converted)
		switch err := errors.Join(err1, err2); {
		case err != nil:
			return fmt.Errorf("convertedObjects[%d]: %w", i, err)
		case withoutGroup(after.APIVersion) != withoutGroup(request.DesiredAPIVersion):
			return fmt.Errorf("convertedObjects[%d] has apiVersion %q, not %s", i, after.APIVersion, request.DesiredAPIVersion)
		case after.Kind != before.Kind || after.Metadata != before.Metadata:
			return fmt.Errorf("convertedObjects[%d] must keep the kind, name, namespace and uid of objects[%d]", i, i)
		}
	}
	return nil
}

// objectHeader is what identifies an object.
type objectHeader struct {
	metav1.TypeMeta
	Metadata struct {
		Name      string    `json:"name"`
		Namespace string    `json:"namespace"`
		UID       types.UID `json:"uid"`
	} `json:"metadata"`
}

func headerOf(o runtime.RawExtension) (header objectHeader, err error) {
	err = json.Unmarshal(o.Raw, &header)
	return header, explainJSONError(err)
}
