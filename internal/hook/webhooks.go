package hook

import (
	"cmp"
	"context"
	"fmt"
	"net/http"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	"k8s.io/utils/ptr"

	"github.com/signpost-dev/signpost/internal/kube"
)

// webhooks is the admission and conversion bindings of all hooks, with the servers that answer for them.
type webhooks struct {
	admissions  []*admissionWebhook
	conversions map[string]*conversionWebhook // by CRD name
	// The two servers may be the same.
	admissionServer, conversionServer *webhookServer
}

func collectWebhooks(o Options, hooks []*hook, caller *webhookCaller) (*webhooks, error) {
	w := &webhooks{conversions: map[string]*conversionWebhook{}, admissionServer: &webhookServer{o.Admission, map[string]http.Handler{}}}
	if w.conversionServer = w.admissionServer; o.Conversion.Address != o.Admission.Address {
		w.conversionServer = &webhookServer{o.Conversion, map[string]http.Handler{}}
	}
	for _, h := range hooks {
		for _, b := range h.admissions {
			policy := registrationv1.Fail
			if o.IgnoreValidatingFailures && b.contextType == typeValidating {
				policy = registrationv1.Ignore
			}
			a := &admissionWebhook{admissionBinding: b, hook: h, caller: caller, failurePolicy: ptr.Deref(b.webhook.FailurePolicy, policy)}
			if other, taken := w.admissionServer.handlers[a.path()].(*admissionWebhook); taken {
				return nil, fmt.Errorf("binding %s of hook %s and binding %s of hook %s would share the path %s; rename one", other.name, other.hook.name, a.name, h.name, a.path())
			}
			w.admissions, w.admissionServer.handlers[a.path()] = append(w.admissions, a), a
		}
		for _, b := range h.conversions {
			c := cmp.Or(w.conversions[b.crdName], &conversionWebhook{crdName: b.crdName, caller: caller})
			w.conversions[b.crdName], w.conversionServer.handlers[c.path()] = c, c
			for _, rule := range b.rules {
				if err := c.addStep(conversionStep{rule, h, &b.binding}); err != nil {
					return nil, err
				}
			}
		}
	}
	return w, nil
}

// serveWebhooks answers the API server on every replica, and has the leader register the webhooks.
func serveWebhooks(ctx context.Context, env *kube.Env, o Options, hooks []*hook, caller *webhookCaller) error {
	w, err := collectWebhooks(o, hooks, caller)
	if err != nil {
		return err
	}
	servers := []*webhookServer{w.admissionServer}
	if w.conversionServer != w.admissionServer {
		servers = append(servers, w.conversionServer)
	}
	for _, server := range servers {
		if len(server.handlers) == 0 {
			continue
		}
		serve, err := server.listen(ctx, env.Log)
		if err != nil {
			return err
		}
		env.Go(serve)
	}
	env.Go(caller.watchSnapshots)
	env.AddReadyCheck("webhook snapshots", caller.checkSnapshotsListed)

	r := &registrar{
		webhooks: w, client: caller.runner.api.dynamic, log: env.Log,
		configuration: o.WebhookConfiguration, namespace: cmp.Or(o.ServiceNamespace, env.OwnNamespace),
	}
	for _, registration := range r.registrations() {
		env.WhileLeading(registration.keepCurrent)
		env.AddReadyCheck(registration.String(), func() error {
			if o.Kube.LeaderElect && !env.Leading() {
				return nil
			}
			return registration.checkRegistered()
		})
	}
	return nil
}
