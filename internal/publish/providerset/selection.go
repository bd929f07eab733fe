package providerset

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/signpost-dev/signpost/internal/api/dnsprovider"
	"github.com/signpost-dev/signpost/internal/base/flagtype"
	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/dns/mark"
	"github.com/signpost-dev/signpost/internal/dns/record"
	"github.com/signpost-dev/signpost/internal/publish/source"
)

// isEmptyList reports whether a list is written and has no items. That is a mistake, where a missing list means "all".
func isEmptyList[T any](list []T) bool { return list != nil && len(list) == 0 }

func parseSelect(written []dnsprovider.Selector) ([]engine.Selector, error) {
	if isEmptyList(written) {
		return nil, errors.New("select has no entry; leave it out to select every object")
	}
	var selectors []engine.Selector
	for i, entry := range written {
		s, err := parseSelector(entry)
		if err != nil {
			return nil, fmt.Errorf("select[%d]: %w", i, err)
		}
		selectors = append(selectors, s)
	}
	return selectors, nil
}

func parseSelector(written dnsprovider.Selector) (s engine.Selector, err error) {
	if slices.ContainsFunc([][]string{written.Gateways, written.Kinds, written.IngressClasses, written.Namespaces}, isEmptyList) {
		return s, errors.New("a list is empty; leave it out to take all")
	}
	s.Namespaces, s.IngressClasses = written.Namespaces, written.IngressClasses
	for _, namespace := range s.Namespaces {
		if !isNamespace(namespace) {
			return s, fmt.Errorf("%q is not a namespace's name", namespace)
		}
	}
	if len(written.Kinds) > 0 {
		if s.Kinds, err = source.ParseKinds(written.Kinds); err != nil || len(s.Kinds) == 0 {
			return s, fmt.Errorf("kinds: %w", cmp.Or(err, errors.New("no kind is named")))
		}
	}
	for _, text := range written.Gateways {
		namespace, name, _ := strings.Cut(text, "/")
		if namespace != "*" && !isNamespace(namespace) || name != "*" && len(validation.IsDNS1123Subdomain(name)) > 0 {
			return s, fmt.Errorf("the Gateway %q is not of the form NAMESPACE/NAME", text)
		}
		s.Gateways = append(s.Gateways, engine.GatewayPattern{Namespace: namespace, Name: name})
	}
	var badLabels, badAnnotations, badGatewayLabels error
	s.Labels, badLabels = parseLabelSelector("labelSelector", written.LabelSelector)
	s.Annotations, badAnnotations = parseLabelSelector("annotationSelector", written.AnnotationSelector)
	s.GatewayLabels, badGatewayLabels = parseLabelSelector("gatewayLabelSelector", written.GatewayLabelSelector)
	return s, cmp.Or(badLabels, badAnnotations, badGatewayLabels)
}

func isNamespace(text string) bool { return len(validation.IsDNS1123Label(text)) == 0 }

func parseLabelSelector(field string, written *metav1.LabelSelector) (engine.LabelSelector, error) {
	if written == nil {
		return nil, nil
	}
	selector, err := metav1.LabelSelectorAsSelector(written)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", field, err)
	}
	return func(set claim.LabelSet) bool { return selector.Matches(set) }, nil
}

// defaultService is the Service that a default target names, if it names one.
func defaultService(target dnsprovider.Target) (claim.Ref, bool) {
	rest, ok := strings.CutPrefix(string(target), dnsprovider.TargetServicePrefix)
	namespace, name, _ := strings.Cut(strings.TrimSpace(rest), "/")
	return claim.Ref{Kind: claim.Service, Namespace: namespace, Name: name}, ok && isNamespace(namespace) && len(validation.IsDNS1123Label(name)) == 0
}

func setDefaultTarget(spec *engine.ProviderSpec, target dnsprovider.Target) error {
	if service, ok := defaultService(target); ok {
		spec.DefaultService = service
		return nil
	}
	if spec.DefaultPublicIP = target == dnsprovider.TargetPublicIP; spec.DefaultPublicIP || target == "" || target == dnsprovider.TargetObject {
		return nil
	}
	invalid := fmt.Errorf("the default target %q is not object, public-ip, addresses, one host name with a dot, or service:NAMESPACE/NAME", target)
	values := flagtype.Split(string(target))
	for _, text := range values {
		d, err := record.ParseTarget(text)
		// A word without a dot is more likely a misspelt keyword than a host.
		if err != nil || d.Type == record.CNAME && (len(values) > 1 || !strings.Contains(string(d.Value), ".")) {
			return invalid
		}
		spec.DefaultData = append(spec.DefaultData, d)
	}
	if len(values) == 0 {
		return invalid
	}
	return nil
}

func setAdoption(spec *engine.ProviderSpec, written []dnsprovider.Adoption) error {
	for i, a := range written {
		switch owner := strings.TrimSpace(a.Owner); {
		case owner == "":
			return fmt.Errorf("adoptFrom[%d] has no owner", i)
		case a.TXTPrefix != "" && a.TXTSuffix != "":
			return fmt.Errorf("adoptFrom[%d] has both txtPrefix and txtSuffix; set one", i)
		case strings.EqualFold(owner, dnsprovider.Unowned):
			spec.AdoptUnowned = true
		default:
			spec.Adopt = append(spec.Adopt, mark.OwnerOf(owner))
			spec.AdoptFormats = append(spec.AdoptFormats, mark.ExternalDNS{
				Prefix: strings.ToLower(a.TXTPrefix), Suffix: strings.ToLower(a.TXTSuffix), Wildcard: strings.ToLower(a.TXTWildcardReplacement),
			})
		}
	}
	return nil
}
