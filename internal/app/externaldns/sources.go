package externaldns

import (
	"slices"

	"github.com/signpost-dev/signpost/internal/dns/claim"
	"github.com/signpost-dev/signpost/internal/publish/source"
)

// chooseSourceRules makes the sources give the names and targets that
// external-dns would, quirks included. It comes after the flags, since some rules depend on them.
func chooseSourceRules(o *source.Options) {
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
		NoTemplateFor:                 []claim.Kind{claim.IngressRoute, claim.IngressRouteTCP, claim.IngressRouteUDP},
		TemplateBesideRouteAnnotation: true,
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
		IstioInOwnNamespace:       true,
	}
}

// readsAnnotation says whether external-dns reads one of its annotations on that kind.
func readsAnnotation(kind claim.Kind, setting string, inherited bool) bool {
	if inherited {
		return setting == "target" || setting == "ingress"
	}
	switch kind {
	case claim.DNSEndpoint:
		return false
	case claim.HTTPRoute, claim.GRPCRoute, claim.TLSRoute, claim.TCPRoute, claim.UDPRoute:
		return setting != "target"
	}
	return true
}
