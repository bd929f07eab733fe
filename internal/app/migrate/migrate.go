// Package migrate finds the tools that signpost replaces in a cluster, and works out the chart
// values, the effects and the steps of replacing them. It writes nothing, and prints no credential.
package migrate

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/controller-runtime/pkg/client"

	"github.com/signpost-dev/signpost/internal/base/fault"
	"github.com/signpost-dev/signpost/internal/base/secret"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/kube"
)

// Options say which cluster to read, and where signpost will be installed.
type Options struct {
	Kube kube.Options
	// Namespace is the one that signpost will be installed into.
	Namespace string
	// Owner is derived from the cluster if it is empty.
	Owner string
	// Image is REPOSITORY:TAG; empty leaves it to the chart.
	Image string
	// Chart is what the printed helm commands install.
	Chart string
	// Only limits the search to these Deployments, as NAMESPACE/NAME.
	Only []string
}

// Result has the values, the effects and the obstacles of a migration.
type Result struct {
	Options
	values values
	tools  []*tool
	// providers are in the order of the tools that they come from.
	providers []*provider

	// names and certificates have a line for each that would change, and for each Certificate.
	names, certificates []string
	notes, blockers     []string

	// crds are other tools' CRDs that hold users' objects.
	crds []string
	// inUse are the Secrets and ConfigMaps that signpost's pods will read, so no step may delete them.
	inUse []objectRef
	// credentials are taken out of all that is printed.
	credentials []secret.Text

	cluster client.Client
}

type objectRef struct{ kind, namespace, name string }

// Blocked reports whether something has to be settled before the move.
func (r *Result) Blocked() bool { return len(r.blockers) > 0 }

func (r *Result) note(format string, args ...any) {
	r.notes = appendNew(r.notes, fmt.Sprintf(format, args...))
}

func (r *Result) block(format string, args ...any) {
	r.blockers = appendNew(r.blockers, fmt.Sprintf(format, args...))
}

func appendNew[T comparable](list []T, items ...T) []T {
	for _, item := range items {
		if !slices.Contains(list, item) {
			list = append(list, item)
		}
	}
	return list
}

// Examine reads the cluster and the zones.
func Examine(ctx context.Context, o Options) (*Result, error) {
	o.Kube.DryRun, o.Kube.LogLevel = true, "error"
	env, err := kube.New(o.Kube)
	if err != nil {
		return nil, err
	}
	if err := env.ListWatch.Ping(ctx); err != nil {
		return nil, fmt.Errorf("cannot reach the cluster at %s; check --kubeconfig and --context: %w", env.Config.Host, fault.WithoutURL(err))
	}
	r := &Result{Options: o, cluster: env.Client}
	if r.Image != "" {
		if r.values.Image, err = parseImage(r.Image); err != nil {
			return nil, fmt.Errorf("--image: %w", err)
		}
	}
	for _, step := range []func(context.Context) error{r.chooseOwner, r.findTools, r.translateTools, r.findCRDs, r.findReleases, r.preview} {
		if err := step(ctx); err != nil {
			return nil, err
		}
	}
	return r, nil
}

func (r *Result) chooseOwner(ctx context.Context) error {
	if r.Owner = strings.TrimSpace(r.Owner); r.Owner == "" {
		var system corev1.Namespace
		if err := r.cluster.Get(ctx, client.ObjectKey{Name: metav1.NamespaceSystem}, &system); err != nil {
			return fmt.Errorf("cannot derive an owner from the cluster; pass --owner: %w", err)
		}
		r.Owner = mark.DefaultOwner(string(system.UID))
	}
	r.values.Owner = r.Owner
	return nil
}

func (r *Result) findTools(ctx context.Context) error {
	var all appsv1.DeploymentList
	if err := r.cluster.List(ctx, &all); err != nil {
		return fmt.Errorf("cannot list the Deployments: %w", err)
	}
	slices.SortFunc(all.Items, func(a, b appsv1.Deployment) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Name, b.Name))
	})
	unseen := slices.Clone(r.Only)
	for i := range all.Items {
		t := identify(&all.Items[i])
		if t == nil || len(r.Only) > 0 && !t.isPartOfCertManager() && !slices.Contains(r.Only, t.key()) {
			continue
		}
		unseen = slices.DeleteFunc(unseen, func(key string) bool { return key == t.key() })
		// A stopped tool may have been retired. cert-manager is included anyway, since its Certificates must still be renewed.
		if t.replicas() == 0 && t.kind != certManager && !t.isPartOfCertManager() && len(r.Only) == 0 {
			r.note("%s is scaled to 0, and is left out. To include it, name it and the others with --only.", t)
			continue
		}
		r.tools = append(r.tools, t)
	}
	if len(r.toolsOf(certManager)) == 0 {
		r.tools = slices.DeleteFunc(r.tools, (*tool).isPartOfCertManager)
	}
	switch {
	case len(unseen) > 0:
		return fmt.Errorf("--only %s: there is no such Deployment of a tool that signpost replaces", unseen[0])
	case len(r.tools) == 0:
		return fmt.Errorf("found no running Deployment of %s, %s, %s, %s or %s", externalDNS, certManager, traefikDNS, shellOperator, dynamicDNS)
	}
	return nil
}

func (r *Result) toolsOf(kind toolKind) []*tool {
	return slices.DeleteFunc(slices.Clone(r.tools), func(t *tool) bool { return t.kind != kind })
}

// translateTools fills in the values. A tool that cannot be translated blocks the move, and the others go on.
func (r *Result) translateTools(ctx context.Context) error {
	translators := map[toolKind]func(context.Context, *tool) error{
		externalDNS: r.translateExternalDNS, dynamicDNS: r.translateDynamicDNS, certManager: r.translateCertManager,
		traefikDNS: r.translateTraefikDNS, shellOperator: r.translateShellOperator,
	}
	for _, t := range r.tools {
		if translate := translators[t.kind]; translate != nil {
			err := t.readSettings(ctx, r.cluster)
			if err == nil {
				err = translate(ctx, t)
			}
			if t.failed = err != nil; t.failed {
				r.block("%s cannot be carried over: %v", t, err)
			}
		}
	}
	r.mergeProviders()
	r.mergeFlags()
	return ctx.Err()
}

var crdKind = schema.GroupVersionKind{Group: "apiextensions.k8s.io", Version: "v1", Kind: "CustomResourceDefinition"}

// findCRDs keeps the chart from installing what another tool has installed.
func (r *Result) findCRDs(ctx context.Context) error {
	crds, err := r.listMetadata(ctx, crdKind)
	for _, crd := range crds {
		_, group, _ := strings.Cut(crd.Name, ".")
		if group == "externaldns.k8s.io" || group == "cert-manager.io" && r.values.Certificates.Enabled {
			r.crds, r.values.CRDs.Skip = append(r.crds, crd.Name), appendNew(r.values.CRDs.Skip, group)
		}
	}
	return err
}

// listMetadata lists a kind in all namespaces. A kind that is not served has no objects.
func (r *Result) listMetadata(ctx context.Context, kind schema.GroupVersionKind) ([]metav1.PartialObjectMetadata, error) {
	var list metav1.PartialObjectMetadataList
	list.SetGroupVersionKind(kind.GroupVersion().WithKind(kind.Kind + "List"))
	if err := r.cluster.List(ctx, &list); err != nil && !meta.IsNoMatchError(err) && !apierrors.IsNotFound(err) {
		return nil, fmt.Errorf("cannot list the kind %s: %w", kind.Kind, err)
	}
	return list.Items, nil
}
