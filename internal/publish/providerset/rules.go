package providerset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/signpost-dev/signpost/internal/api/descriptor"
	"github.com/signpost-dev/signpost/internal/api/dnsprovider"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/dns/provider"
)

// rules is the part of a description that the engine enforces: what may be published at the provider.
func rules(c *descriptor.Config) (engine.ProviderSpec, error) {
	zones, badZone := descriptor.ParseZones(c.Spec.Zones)
	allow, badRule := allowRules(c.Spec.Allow)
	target := cmp.Or(c.Spec.DefaultTarget, dnsprovider.TargetObject)
	spec := engine.ProviderSpec{
		Name: c.Name, Zones: zones, Allow: allow, Private: c.Spec.Private, DefaultPublicIP: target == dnsprovider.TargetPublicIP,
	}
	if err := cmp.Or(badZone, badRule); err != nil {
		return spec, descriptor.Invalid(err)
	}
	if target != dnsprovider.TargetObject && !spec.DefaultPublicIP {
		return spec, descriptor.Invalid(fmt.Errorf("the default target %q is neither object nor public-ip", target))
	}
	return spec, nil
}

func allowRules(written []dnsprovider.AllowRule) ([]engine.AllowRule, error) {
	if written != nil && len(written) == 0 {
		return nil, errors.New("allow has no rule; leave it out to allow every namespace")
	}
	var rules []engine.AllowRule
	for _, rule := range written {
		patterns := slices.DeleteFunc(slices.Clone(rule.Names), func(name string) bool { return name == "*" })
		names, err := descriptor.ParseNames("allowed name", patterns)
		if err != nil {
			return nil, err
		}
		if len(patterns) < len(rule.Names) {
			names = append(names, "*")
		}
		if len(names) == 0 || len(rule.Namespaces) == 0 {
			return nil, errors.New("an allow rule needs both namespaces and names")
		}
		for _, namespace := range rule.Namespaces {
			if namespace != "*" && len(validation.IsDNS1123Label(namespace)) > 0 {
				return nil, fmt.Errorf(`%q in an allow rule is neither a namespace's name nor "*"`, namespace)
			}
		}
		rules = append(rules, engine.AllowRule{Namespaces: rule.Namespaces, Names: names})
	}
	return rules, nil
}

// narrowed is a provider with only the zones that keep chooses.
type narrowed struct {
	whole provider.Provider
	keep  func(provider.Info) bool
}

func (n narrowed) Zones(ctx context.Context) ([]provider.Zone, error) {
	zones, err := n.whole.Zones(ctx)
	return slices.DeleteFunc(slices.Clone(zones), func(z provider.Zone) bool { return !n.keep(z.Info()) }), err
}

func (n narrowed) Close() error {
	if closer, ok := n.whole.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}
