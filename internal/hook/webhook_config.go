package hook

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	registrationv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"
)

// admissionBinding is a kubernetesValidating or kubernetesMutating binding.
type admissionBinding struct {
	binding
	contextType contextType
	// webhook has the API server's defaults filled in, so that it can be compared with a stored one.
	// Its ClientConfig is empty, and so is its FailurePolicy unless the hook gave one.
	webhook registrationv1.ValidatingWebhook
}

// conversionBinding is a kubernetesCustomResourceConversion binding.
type conversionBinding struct {
	binding
	crdName string
	rules   []conversionRule
}

// conversionRule has versions as the hook wrote them: with their group or without.
type conversionRule struct {
	FromVersion string `json:"fromVersion"`
	ToVersion   string `json:"toVersion"`
}

type webhookSpec struct {
	Name                 string   `json:"name"`
	Group                string   `json:"group"`
	IncludeSnapshotsFrom nameList `json:"includeSnapshotsFrom"`
}

type admissionSpec struct {
	webhookSpec
	Rules         []registrationv1.RuleWithOperations `json:"rules"`
	LabelSelector metav1.LabelSelector                `json:"labelSelector"`
	Namespace     struct {
		LabelSelector metav1.LabelSelector `json:"labelSelector"`
	} `json:"namespace"`
	MatchConditions []registrationv1.MatchCondition   `json:"matchConditions"`
	FailurePolicy   *registrationv1.FailurePolicyType `json:"failurePolicy"`
	SideEffects     registrationv1.SideEffectClass    `json:"sideEffects"`
	TimeoutSeconds  *int32                            `json:"timeoutSeconds"`
}

type conversionSpec struct {
	webhookSpec
	CRDName     string           `json:"crdName"`
	Conversions []conversionRule `json:"conversions"`
}

func (c *config) parseWebhooks(spec configSpec) error {
	if err := cmp.Or(c.parseAdmissions(typeValidating, spec.Validating), c.parseAdmissions(typeMutating, spec.Mutating)); err != nil {
		return err
	}
	for i, s := range spec.Conversion {
		b := &conversionBinding{binding: binding{name: s.Name, group: s.Group}, crdName: s.CRDName, rules: s.Conversions}
		if err := cmp.Or(s.check(), c.linkSnapshots(&b.binding, s.IncludeSnapshotsFrom)); err != nil {
			return fmt.Errorf("kubernetesCustomResourceConversion[%d]: %w", i, err)
		}
		c.conversions = append(c.conversions, b)
	}
	return nil
}

func (c *config) parseAdmissions(t contextType, specs []admissionSpec) error {
	for i, s := range specs {
		b := &admissionBinding{binding: binding{name: s.Name, group: s.Group}, contextType: t, webhook: s.webhook()}
		if err := cmp.Or(checkWebhook(b.webhook), c.linkSnapshots(&b.binding, s.IncludeSnapshotsFrom)); err != nil {
			return fmt.Errorf("kubernetes%s[%d]: %w", t, i, err)
		}
		c.admissions = append(c.admissions, b)
	}
	return nil
}

func (s admissionSpec) webhook() registrationv1.ValidatingWebhook {
	for i, rule := range s.Rules {
		s.Rules[i].Scope = cmp.Or(rule.Scope, new(registrationv1.AllScopes))
	}
	return registrationv1.ValidatingWebhook{
		Name: s.Name, Rules: s.Rules, MatchConditions: s.MatchConditions,
		ObjectSelector: &s.LabelSelector, NamespaceSelector: &s.Namespace.LabelSelector,
		FailurePolicy:           s.FailurePolicy,
		SideEffects:             new(cmp.Or(s.SideEffects, registrationv1.SideEffectClassNone)),
		TimeoutSeconds:          new(ptr.Deref(s.TimeoutSeconds, 10)),
		MatchPolicy:             new(registrationv1.Equivalent),
		AdmissionReviewVersions: []string{"v1"},
	}
}

// checkWebhook finds common mistakes at start, under the hook's name. The API server checks the rest at registration.
func checkWebhook(w registrationv1.ValidatingWebhook) error {
	switch policy := ptr.Deref(w.FailurePolicy, registrationv1.Fail); {
	case len(validation.IsDNS1123Subdomain(w.Name)) > 0 || strings.Count(w.Name, ".") < 2:
		return fmt.Errorf("name %q must be a lower-case domain name of at least three parts, such as policy.example.com", w.Name)
	case policy != registrationv1.Fail && policy != registrationv1.Ignore:
		return fmt.Errorf("failurePolicy %q: use Fail or Ignore", policy)
	case *w.SideEffects != registrationv1.SideEffectClassNone && *w.SideEffects != registrationv1.SideEffectClassNoneOnDryRun:
		return fmt.Errorf("sideEffects %q: use None or NoneOnDryRun", *w.SideEffects)
	case *w.TimeoutSeconds < 1 || *w.TimeoutSeconds > 30:
		return fmt.Errorf("timeoutSeconds %d: use 1 to 30", *w.TimeoutSeconds)
	case len(w.Rules) == 0:
		return errors.New("rules is required")
	}
	for i, rule := range w.Rules {
		if len(rule.APIGroups) == 0 || len(rule.APIVersions) == 0 || len(rule.Resources) == 0 || len(rule.Operations) == 0 {
			return fmt.Errorf("rules[%d] needs apiGroups, apiVersions, resources and operations", i)
		}
		for _, operation := range rule.Operations {
			if !slices.Contains([]registrationv1.OperationType{"CREATE", "UPDATE", "DELETE", "CONNECT", "*"}, operation) {
				return fmt.Errorf("rules[%d]: operation %q: use CREATE, UPDATE, DELETE, CONNECT or *", i, operation)
			}
		}
	}
	if _, err := labelSelector(w.ObjectSelector); err != nil {
		return fmt.Errorf("labelSelector: %w", err)
	}
	if _, err := labelSelector(w.NamespaceSelector); err != nil {
		return fmt.Errorf("namespace.labelSelector: %w", err)
	}
	return nil
}

func (s conversionSpec) check() error {
	switch {
	case s.Name == "":
		return errors.New("name is required")
	case len(validation.IsDNS1123Subdomain(s.CRDName)) > 0 || !strings.Contains(s.CRDName, "."):
		return fmt.Errorf("crdName %q must be a CRD's name, such as crontabs.example.com", s.CRDName)
	case len(s.Conversions) == 0:
		return errors.New("conversions is required")
	}
	for i, rule := range s.Conversions {
		if withoutGroup(rule.FromVersion) == "" || withoutGroup(rule.ToVersion) == "" {
			return fmt.Errorf("conversions[%d] needs fromVersion and toVersion", i)
		}
	}
	return nil
}

// withoutGroup turns example.com/v1 into v1. All versions of a CRD have the same group.
func withoutGroup(apiVersion string) string {
	return apiVersion[strings.LastIndexByte(apiVersion, '/')+1:]
}

// bindings returns all of the hook's bindings.
func (c *config) bindings() (all []*binding) {
	if c.startupOrder != nil {
		all = append(all, startupBinding())
	}
	for _, b := range c.schedules {
		all = append(all, &b.binding)
	}
	for _, b := range c.watches {
		all = append(all, &b.binding)
	}
	return append(all, c.webhookBindings()...)
}

func (c *config) webhookBindings() (all []*binding) {
	for _, b := range c.admissions {
		all = append(all, &b.binding)
	}
	for _, b := range c.conversions {
		all = append(all, &b.binding)
	}
	return all
}
