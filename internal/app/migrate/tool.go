package migrate

import (
	"fmt"
	"path"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/utils/ptr"

	"github.com/signpost-dev/signpost/internal/api/dnsprovider"
)

type toolKind string

const (
	externalDNS        toolKind = "external-dns"
	certManager        toolKind = "cert-manager"
	certManagerWebhook toolKind = "cert-manager's webhook"
	caInjector         toolKind = "cert-manager's CA injector"
	traefikDNS         toolKind = "traefik-dns"
	dynamicDNS         toolKind = "the Cloudflare dynamic DNS controller"
	shellOperator      toolKind = "shell-operator"
)

// tool is one Deployment that signpost replaces.
type tool struct {
	kind       toolKind
	deployment *appsv1.Deployment
	container  *corev1.Container
	installer  installer
	// failed says that the values do not replace it, so no step stops it.
	failed bool

	// args and env are as the container gets them, credentials included.
	args []string
	env  map[string]string
	// fromSecrets says where each value that comes from a Secret is kept.
	fromSecrets map[string]dnsprovider.SecretRef
	// webhooks are the webhook configurations that cannot work without it, as KIND/NAME.
	webhooks []string
}

func (t *tool) key() string    { return t.deployment.Namespace + "/" + t.deployment.Name }
func (t *tool) String() string { return fmt.Sprintf("%s (%s)", t.kind, t.key()) }

func (t *tool) replicas() int32           { return ptr.Deref(t.deployment.Spec.Replicas, 1) }
func (t *tool) pod() *corev1.PodSpec      { return &t.deployment.Spec.Template.Spec }
func (t *tool) getenv(name string) string { return t.env[name] }

func (t *tool) isPartOfCertManager() bool {
	return t.kind == certManagerWebhook || t.kind == caInjector
}

// identify is nil for a Deployment of anything else.
func identify(d *appsv1.Deployment) *tool {
	for i := range d.Spec.Template.Spec.Containers {
		c := &d.Spec.Template.Spec.Containers[i]
		if kind := kindOf(c); kind != "" {
			return &tool{kind: kind, deployment: d, container: c, installer: installerOf(d)}
		}
	}
	return nil
}

// kindOf recognises a tool by its image's name, or else by settings that only that tool has.
// The image may have been renamed, or already replaced with signpost's.
func kindOf(c *corev1.Container) toolKind {
	repository, _, _ := strings.Cut(c.Image, "@")
	name, _, _ := strings.Cut(path.Base(repository), ":")
	words := slices.Concat(c.Command, c.Args)
	hasFlag := func(flag string) bool {
		return slices.ContainsFunc(words, func(word string) bool { return word == flag || strings.HasPrefix(word, flag+"=") })
	}
	hasVariable := func(prefix string) bool {
		return slices.ContainsFunc(c.Env, func(v corev1.EnvVar) bool { return strings.HasPrefix(v.Name, prefix) })
	}
	switch {
	case name == "external-dns", hasFlag("--source") && hasFlag("--provider"), hasVariable("EXTERNAL_DNS_SOURCE"):
		return externalDNS
	case name == "cert-manager-controller", hasFlag("--acme-http01-solver-image"):
		return certManager
	case name == "cert-manager-webhook":
		return certManagerWebhook
	case name == "cert-manager-cainjector":
		return caInjector
	case name == "traefik-dns", hasFlag("--dnsendpoint") && !slices.Contains(words, "follow"):
		return traefikDNS
	case hasVariable("CF_AUTH_EMAIL") && hasVariable("CF_AUTH_TOKEN") && hasVariable("CF_ZONE_ID"):
		return dynamicDNS
	case name == "shell-operator", hasVariable("SHELL_OPERATOR_"):
		return shellOperator
	}
	return ""
}
