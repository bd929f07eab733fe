package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
)

// translateShellOperator carries over the hooks that a ConfigMap holds, and their rights.
func (r *Result) translateShellOperator(ctx context.Context, t *tool) error {
	hooks := &r.values.Hooks
	if hooks.Enabled {
		return errors.New("the chart runs one set of hooks; give this Deployment signpost's hooks image instead")
	}
	dir := path.Clean(cmp.Or(flagValues(t.args)["hooks-dir"], t.getenv("SHELL_OPERATOR_HOOKS_DIR"), "/hooks"))
	scripts := map[string]string{}
	for _, mount := range t.container.VolumeMounts {
		at := path.Clean(mount.MountPath)
		isConfigMap := slices.ContainsFunc(t.pod().Volumes, func(v corev1.Volume) bool { return v.Name == mount.Name && v.ConfigMap != nil })
		if !isConfigMap || at != dir && (path.Dir(at) != dir || mount.SubPath == "") {
			r.block("%s mounts a volume at %s. If its hooks need that, add it to hooks.extraVolumes and hooks.extraVolumeMounts.", t, at)
			r.spareVolume(t, mount.Name)
			continue
		}
		files, err := t.readVolume(ctx, r.cluster, mount.Name)
		if err != nil {
			return err
		}
		if mount.SubPath != "" {
			files = map[string]string{path.Base(at): files[mount.SubPath]}
		}
		maps.Copy(scripts, files)
	}
	if hooks.Enabled, hooks.Scripts = true, scripts; len(scripts) == 0 {
		r.block("%s has its hooks in its image. Build that FROM signpost's hooks image, and name the result in hooks.image.", t)
	} else if hooks.Image = r.values.Image; r.Image != "" {
		hooks.Image.Repository, hooks.Image.Digest = hooks.Image.Repository+"-hooks", ""
	}
	own := t.container.DeepCopy()
	own.Env = slices.DeleteFunc(own.Env, func(v corev1.EnvVar) bool {
		return strings.HasPrefix(v.Name, "SHELL_OPERATOR_") || strings.HasPrefix(v.Name, "LOG_") || strings.HasPrefix(v.Name, "POD_")
	})
	if hooks.Env = r.carryEnv(t, own, "hooks.env"); len(own.EnvFrom) > 0 {
		r.block("%s has envFrom. Copy it into hooks.envFrom.", t)
	}
	if t.deployment.Namespace != r.Namespace {
		r.note("The hooks of %s will run in the namespace %s, which becomes kubectl's default for them.", t, r.Namespace)
	}
	return r.carryHookRights(ctx, t)
}

func (r *Result) carryHookRights(ctx context.Context, t *tool) error {
	var everywhere rbacv1.ClusterRoleBindingList
	var local rbacv1.RoleBindingList
	if err := cmp.Or(rbacv1.AddToScheme(r.cluster.Scheme()), r.cluster.List(ctx, &everywhere), r.cluster.List(ctx, &local)); err != nil {
		return fmt.Errorf("cannot read its rights: %w", err)
	}
	for _, b := range everywhere.Items {
		local.Items = append(local.Items, rbacv1.RoleBinding{Subjects: b.Subjects, RoleRef: b.RoleRef})
	}
	byNamespace := map[string][]rbacv1.PolicyRule{}
	for _, b := range local.Items {
		if !slices.ContainsFunc(b.Subjects, func(s rbacv1.Subject) bool {
			return s.Kind == rbacv1.ServiceAccountKind && cmp.Or(s.Namespace, b.Namespace) == t.deployment.Namespace && s.Name == cmp.Or(t.pod().ServiceAccountName, "default")
		}) {
			continue
		}
		role, clusterRole := &rbacv1.Role{}, &rbacv1.ClusterRole{}
		into := map[string]client.Object{"Role": role, "ClusterRole": clusterRole}[b.RoleRef.Kind]
		if err := r.cluster.Get(ctx, client.ObjectKey{Namespace: b.Namespace, Name: b.RoleRef.Name}, into); client.IgnoreNotFound(err) != nil {
			return fmt.Errorf("cannot read its rights: %w", err)
		}
		byNamespace[b.Namespace] = slices.Concat(byNamespace[b.Namespace], role.Rules, clusterRole.Rules)
	}
	for _, namespace := range slices.Sorted(maps.Keys(byNamespace)) {
		switch rules := byNamespace[namespace]; namespace {
		case "":
			r.values.Hooks.ClusterRules = rules
		case r.Namespace:
			r.values.Hooks.Rules = rules
		default:
			r.grant("signpost-hooks", namespace, "signpost-hooks", rules)
		}
	}
	return nil
}
