package externaldns

import (
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/publish/source"
)

var traefikKinds = []claim.Kind{claim.IngressRoute, claim.IngressRouteTCP, claim.IngressRouteUDP}

// applySourceFlags sets the options that no single flag gives.
func (s *Settings) applySourceFlags() {
	o := &s.source
	if s.resolveHosts {
		o.ResolveEvery = s.resync()
	}
	if len(o.GlooNamespaces) == 0 {
		o.GlooNamespaces = []string{"gloo-system"}
	}
	o.LegacyTraefik = source.LegacyAsFallback
	switch {
	case s.traefikLegacy && s.traefikNotNew:
		o.LegacyTraefik = source.LegacyOnly
	case s.traefikLegacy:
		o.LegacyTraefik = source.LegacyToo
	case s.traefikNotNew:
		o.Kinds = slices.DeleteFunc(o.Kinds, func(kind claim.Kind) bool { return slices.Contains(traefikKinds, kind) })
	}
}

// chooseSourceRules makes the sources give the names and targets that
// external-dns would, quirks included. It comes after the flags, since some rules depend on them.
func chooseSourceRules(o *source.Options) {
	templateTargets := append([]claim.Kind{claim.GlooProxy, claim.F5VirtualServer, claim.F5TransportServer}, traefikKinds...)
	// These two find their Service in any namespace, whatever --namespace says.
	servicesAnywhere := slices.Contains(o.Kinds, claim.AmbassadorHost) || slices.Contains(o.Kinds, claim.GlooProxy)
	o.PublishAll = true
	o.AnnotationRules = source.AnnotationRules{
		AnnotationPrefix: o.AnnotationPrefix,
		// A prefix of its own splits objects between two installs, which signpost.dev/ would undo.
		IgnoreOwnPrefix:        o.AnnotationPrefix != "",
		IgnoreDynamicDNSPrefix: true,
		KeepAnnotation:         readsAnnotation,
		EmptyAnnotationsCount:  true,
		DefaultWhenInvalid:     true,
	}
	o.NameRules = source.NameRules{
		QuietWithoutNames:             true,
		IncludeSolverRoutes:           true,
		IncludeFinishedPods:           true,
		RequireRecordType:             true,
		NoTemplateFor:                 []claim.Kind{claim.TCPIngress, claim.AmbassadorHost},
		TemplateTargetsFor:            templateTargets,
		PairTemplateFor:               append([]claim.Kind{claim.Service, claim.Node, claim.Pod}, templateTargets...),
		AmbassadorNeedsService:        true,
		IncludeRoutesOfIngresses:      true,
		TemplateBesideRouteAnnotation: true,
		TemplateForPodsWithoutAddress: true,
		RouteParentsFromStatus:        true,
		NoUnderscoresInRoutes:         true,
		IgnoreListenerIsolation:       true,
		TraefikNeedsTarget:            true,
		TraefikBackQuotedHosts:        true,
		IstioPlainGatewayNames:        true,
		IstioExactHosts:               true,
	}
	o.AddressRules = source.AddressRules{
		PrimaryFamilyOnly:         true,
		IgnoreIPFamilies:          true,
		IncludeNotReadyNodes:      true,
		InternalNamesAtNodes:      true,
		SkipClusterIPServices:     true,
		EmptySelectorMatchesAll:   true,
		HeadlessNeedsPods:         true,
		HeadlessIgnoresNodes:      len(o.ServiceTypes) > 0 && !slices.Contains(o.ServiceTypes, "NodePort"),
		PodsAtExternalAddresses:   true,
		TemplateNamesIgnoreTarget: true,
		IstioInOwnNamespace:       !servicesAnywhere,
	}
}

// unnamedKind chooses the kind for marks that name no object, which external-dns writes for some kinds.
// It prefers a kind that is read, since only then can such a mark be taken over or removed.
func unnamedKind(o *source.Options) claim.Kind {
	candidates := []claim.Kind{claim.Pod, claim.GlooProxy}
	if o.PairTemplate != nil || o.TargetTemplate != nil {
		candidates = append(candidates, o.PairTemplateFor...)
	}
	for _, kind := range candidates {
		if slices.Contains(o.Kinds, kind) {
			return kind
		}
	}
	return claim.Pod
}

// readsAnnotation says whether external-dns reads one of its annotations on that kind.
func readsAnnotation(kind claim.Kind, setting string, inherited bool) bool {
	switch kind {
	case claim.DNSEndpoint:
		return false
	case claim.HTTPRoute, claim.GRPCRoute, claim.TLSRoute, claim.TCPRoute, claim.UDPRoute:
		return setting != "target"
	case claim.AmbassadorHost:
		return setting != "hostname" && setting != "controller"
	case claim.F5VirtualServer, claim.F5TransportServer:
		return setting == "target" || setting == "ttl" || setting == "controller"
	case claim.GlooProxy:
		return setting == "target" || setting == "controller"
	case source.GlooVirtualService:
		return setting != "target" && setting != "controller"
	}
	return !inherited || setting == "target" || setting == "ingress"
}
