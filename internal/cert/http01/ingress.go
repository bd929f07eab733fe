package http01

import (
	"context"
	"maps"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	"k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/client-go/util/retry"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/cert/work"
)

// ReasonNoIngress means that the Ingress to edit in place does not exist.
const ReasonNoIngress = "IngressNotFound"

// ingressSettings are the solver's, unless the Certificate overrides them.
func (c Challenge) ingressSettings() certmanager.HTTP01Ingress {
	s, given := *c.Solver.Ingress, c.Owner.Annotations
	name, class, className := given[certmanager.AnnotationIngressName], given[certmanager.AnnotationIngressClass], given[certmanager.AnnotationIngressClassName]
	if name != "" || class != "" || className != "" {
		s.Name, s.Class, s.IngressClassName = name, class, className
	}
	return s
}

// ingressPath is not of type Exact, in which some controllers refuse a dot.
func (c Challenge) ingressPath() networkingv1.HTTPIngressPath {
	return networkingv1.HTTPIngressPath{
		Path: c.path(), PathType: new(networkingv1.PathTypeImplementationSpecific),
		Backend: networkingv1.IngressBackend{Service: &networkingv1.IngressServiceBackend{
			Name: c.Route().Name, Port: networkingv1.ServiceBackendPort{Number: Port},
		}},
	}
}

func (c Challenge) rule() networkingv1.IngressRule {
	return networkingv1.IngressRule{Host: c.ruleHost(), IngressRuleValue: networkingv1.IngressRuleValue{
		HTTP: &networkingv1.HTTPIngressRuleValue{Paths: []networkingv1.HTTPIngressPath{c.ingressPath()}},
	}}
}

func (c Challenge) ingress() *networkingv1.Ingress {
	settings := c.ingressSettings()
	extra := certmanager.Metadata{Annotations: map[string]string{"nginx.ingress.kubernetes.io/whitelist-source-range": "0.0.0.0/0,::/0"}}
	if template := settings.IngressTemplate; template != nil {
		extra.Labels = template.Metadata.Labels
		maps.Copy(extra.Annotations, template.Metadata.Annotations)
	}
	ingress := &networkingv1.Ingress{ObjectMeta: c.metadata(extra), Spec: networkingv1.IngressSpec{Rules: []networkingv1.IngressRule{c.rule()}}}
	if settings.IngressClassName != "" {
		ingress.Spec.IngressClassName = &settings.IngressClassName
	} else if settings.Class != "" {
		ingress.Annotations["kubernetes.io/ingress.class"] = settings.Class
	}
	return ingress
}

// edit changes the rules of a user's Ingress, and nothing else in it.
func (r *Router) edit(ctx context.Context, key work.Key, change func([]networkingv1.IngressRule) []networkingv1.IngressRule) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		var before networkingv1.Ingress
		if err := r.Cluster.Get(ctx, key, &before); err != nil {
			return err
		}
		after := before.DeepCopy()
		if after.Spec.Rules = change(after.Spec.Rules); equality.Semantic.DeepEqual(before.Spec, after.Spec) {
			return nil
		}
		return r.Cluster.Patch(ctx, after, client.MergeFromWithOptions(&before, client.MergeFromWithOptimisticLock{}))
	})
}

func (r *Router) addPath(ctx context.Context, c Challenge) error {
	route := c.Route()
	err := r.edit(ctx, work.Key{Namespace: c.Owner.Namespace, Name: route.Ingress}, func(rules []networkingv1.IngressRule) []networkingv1.IngressRule {
		i := slices.IndexFunc(rules, func(rule networkingv1.IngressRule) bool { return rule.Host == c.ruleHost() && rule.HTTP != nil })
		if i < 0 {
			return append(rules, c.rule())
		}
		if paths := &rules[i].HTTP.Paths; !slices.ContainsFunc(*paths, route.serves) {
			*paths = slices.Insert(*paths, 0, c.ingressPath())
		}
		return rules
	})
	if apierrors.IsNotFound(err) {
		return fault.NeedsPerson(ReasonNoIngress, "the Ingress %s, which the solver edits in place, does not exist", route.Ingress)
	}
	return err
}

func (route Route) serves(path networkingv1.HTTPIngressPath) bool {
	return path.Backend.Service != nil && path.Backend.Service.Name == route.Name
}

func (r *Router) removePath(ctx context.Context, namespace string, route Route) error {
	return client.IgnoreNotFound(r.edit(ctx, work.Key{Namespace: namespace, Name: route.Ingress}, func(rules []networkingv1.IngressRule) []networkingv1.IngressRule {
		return slices.DeleteFunc(rules, func(rule networkingv1.IngressRule) bool {
			if rule.HTTP == nil {
				return false
			}
			rule.HTTP.Paths = slices.DeleteFunc(rule.HTTP.Paths, route.serves)
			return len(rule.HTTP.Paths) == 0
		})
	}))
}
