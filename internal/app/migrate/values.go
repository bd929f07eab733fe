package migrate

import (
	"errors"
	"regexp"

	corev1 "k8s.io/api/core/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/signpost-dev/signpost/internal/api/dnsprovider"
)

// values are those of the chart that a migration sets.
type values struct {
	Image           image              `json:"image,omitzero"`
	Owner           string             `json:"owner"`
	HTTPPort        int                `json:"httpPort,omitempty"`
	PodLabels       map[string]string  `json:"podLabels,omitempty"`
	ExtraArgs       []string           `json:"extraArgs,omitempty"`
	ExtraContainers []corev1.Container `json:"extraContainers,omitempty"`
	ExtraObjects    []runtime.Object   `json:"extraObjects,omitempty"`
	ServiceAccount  struct {
		Annotations map[string]string `json:"annotations,omitempty"`
	} `json:"serviceAccount,omitzero"`
	DNSProviders struct {
		Definitions      map[string]dnsprovider.Spec `json:"definitions,omitempty"`
		SecretNamespaces []string                    `json:"secretNamespaces,omitempty"`
	} `json:"dnsProviders,omitzero"`
	Certificates certificateValues `json:"certificates,omitzero"`
	Hooks        hookValues        `json:"hooks,omitzero"`
	CRDs         struct {
		Skip []string `json:"skip,omitempty"`
	} `json:"crds,omitzero"`
}

type certificateValues struct {
	Enabled             bool     `json:"enabled"`
	HTTP01              bool     `json:"http01"`
	CAInjection         bool     `json:"caInjection"`
	WebhookSolverGroups []string `json:"webhookSolverGroups,omitempty"`
	Requests            string   `json:"requests,omitempty"`
	// ApproveSigners is nil for the chart's default, and empty to approve nothing.
	ApproveSigners []string     `json:"approveSigners,omitzero"`
	IssuerKinds    []issuerKind `json:"issuerKinds,omitempty"`
}

type issuerKind struct {
	Group    string `json:"group"`
	Kind     string `json:"kind"`
	Resource string `json:"resource"`
	Scope    string `json:"scope"`
}

type hookValues struct {
	Enabled      bool                `json:"enabled"`
	Image        image               `json:"image,omitzero"`
	Scripts      map[string]string   `json:"scripts,omitempty"`
	ClusterRules []rbacv1.PolicyRule `json:"clusterRules,omitempty"`
	Rules        []rbacv1.PolicyRule `json:"rules,omitempty"`
	Env          []corev1.EnvVar     `json:"env,omitempty"`
}

type image struct {
	Repository string `json:"repository"`
	Tag        string `json:"tag"`
	Digest     string `json:"digest,omitempty"`
}

var imagePattern = regexp.MustCompile(`^([a-z0-9][\w.:/-]*):(\w[\w.-]*)(?:@(sha256:[0-9a-f]{64}))?$`)

func parseImage(text string) (image, error) {
	parts := imagePattern.FindStringSubmatch(text)
	if parts == nil {
		return image{}, errors.New("write it as REGISTRY/NAME:TAG")
	}
	return image{parts[1], parts[2], parts[3]}, nil
}
