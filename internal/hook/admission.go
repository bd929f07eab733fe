package hook

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"time"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	admissionv1 "k8s.io/api/admission/v1"
	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"
)

// maxAdmissionBytes limits an AdmissionReview, which holds two objects of at most 3 MiB each.
const maxAdmissionBytes = 16 << 20

func init() {
	// Each copy operation of a JSON patch can double an object. This is the API server's own limit.
	jsonpatch.AccumulatedCopySizeLimit = 3 << 20
}

// admissionWebhook answers the requests for one validating or mutating binding.
type admissionWebhook struct {
	*admissionBinding
	hook          *hook
	caller        *webhookCaller
	failurePolicy registrationv1.FailurePolicyType
}

var dotsAndDashes = regexp.MustCompile(`[.-]+`)

// path is the one that shell-operator uses, so that old and new pods both answer during a rolling update.
func (a *admissionWebhook) path() string {
	return "/hooks/" + dotsAndDashes.ReplaceAllString(a.name, "-")
}

func (a *admissionWebhook) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := withAnswerDeadline(r, time.Duration(*a.webhook.TimeoutSeconds)*time.Second)
	defer cancel()
	var review admissionv1.AdmissionReview
	body, err := readReview(w, r, maxAdmissionBytes, &review)
	if err == nil && review.Request == nil {
		err = errors.New("it has no request")
	}
	if err != nil {
		http.Error(w, "cannot read the AdmissionReview: "+err.Error(), http.StatusBadRequest)
		return
	}
	response := a.admit(ctx, review.Request, body)
	response.UID = review.Request.UID
	writeJSON(w, admissionv1.AdmissionReview{TypeMeta: review.TypeMeta, Response: response})
}

func (a *admissionWebhook) admit(ctx context.Context, request *admissionv1.AdmissionRequest, review json.RawMessage) *admissionv1.AdmissionResponse {
	var response *admissionv1.AdmissionResponse
	err := a.caller.call(ctx, webhookRun{
		hook: a.hook, binding: &a.binding, context: bindingContext{Type: a.contextType, Review: review},
		output: runOutput{
			responseVariable: admissionVariable, maxResponseBytes: maxAdmissionBytes, skipPatches: ptr.Deref(request.DryRun, false),
			parseResponse: func(text []byte) (err error) {
				response, err = a.parseResponse(text, request.Object.Raw)
				return err
			},
		},
	})
	switch {
	case err == nil:
		return response
	case errors.Is(err, errNoAnswerInTime) && a.failurePolicy == registrationv1.Ignore:
		// The API server would admit the request a moment later, without saying why.
		return &admissionv1.AdmissionResponse{Allowed: true, Warnings: []string{err.Error()}}
	}
	return &admissionv1.AdmissionResponse{Result: &metav1.Status{Code: http.StatusInternalServerError, Message: err.Error()}}
}

// parseResponse reads what the hook answered about object, which is empty for a deletion.
func (a *admissionWebhook) parseResponse(text, object []byte) (*admissionv1.AdmissionResponse, error) {
	var answer struct {
		Allowed  *bool    `json:"allowed"`
		Message  string   `json:"message"`
		Warnings []string `json:"warnings"`
		Patch    string   `json:"patch"`
	}
	if err := json.Unmarshal(text, &answer); err != nil {
		return nil, explainJSONError(err)
	}
	if answer.Allowed == nil {
		return nil, errors.New(`it needs "allowed": true or "allowed": false`)
	}
	response := &admissionv1.AdmissionResponse{Allowed: *answer.Allowed, Warnings: answer.Warnings}
	if !response.Allowed {
		response.Result = &metav1.Status{Code: http.StatusForbidden, Message: cmp.Or(answer.Message, "hook "+a.hook.name+" gave no reason")}
		return response, nil
	}
	if answer.Patch == "" {
		return response, nil
	}
	if a.contextType != typeMutating {
		return nil, errors.New("only a kubernetesMutating binding may answer with a patch")
	}
	patch, err := base64.StdEncoding.DecodeString(answer.Patch)
	if err != nil {
		return nil, fmt.Errorf("patch must be in base64: %w", err)
	}
	// The API server's own error about a bad patch would not name the hook.
	operations, err := jsonpatch.DecodePatch(patch)
	if err != nil {
		return nil, fmt.Errorf("patch is not a JSON patch: %w", explainJSONError(err))
	}
	if len(operations) == 0 {
		return response, nil
	}
	if len(object) == 0 {
		return nil, errors.New("the request has no object to patch")
	}
	if err := tryPatch(operations, object); err != nil {
		return nil, fmt.Errorf("patch does not apply to the object: %w", err)
	}
	response.Patch, response.PatchType = patch, new(admissionv1.PatchTypeJSONPatch)
	return response, nil
}

func tryPatch(operations jsonpatch.Patch, object []byte) (err error) {
	// The library panics on some malformed operations.
	defer func() {
		if recover() != nil {
			err = errors.New("an operation is malformed")
		}
	}()
	_, err = operations.Apply(object)
	return err
}
