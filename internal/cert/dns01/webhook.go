package dns01

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/rest"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// webhook is one of cert-manager's webhook solvers: a resource of an aggregated API.
type webhook struct {
	spec  *certmanager.Webhook
	scope Scope
}

func newWebhook(spec *certmanager.Webhook, scope Scope) (service, error) {
	// Both become part of a path that is called with signpost's rights.
	if len(validation.IsDNS1123Subdomain(spec.GroupName)) > 0 || spec.SolverName == "" || len(rest.IsValidPathSegmentName(spec.SolverName)) > 0 {
		return nil, errors.New("webhook needs the groupName and the solverName that its chart gives")
	}
	return webhook{spec, scope}, nil
}

// challengePayload is the body of the request and of the reply.
type challengePayload struct {
	Request  *challengeRequest `json:"request,omitempty"`
	Response *struct {
		Success bool
		Status  struct{ Message string }
	} `json:"response,omitempty"`
}

type challengeRequest struct {
	Action                  string                `json:"action"`
	Type                    string                `json:"type"`
	DNSName                 string                `json:"dnsName"`
	Key                     string                `json:"key"`
	ResourceNamespace       string                `json:"resourceNamespace"`
	ResolvedFQDN            string                `json:"resolvedFQDN"`
	ResolvedZone            string                `json:"resolvedZone"`
	AllowAmbientCredentials bool                  `json:"allowAmbientCredentials"`
	Config                  *runtime.RawExtension `json:"config,omitempty"`
}

func (webhook) check(string) error { return nil }

func (w webhook) present(ctx context.Context, r Record, zone record.Name) error {
	return w.call(ctx, "Present", r, zone)
}

func (w webhook) cleanUp(ctx context.Context, r Record, zone record.Name) error {
	return w.call(ctx, "CleanUp", r, zone)
}

func (w webhook) call(ctx context.Context, action string, r Record, zone record.Name) error {
	if zone == "" {
		return fmt.Errorf("the resolvers do not say which zone holds %s", r.Name)
	}
	body, err := json.Marshal(challengePayload{Request: &challengeRequest{
		Action: action, Type: "dns-01", DNSName: strings.TrimPrefix(r.Domain, "*."), Key: r.Value, ResourceNamespace: w.scope.Namespace,
		ResolvedFQDN: r.Name.FQDN(), ResolvedZone: zone.FQDN(), AllowAmbientCredentials: !w.scope.Tenant, Config: w.spec.Config,
	}})
	if err != nil {
		return err
	}
	group, name := w.spec.GroupName, w.spec.SolverName
	result := w.scope.API.Post().AbsPath("/apis", group, "v1alpha1", name).SetHeader("Content-Type", "application/json").SetHeader("Accept", "application/json").Body(body).Do(ctx)
	switch err := result.Error(); {
	case apierrors.IsForbidden(err):
		// No watch tells of a new role, so this is tried again.
		return fault.TryAgain(provider.ReasonAccessDenied,
			"signpost's service account needs the right to create %q in the API group %s; add the group to the chart's certificates.webhookSolverGroups", name, group)
	case apierrors.IsNotFound(err):
		return fmt.Errorf("the cluster does not serve %s in %s/v1alpha1; install the webhook, or correct groupName and solverName", name, group)
	case apierrors.IsServiceUnavailable(err):
		return fmt.Errorf("the APIService v1alpha1.%s is not available; check its pods, and that it has its CA (the chart's certificates.caInjection)", group)
	case err != nil:
		return fmt.Errorf("calling the webhook %s: %.300w", name, err)
	}
	var reply challengePayload
	if raw, _ := result.Raw(); json.Unmarshal(raw, &reply) != nil || reply.Response == nil {
		return fmt.Errorf("the reply of %s.%s is not that of a webhook solver", name, group)
	}
	if !reply.Response.Success {
		return fmt.Errorf("the webhook %s answered: %.600s", name, cmp.Or(reply.Response.Status.Message, "a failure with no message"))
	}
	return nil
}
