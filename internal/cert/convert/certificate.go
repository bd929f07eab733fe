package convert

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/cert/pki"
)

func (c *Converter) certificate(o fields) {
	spec := o.at("spec")
	if spec == nil {
		return
	}
	for old, today := range map[string]string{"keyAlgorithm": "algorithm", "keySize": "size", "keyEncoding": "encoding"} {
		value := spec.take(old)
		if text, ok := value.(string); ok {
			value = strings.Replace(strings.ToUpper(text), "ED25519", pki.Ed25519, 1)
		}
		if value != nil {
			spec.made("privateKey")[today] = value
		}
	}
	for old, today := range map[string]string{"uriSANs": "uris", "emailSANs": "emailAddresses"} {
		if value := spec.take(old); value != nil {
			spec[today] = value
		}
	}
	if value := spec.take("organization"); value != nil {
		spec.made("subject")["organizations"] = value
	}
	if ref := spec.at("issuerRef"); ref.text("group") == certmanager.RetiredGroup {
		ref["group"] = certmanager.Group
	}
	if spec["acme"] == nil {
		return
	}
	// Old releases did this themselves, and cert-manager refuses a Certificate without it.
	if name := spec.text("commonName"); name != "" && !slices.ContainsFunc(spec.list("dnsNames"), func(n any) bool { return n == name }) {
		spec["dnsNames"] = append([]any{name}, spec.list("dnsNames")...)
	}
	for _, config := range spec.at("acme").each("config") {
		c.moveToIssuer(o, config)
	}
	delete(spec, "acme")
}

// moveToIssuer turns a Certificate's choice of challenge into a solver, where the issuer is at hand.
func (c *Converter) moveToIssuer(o, config fields) {
	ref := o.at("spec", "issuerRef")
	issuer := c.findIssuer(o, ref)
	acme := issuer.at("spec", "acme")
	solver := fields{"selector": map[string]any{"dnsNames": config.list("domains")}}
	if provider := config.at("dns01").text("provider"); config["dns01"] != nil {
		settings := c.providers[providerOf(issuer, provider)]
		if settings == nil || acme == nil {
			c.note(o, "the DNS provider %q for %v cannot be carried over; the issuer %s needs a dns01 solver for these names", provider, config["domains"], ref.text("name"))
			return
		}
		solver["dns01"] = map[string]any(settings)
	} else {
		ingress := solver.made("http01").made("ingress")
		for old, today := range map[string]string{"ingressClass": "class", "ingress": "name"} {
			if value := config.at("http01").text(old); value != "" {
				ingress[today] = value
			}
		}
	}
	if acme == nil {
		text, _ := json.Marshal(solver)
		c.note(o, "spec.acme cannot be carried over, because the issuer %s is not among the manifests; to keep the choice, add this to its solvers: %s", ref.text("name"), text)
		return
	}
	acme["solvers"] = append(acme.list("solvers"), map[string]any(solver))
}

func (c *Converter) findIssuer(certificate, ref fields) fields {
	want := certmanager.IssuerRef{Kind: ref.text("kind")}.Full().Kind
	for _, o := range c.objects {
		m := o.at("metadata")
		near := want == certmanager.KindClusterIssuer || m.text("namespace") == certificate.at("metadata").text("namespace")
		if o.text("kind") == want && m.text("name") == ref.text("name") && near {
			return o
		}
	}
	return nil
}

type providerID struct{ kind, namespace, issuer, name string }

func providerOf(issuer fields, name string) providerID {
	m := issuer.at("metadata")
	return providerID{issuer.text("kind"), m.text("namespace"), m.text("name"), name}
}

// providerNames are the DNS providers whose spelling changed.
var providerNames = map[string]string{"clouddns": "cloudDNS", "azuredns": "azureDNS", "acmedns": "acmeDNS"}

func (c *Converter) issuer(o fields) {
	acme := o.at("spec", "acme")
	if acme == nil {
		return
	}
	if strings.Contains(acme.text("server"), "acme-v01.") {
		c.note(o, "the server %s is closed; use https://acme-v02.api.letsencrypt.org/directory", acme.text("server"))
	}
	solvers := acme.list("solvers")
	if _, given := acme["http01"]; given {
		solvers = append(solvers, map[string]any{"http01": map[string]any{"ingress": map[string]any(acme.made("http01"))}})
	}
	for _, provider := range acme.at("dns01").each("providers") {
		name := provider.text("name")
		delete(provider, "name")
		if c.providers == nil {
			c.providers = map[providerID]fields{}
		}
		c.providers[providerOf(o, name)] = provider
		solvers = append(solvers, map[string]any{"dns01": map[string]any(provider)})
	}
	delete(acme, "http01")
	delete(acme, "dns01")
	if len(solvers) > 0 {
		acme["solvers"] = solvers
	}
	for _, solver := range acme.each("solvers") {
		c.dnsProvider(o, solver.at("dns01"))
	}
}

func (c *Converter) dnsProvider(o, dns fields) {
	for _, key := range slices.Sorted(maps.Keys(dns)) {
		if today := providerNames[key]; today != "" {
			dns[today], key = dns.take(key), today
		}
		if dns.at(key) != nil && key == "akamai" {
			c.note(o, "signpost has no %s solver, so this issuer will not be ready", key)
		}
	}
}
