package doctor

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/yaml"
	authorizationclient "k8s.io/client-go/kubernetes/typed/authorization/v1"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/base/problem"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/kube/chart"
	"github.com/signpost-dev/signpost/internal/status/view"
)

// Cluster is the cluster as signpost is set up to use it.
type Cluster struct {
	Config *rest.Config
	Reader client.Reader
	Mapper meta.RESTMapper
	// Namespace is the watched one; empty means all.
	Namespace, OwnNamespace string
	// Lease is empty without leader election.
	Lease        string
	Certificates bool
}

type right = authorizationv1.ResourceAttributes

// rights compares what this identity may do with the chart's roles, so that there is one list of them.
func (in Install) rights(ctx context.Context) []view.Check {
	if in.Cluster == nil {
		return []view.Check{rbac.skip("there is no cluster")}
	}
	lacking, err := in.Cluster.lacking(ctx)
	if err != nil {
		return []view.Check{rbac.check(view.Failure, "check the kubeconfig, and that the API server is up", "the cluster cannot be asked: %v", err)}
	}
	var checks []view.Check
	for _, what := range slices.Sorted(maps.Keys(lacking)) {
		result, remedy := view.Warning, "if you use what needs it, apply the roles that `signpost manifests` prints"
		if resource, _, _ := strings.Cut(what, " "); slices.Contains([]string{"services", "ingresses.networking.k8s.io", "events", "leases.coordination.k8s.io"}, resource) {
			result, remedy = view.Failure, "apply the roles that `signpost manifests` prints"
		}
		checks = append(checks, rbac.check(result, remedy, "signpost may not %s %s", strings.Join(lacking[what], ", "), what))
	}
	if len(checks) == 0 {
		return []view.Check{rbac.ok("this identity has every right that signpost needs")}
	}
	return checks
}

// lacking gives the refused verbs for each resource.
func (c *Cluster) lacking(ctx context.Context) (map[string][]string, error) {
	api, err := authorizationclient.NewForConfig(c.Config)
	if err != nil {
		return nil, err
	}
	needed, err := c.needed()
	if err != nil {
		return nil, err
	}
	type refusal struct {
		right
		err error
	}
	lacking := map[string][]string{}
	for _, r := range inParallel(needed, func(r right) []refusal {
		review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &r}}
		if review, err := api.SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{}); err != nil || !review.Status.Allowed {
			return []refusal{{r, err}}
		}
		return nil
	}) {
		if r.err != nil {
			return nil, r.err
		}
		// A kind that is not installed needs no rights.
		if _, err := c.Mapper.KindsFor(schema.GroupVersionResource{Group: r.Group, Resource: r.Resource}); meta.IsNoMatchError(err) {
			continue
		}
		what := strings.TrimSuffix(schema.GroupResource{Group: r.Group, Resource: r.Resource}.String()+"/"+r.Subresource, "/")
		if r.Namespace != "" {
			what += " in namespace " + r.Namespace
		}
		if !slices.Contains(lacking[what], r.Verb) {
			lacking[what] = append(lacking[what], r.Verb)
		}
	}
	return lacking, nil
}

func (c *Cluster) needed() (rights []right, _ error) {
	values, err := chart.Defaults()
	if err != nil {
		return nil, err
	}
	if err := values.Merge(fmt.Appendf(nil, "{watchNamespace: %q, certificates: {enabled: %t}, crds: {install: false}}", c.Namespace, c.Certificates)); err != nil {
		return nil, err
	}
	text, err := chart.Render(c.OwnNamespace, values)
	if err != nil {
		return nil, err
	}
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(text)); ; {
		var role rbacv1.Role // Other kinds have no rules.
		if err := decoder.Decode(&role); errors.Is(err, io.EOF) {
			return rights, nil
		} else if err != nil {
			return nil, err
		}
		// Those that are added to Kubernetes' own roles are for users.
		if slices.ContainsFunc(slices.Collect(maps.Keys(role.Labels)), func(key string) bool { return strings.HasPrefix(key, "rbac.authorization.k8s.io/aggregate-to-") }) {
			continue
		}
		for _, rule := range role.Rules {
			rights = append(rights, c.rightsOf(role.Namespace, rule)...)
		}
	}
}

func (c *Cluster) rightsOf(namespace string, rule rbacv1.PolicyRule) (rights []right) {
	r := right{Namespace: namespace}
	if len(rule.ResourceNames) > 0 {
		r.Name = rule.ResourceNames[0]
	}
	for _, r.Group = range rule.APIGroups {
		for _, resource := range rule.Resources {
			if r.Resource, r.Subresource, _ = strings.Cut(resource, "/"); r.Resource == "leases" && namespace == c.OwnNamespace {
				if r.Name = c.Lease; c.Lease == "" {
					continue
				}
			}
			for _, r.Verb = range rule.Verbs {
				rights = append(rights, r)
			}
		}
	}
	return rights
}

func (in Install) otherWriters(ctx context.Context) (checks []view.Check) {
	if names := in.namesWith(claim.ReasonDuplicateOwner); len(names) > 0 {
		checks = append(checks, otherWriters.check(view.Failure, problem.RemedyFor(string(claim.ReasonDuplicateOwner)),
			"another install writes %s as owner %q", view.JoinFew(names), in.Status.Owner))
	}
	checks = append(checks, in.conflicts()...)
	if in.Cluster != nil {
		checks = append(checks, in.Cluster.controllers(ctx)...)
	}
	if len(checks) == 0 {
		return []view.Check{otherWriters.ok("no other controller is in sight")}
	}
	return checks
}

// conflicts reports the names in conflict, and says whether one of this install's objects or someone else holds each.
func (in Install) conflicts() (checks []view.Check) {
	var foreign []string
	for _, n := range in.Status.Names {
		i := slices.IndexFunc(n.Claims, func(c view.Claim) bool { return c.Reason == string(claim.ReasonConflict) })
		if i < 0 {
			continue
		}
		loser := n.Claims[i]
		if slices.ContainsFunc(in.Contents(n.Name), func(z view.NameInZone) bool { return z.Provider == loser.Provider && z.Ours }) && len(n.Objects()) > 1 {
			checks = append(checks, dnsNames.check(view.Warning, "take the name off one of them", "your own objects conflict over %s (%s). For %s: %s",
				n.Name, view.JoinFew(n.Objects()), loser.Object, loser.Message))
		} else {
			foreign = append(foreign, string(n.Name))
		}
	}
	if checks = limitChecks(dnsNames, checks); len(foreign) > 0 {
		checks = append(checks, otherWriters.check(view.Warning, "`signpost explain "+foreign[0]+"` says who holds it", "someone else holds %s", view.JoinFew(foreign)))
	}
	return checks
}

// controllers looks for Deployments of the tools that signpost replaces, by their images.
func (c *Cluster) controllers(ctx context.Context) (checks []view.Check) {
	var list appsv1.DeploymentList
	for first := true; first || list.Continue != ""; first = false {
		next := list.Continue
		list = appsv1.DeploymentList{}
		if err := c.Reader.List(ctx, &list, client.InNamespace(c.Namespace), client.Limit(200), client.Continue(next)); err != nil {
			return append(checks, otherWriters.skip("Deployments cannot be listed: %v", err))
		}
		for _, d := range list.Items {
			if check, found := c.checkDeployment(&d); found {
				checks = append(checks, check)
			}
		}
	}
	return checks
}

func (c *Cluster) checkDeployment(d *appsv1.Deployment) (view.Check, bool) {
	if d.Spec.Replicas != nil && *d.Spec.Replicas == 0 {
		return view.Check{}, false
	}
	remedy := fmt.Sprintf("kubectl scale --namespace %s deployment/%s --replicas=0", d.Namespace, d.Name)
	for _, container := range d.Spec.Template.Spec.Containers {
		image, _, _ := strings.Cut(container.Image, "@")
		image, _, _ = strings.Cut(image[strings.LastIndex(image, "/")+1:], ":")
		switch {
		case image == "cert-manager-controller" && c.Certificates:
			return otherWriters.check(view.Failure, remedy, "Deployment %s/%s runs cert-manager, so two controllers issue each Certificate", d.Namespace, d.Name), true
		case image == "external-dns", image == "traefik-dns", strings.Contains(image, "cloudflare-dynamic-dns"), strings.Contains(image, "cloudflare-ddns"):
			return otherWriters.check(view.Warning, "unless it serves other zones: "+remedy, "Deployment %s/%s runs %s, which may want the same names", d.Namespace, d.Name, image), true
		}
	}
	return view.Check{}, false
}
