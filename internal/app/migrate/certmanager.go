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

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"sigs.k8s.io/yaml"

	"github.com/signpost-dev/signpost/internal/api/certmanager"
	"github.com/signpost-dev/signpost/internal/base/flagtype"
)

var (
	// sharedFlags have the same name and meaning in signpost.
	sharedFlags = strings.Fields(`cluster-resource-namespace default-issuer-name default-issuer-kind default-issuer-group
		dns01-recursive-nameservers dns01-recursive-nameservers-only enable-certificate-owner-ref`)
	// processFlags tune cert-manager's own process, or turn on what signpost always does.
	processFlags = strings.Fields(`v vmodule log* leader-elect* kube-api-* metrics-* *healthz* *profil* concurrent-workers max-concurrent-challenges
		acme-http01-solver-image acme-http01-solver-resource-* acme-http01-solver-run-as-non-root dns01-check-retry-period
		feature-gates enable-gateway-api* config controllers`)
)

func (r *Result) translateCertManager(ctx context.Context, t *tool) error {
	if r.values.Certificates.Enabled {
		return errors.New("it is a second cert-manager; move one at a time with --only")
	}
	flags := flagValues(t.args)
	if file := flags["config"]; file != "" {
		if err := r.addConfigFile(ctx, t, file, flags); err != nil {
			return err
		}
	}
	// This is cert-manager's own default. Its chart always passes its namespace.
	flags["cluster-resource-namespace"] = cmp.Or(flags["cluster-resource-namespace"], "kube-system")
	r.values.Certificates.Enabled = true
	for _, name := range slices.Sorted(maps.Keys(flags)) {
		matches := func(pattern string) bool { ok, _ := path.Match(pattern, name); return ok } // The patterns are valid.
		if slices.Contains(sharedFlags, name) {
			r.values.ExtraArgs = append(r.values.ExtraArgs, "--"+name+"="+flags[name])
		} else if !slices.ContainsFunc(processFlags, matches) {
			r.block("%s has the setting %s, for which signpost has nothing. Check that you can do without it.", t, name)
		}
	}
	approves := true
	for _, controller := range flagtype.Split(flags["controllers"]) {
		if controller == "-certificaterequests-approver" {
			approves = false
		} else if controller != "*" {
			r.block("%s runs with --controllers=%s, and signpost does all that cert-manager does by default.", t, flags["controllers"])
		}
	}
	return cmp.Or(r.readIssuers(ctx, t), r.readRequests(ctx, approves), r.readInjection(ctx, t))
}

// configKeys gives the flag for a field of cert-manager's ControllerConfiguration.
var configKeys = map[string]string{
	"clusterResourceNamespace": "cluster-resource-namespace", "enableCertificateOwnerRef": "enable-certificate-owner-ref", "controllers": "controllers",
	"ingressShimConfig.defaultIssuerName": "default-issuer-name", "ingressShimConfig.defaultIssuerKind": "default-issuer-kind",
	"ingressShimConfig.defaultIssuerGroup": "default-issuer-group", "acmeDNS01Config.recursiveNameservers": "dns01-recursive-nameservers",
	"acmeDNS01Config.recursiveNameserversOnly": "dns01-recursive-nameservers-only", "namespace": "namespace",
	"ingressShimConfig.defaultAutoCertificateAnnotations": "auto-certificate-annotations", "acmeHTTP01Config.solverNameservers": "acme-http01-solver-nameservers",
	"issuerAmbientCredentials": "issuer-ambient-credentials",
}

// addConfigFile adds the file's settings to flags. A flag wins, as in cert-manager.
func (r *Result) addConfigFile(ctx context.Context, t *tool, file string, flags map[string]string) error {
	text, err := t.readFile(ctx, r.cluster, file)
	if err != nil {
		return err
	}
	var config map[string]any
	if err := yaml.Unmarshal([]byte(text), &config); err != nil {
		return fmt.Errorf("its file %s does not parse: %w", file, err)
	}
	for key, flag := range configKeys {
		fields := strings.Split(key, ".")
		value, found, _ := unstructured.NestedFieldNoCopy(config, fields...)
		if list, isList, _ := unstructured.NestedStringSlice(config, fields...); isList {
			value = strings.Join(list, ",")
		}
		if found && value != nil {
			flags[flag] = cmp.Or(flags[flag], fmt.Sprint(value))
		}
	}
	return nil
}

func (r *Result) listCertManager(ctx context.Context, kinds ...string) (objects []unstructured.Unstructured, _ error) {
	for _, kind := range kinds {
		var list unstructured.UnstructuredList
		list.SetGroupVersionKind(certmanager.GroupVersion.WithKind(kind + "List"))
		if err := r.cluster.List(ctx, &list); err != nil && !meta.IsNoMatchError(err) {
			return nil, fmt.Errorf("cannot list the kind %s: %w", kind, err)
		}
		objects = append(objects, list.Items...)
	}
	return objects, nil
}

// readIssuers turns on what the solvers need.
func (r *Result) readIssuers(ctx context.Context, t *tool) error {
	objects, err := r.listCertManager(ctx, certmanager.KindIssuer, certmanager.KindClusterIssuer)
	values := &r.values.Certificates
	for _, o := range objects {
		name := o.GetKind() + " " + path.Join(o.GetNamespace(), o.GetName())
		var issuer certmanager.Issuer
		if bad := runtime.DefaultUnstructuredConverter.FromUnstructured(o.Object, &issuer); bad != nil {
			r.block("The %s cannot be read: %v", name, bad)
			continue
		}
		if v := issuer.Spec.Vault; v != nil && v.Auth.Kubernetes != nil && v.Auth.Kubernetes.ServiceAccountRef != nil {
			r.block("The %s logs in to Vault as the ServiceAccount %s. Let the ServiceAccount %s/signpost create its tokens, as cert-manager's may.",
				name, v.Auth.Kubernetes.ServiceAccountRef.Name, r.Namespace)
		}
		if issuer.Spec.ACME == nil {
			continue
		}
		for _, solver := range issuer.Spec.ACME.Solvers {
			values.HTTP01 = values.HTTP01 || solver.HTTP01 != nil
			switch dns := solver.DNS01; {
			case dns == nil:
			case dns.Webhook != nil:
				values.WebhookSolverGroups = appendNew(values.WebhookSolverGroups, dns.Webhook.GroupName)
			case usesPodIdentity(dns):
				err = cmp.Or(err, r.carryPodIdentity(ctx, t))
			}
		}
	}
	return err
}

func usesPodIdentity(dns *certmanager.DNS01) bool {
	hasKey := func(ref *certmanager.SecretKey) bool { return ref != nil && ref.Name != "" }
	return dns.Route53 != nil && !hasKey(dns.Route53.SecretAccessKeySecretRef) ||
		dns.CloudDNS != nil && !hasKey(dns.CloudDNS.ServiceAccountSecretRef) ||
		dns.AzureDNS != nil && !hasKey(dns.AzureDNS.ClientSecretSecretRef)
}

// readRequests sets who approves CertificateRequests, and for which external issuers.
func (r *Result) readRequests(ctx context.Context, approves bool) error {
	objects, err := r.listCertManager(ctx, certmanager.KindCertificate, certmanager.KindCertificateRequest)
	values := &r.values.Certificates
	var signers []string
	for _, o := range objects {
		ref, _, _ := unstructured.NestedStringMap(o.Object, "spec", "issuerRef")
		kind := schema.GroupKind{Group: cmp.Or(ref["group"], certmanager.Group), Kind: cmp.Or(ref["kind"], certmanager.KindIssuer)}
		if kind.Group == certmanager.Group {
			continue
		}
		mapping, unknown := r.cluster.RESTMapper().RESTMapping(kind)
		if unknown != nil {
			r.note("The %s %s/%s names the issuer kind %s, which this cluster does not serve.", o.GetKind(), o.GetNamespace(), o.GetName(), kind)
			continue
		}
		scope := "Namespaced"
		if mapping.Scope.Name() == meta.RESTScopeNameRoot {
			scope = "Cluster"
		}
		values.IssuerKinds = appendNew(values.IssuerKinds, issuerKind{kind.Group, kind.Kind, mapping.Resource.Resource, scope})
		signers = appendNew(signers, mapping.Resource.GroupResource().String()+"/*")
	}
	switch {
	case !approves:
		values.Requests, values.ApproveSigners = "all", []string{}
		r.note("cert-manager leaves approval to another controller. So does signpost, and every Certificate goes through a CertificateRequest.")
	case len(signers) > 0:
		values.ApproveSigners = append([]string{"issuers.cert-manager.io/*", "clusterissuers.cert-manager.io/*"}, signers...)
	}
	return err
}

// readInjection turns CA injection on if anything but cert-manager's own webhook asks for it, and finds that webhook's configurations.
func (r *Result) readInjection(ctx context.Context, t *tool) error {
	admission := schema.GroupVersion{Group: "admissionregistration.k8s.io", Version: "v1"}
	for _, kind := range []schema.GroupVersionKind{
		admission.WithKind("ValidatingWebhookConfiguration"), admission.WithKind("MutatingWebhookConfiguration"), crdKind,
		{Group: "apiregistration.k8s.io", Version: "v1", Kind: "APIService"},
	} {
		objects, err := r.listMetadata(ctx, kind)
		if err != nil {
			return err
		}
		for _, o := range objects {
			const prefix = certmanager.Group + "/inject-"
			isOwn := slices.ContainsFunc(r.toolsOf(certManagerWebhook), func(webhook *tool) bool {
				return o.Annotations[prefix+"ca-from-secret"] == webhook.key()+"-ca" || o.Name == webhook.deployment.Name
			})
			if isOwn && kind.Group == admission.Group {
				t.webhooks = append(t.webhooks, strings.ToLower(kind.Kind)+"/"+o.Name)
			}
			for key := range o.Annotations {
				r.values.Certificates.CAInjection = r.values.Certificates.CAInjection || !isOwn && strings.HasPrefix(key, prefix)
			}
		}
	}
	return nil
}
