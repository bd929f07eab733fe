package providerset

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/signpost-dev/signpost/internal/api/descriptor"
	"github.com/signpost-dev/signpost/internal/api/dnsprovider"
	"github.com/signpost-dev/signpost/internal/base/flagtype"
	"github.com/signpost-dev/signpost/internal/dns/engine"
	"github.com/signpost-dev/signpost/internal/dns/provider"
	"github.com/signpost-dev/signpost/internal/dns/record"
)

// rules is the part of a description that the engine enforces: what may be published at the provider.
// The error stops the provider. A malformed allow rule does not: it allows nothing, and ignored says why.
func rules(c *descriptor.Config) (spec engine.ProviderSpec, ignored, err error) {
	spec = engine.ProviderSpec{Name: c.Name, Private: c.Spec.Private}
	var badZone, badSelect, noRule error
	spec.Zones, badZone = descriptor.ParseZones(c.Spec.Zones)
	spec.Select, badSelect = parseSelect(c.Spec.Select)
	if isEmptyList(c.Spec.Allow) {
		noRule = errors.New("allow has no rule; leave it out to allow every namespace")
	}
	for i, written := range c.Spec.Allow {
		rule, err := parseRule(written)
		if err != nil {
			rule = engine.AllowRule{}
			ignored = cmp.Or(ignored, descriptor.Invalid(fmt.Errorf("allow[%d] allows nothing, and the other rules hold: %w", i, err)))
		}
		spec.Allow = append(spec.Allow, rule)
	}
	if cloudflare := c.Spec.Cloudflare; cloudflare != nil && cloudflare.Proxied != nil {
		spec.Proxied = record.Some(*cloudflare.Proxied)
	}
	if err := cmp.Or(badZone, badSelect, noRule, setDefaultTarget(&spec, c.Spec.DefaultTarget), setAdoption(&spec, c.Spec.AdoptFrom)); err != nil {
		return spec, ignored, descriptor.Invalid(err)
	}
	return spec, ignored, nil
}

func parseRule(written dnsprovider.AllowRule) (rule engine.AllowRule, err error) {
	if (len(written.Namespaces) > 0) == (written.NamespaceSelector != nil) {
		return rule, errors.New("it needs either namespaces or namespaceSelector")
	}
	rule.Namespaces = written.Namespaces
	for _, namespace := range rule.Namespaces {
		if namespace != "*" && !isNamespace(namespace) {
			return rule, fmt.Errorf(`%q is neither a namespace's name nor "*"`, namespace)
		}
	}
	if rule.NamespaceLabels, err = parseLabelSelector("namespaceSelector", written.NamespaceSelector); err != nil {
		return rule, err
	}
	for _, text := range flagtype.Split(strings.Join(written.Names, ",")) {
		pattern, err := parsePattern(text)
		if err != nil {
			return rule, err
		}
		rule.Names = append(rule.Names, pattern)
	}
	if len(rule.Names) == 0 {
		return rule, errors.New("it needs names")
	}
	if isEmptyList(written.Types) {
		return rule, errors.New("types is empty; leave it out to allow every type")
	}
	for _, text := range written.Types {
		t, err := record.ParseType(text)
		if err != nil {
			return rule, err
		}
		rule.Types = append(rule.Types, t)
	}
	return rule, nil
}

// parsePattern reads a name of a rule.
func parsePattern(text string) (record.Name, error) {
	if text == "*" {
		return "*", nil
	}
	// A valid label stands in for the placeholder while the name is checked.
	const standIn = "0namespace0"
	name, err := record.ParseName(strings.ReplaceAll(text, engine.NamespacePlaceholder, standIn))
	if err != nil {
		return "", errors.New("the allowed name " + strings.ReplaceAll(err.Error(), standIn, engine.NamespacePlaceholder))
	}
	if strings.Count(string(name), standIn) != strings.Count(text, engine.NamespacePlaceholder) {
		return "", fmt.Errorf("the allowed name %q may not contain %s", text, standIn)
	}
	return record.Name(strings.ReplaceAll(string(name), standIn, engine.NamespacePlaceholder)), nil
}

// filteredProvider is a provider with only the zones that keep chooses.
type filteredProvider struct {
	whole provider.Provider
	keep  func(provider.Info) bool
}

func (n filteredProvider) Zones(ctx context.Context) ([]provider.Zone, error) {
	zones, err := n.whole.Zones(ctx)
	return slices.DeleteFunc(slices.Clone(zones), func(z provider.Zone) bool { return !n.keep(z.Info()) }), err
}

func (n filteredProvider) Close() error {
	if closer, ok := n.whole.(io.Closer); ok {
		return closer.Close()
	}
	return nil
}
