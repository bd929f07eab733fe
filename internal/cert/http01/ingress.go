package http01

import (
	"context"
	"maps"
	"slices"

	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/util/retry"
	"k8s.io/utils/ptr"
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

func (c Challenge) ingressPath(pathType networkingv1.PathType) networkingv1.HTTPIngressPath {
	return networkingv1.HTTPIngressPath{
		Path: c.path(), PathType: &pathType,
		Backend: networkingv1.IngressBackend{Service: &networkingv1.IngressServiceBackend{
			Name: c.Route().Name, Port: networkingv1.ServiceBackendPort{Number: Port},
		}},
	}
}

func (c Challenge) rule(pathType networkingv1.PathType) networkingv1.IngressRule {
	return networkingv1.IngressRule{Host: c.ruleHost(), IngressRuleValue: networkingv1.IngressRuleValue{
		HTTP: &networkingv1.HTTPIngressRuleValue{Paths: []networkingv1.HTTPIngressPath{c.ingressPath(pathType)}},
	}}
}

const classAnnotation = "kubernetes.io/ingress.class"

func (r *Router) writeIngress(ctx context.Context, c Challenge, pathType networkingv1.PathType) error {
	settings := c.ingressSettings()
	if settings.Name != "" {
		return r.addPath(ctx, c, pathType)
	}
	inTemplate := settings.IngressTemplate != nil && settings.IngressTemplate.Metadata.Annotations[classAnnotation] != ""
	if settings.Class == "" && settings.IngressClassName == "" && !inTemplate {
		parent, err := r.ingressOf(ctx, c.Owner)
		if err != nil {
			return err
		}
		// Where an Ingress has both, controllers go by the annotation.
		if settings.Class = parent.Annotations[classAnnotation]; settings.Class == "" {
			settings.IngressClassName = ptr.Deref(parent.Spec.IngressClassName, "")
		}
	}
	return r.apply(ctx, c.ingress(settings, pathType))
}

// ingressOf is the Ingress that a Certificate, or the Certificate of a request, was made for. It is empty if there is none.
func (r *Router) ingressOf(ctx context.Context, o metav1.Object) (*networkingv1.Ingress, error) {
	ingress, owner := &networkingv1.Ingress{}, metav1.GetControllerOfNoCopy(o)
	if owner != nil && owner.Kind == certmanager.KindCertificate {
		var certificate certmanager.Certificate
		if _, err := r.Cluster.Find(ctx, work.Key{Namespace: o.GetNamespace(), Name: owner.Name}, &certificate); err != nil {
			return nil, err
		}
		owner = metav1.GetControllerOfNoCopy(&certificate)
	}
	if owner == nil || owner.Kind != "Ingress" {
		return ingress, nil
	}
	_, err := r.Cluster.Find(ctx, work.Key{Namespace: o.GetNamespace(), Name: owner.Name}, ingress)
	return ingress, err
}

func (c Challenge) ingress(settings certmanager.HTTP01Ingress, pathType networkingv1.PathType) *networkingv1.Ingress {
	extra := certmanager.Metadata{Annotations: map[string]string{"nginx.ingress.kubernetes.io/whitelist-source-range": "0.0.0.0/0,::/0"}}
	if template := settings.IngressTemplate; template != nil {
		extra.Labels = template.Metadata.Labels
		maps.Copy(extra.Annotations, template.Metadata.Annotations)
	}
	ingress := &networkingv1.Ingress{ObjectMeta: c.metadata(extra), Spec: networkingv1.IngressSpec{Rules: []networkingv1.IngressRule{c.rule(pathType)}}}
	if settings.IngressClassName != "" {
		ingress.Spec.IngressClassName = &settings.IngressClassName
	} else if settings.Class != "" {
		ingress.Annotations[classAnnotation] = settings.Class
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
		after.Spec.Rules = change(after.Spec.Rules)
		return r.Cluster.PatchUnowned(ctx, &before, after)
	})
}

func (r *Router) addPath(ctx context.Context, c Challenge, pathType networkingv1.PathType) error {
	route := c.Route()
	err := r.edit(ctx, work.Key{Namespace: c.Owner.Namespace, Name: route.Ingress}, func(rules []networkingv1.IngressRule) []networkingv1.IngressRule {
		i := slices.IndexFunc(rules, func(rule networkingv1.IngressRule) bool { return rule.Host == c.ruleHost() && rule.HTTP != nil })
		if i < 0 {
			return append(rules, c.rule(pathType))
		}
		if paths := &rules[i].HTTP.Paths; !slices.ContainsFunc(*paths, route.serves) {
			*paths = slices.Insert(*paths, 0, c.ingressPath(pathType))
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
