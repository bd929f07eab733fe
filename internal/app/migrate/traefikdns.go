package migrate

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
)

// translateTraefikDNS runs `signpost follow` beside the operator, with the right to patch that one DNSEndpoint.
func (r *Result) translateTraefikDNS(_ context.Context, t *tool) error {
	flags := flagValues(t.args)
	namespace, selector, endpoint := cmp.Or(flags["namespace"], flags["n"], t.deployment.Namespace), cmp.Or(flags["selector"], flags["l"]), flags["dnsendpoint"]
	if selector == "" || endpoint == "" {
		return errors.New("it has no --selector or no --dnsendpoint")
	}
	if r.Image == "" {
		r.block("%s is replaced by a second container of signpost's image. Run again with --image, or put the image into extraContainers.", t)
	}
	r.values.ExtraContainers = append(r.values.ExtraContainers, corev1.Container{
		Name: fmt.Sprint("follow-", len(r.values.ExtraContainers)+1), Image: r.image(),
		Args: []string{"follow", "--namespace=" + namespace, "--selector=" + selector, "--dnsendpoint=" + endpoint, "--http-address="},
		SecurityContext: &corev1.SecurityContext{
			AllowPrivilegeEscalation: new(false), ReadOnlyRootFilesystem: new(true), Capabilities: &corev1.Capabilities{Drop: []corev1.Capability{"ALL"}},
		},
	})
	rule := rbacv1.PolicyRule{APIGroups: []string{"externaldns.k8s.io"}, Resources: []string{"dnsendpoints"}, ResourceNames: []string{endpoint}, Verbs: []string{"patch"}}
	r.grant("signpost", namespace, "signpost-follow-"+endpoint, []rbacv1.PolicyRule{rule})
	return nil
}

func (r *Result) image() string { return cmp.Or(r.Image, "IMAGE") }

// grant adds a Role in any namespace for one of the chart's ServiceAccounts.
func (r *Result) grant(account, namespace, name string, rules []rbacv1.PolicyRule) {
	version, metadata := rbacv1.SchemeGroupVersion.String(), metav1.ObjectMeta{Namespace: namespace, Name: name}
	r.values.ExtraObjects = append(r.values.ExtraObjects,
		&rbacv1.Role{TypeMeta: metav1.TypeMeta{APIVersion: version, Kind: "Role"}, ObjectMeta: metadata, Rules: rules},
		&rbacv1.RoleBinding{
			TypeMeta: metav1.TypeMeta{APIVersion: version, Kind: "RoleBinding"}, ObjectMeta: metadata,
			RoleRef:  rbacv1.RoleRef{APIGroup: rbacv1.GroupName, Kind: "Role", Name: name},
			Subjects: []rbacv1.Subject{{Kind: rbacv1.ServiceAccountKind, Namespace: r.Namespace, Name: account}},
		})
}
