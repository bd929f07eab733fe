package source

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/signpost-dev/signpost/internal/dns/claim"
)

type openShiftRouteObject struct {
	Head
	Spec struct {
		Host string `json:"host"`
	} `json:"spec"`
	Status struct {
		Ingress []routerStatus `json:"ingress"`
	} `json:"status"`
}

// routerStatus is what one OpenShift router says about a Route.
type routerStatus struct {
	Host                    string      `json:"host"`
	RouterName              string      `json:"routerName"`
	RouterCanonicalHostname string      `json:"routerCanonicalHostname"`
	Conditions              []condition `json:"conditions"`
}

func (s routerStatus) admission() condition {
	for _, c := range s.Conditions {
		if c.Type == "Admitted" {
			return c
		}
	}
	return condition{Status: metav1.ConditionUnknown}
}

// openShiftRoute is a Route as the chosen router reports it.
type openShiftRoute struct {
	host, routerHost string
	admitted         condition
	// otherRouters says that routers have answered, but not the one that was asked for.
	otherRouters bool
}

func (r *Reader) newOpenShiftRoute(o *openShiftRouteObject) spec {
	// OpenShift makes a Route of each Ingress, with the same annotations.
	fromIngress := slices.ContainsFunc(o.OwnerReferences, func(owner metav1.OwnerReference) bool { return owner.Kind == string(claim.Ingress) })
	if fromIngress && slices.Contains(r.Kinds, claim.Ingress) && !r.IncludeRoutesOfIngresses {
		return nil
	}
	if r.AssumeAccepted && len(o.Status.Ingress) == 0 {
		return &openShiftRoute{host: o.Spec.Host, admitted: condition{Status: metav1.ConditionTrue}}
	}
	routers := slices.DeleteFunc(slices.Clone(o.Status.Ingress), func(s routerStatus) bool {
		return r.OpenShiftRouter != "" && s.RouterName != r.OpenShiftRouter
	})
	if len(routers) == 0 {
		return &openShiftRoute{admitted: condition{Status: metav1.ConditionUnknown}, otherRouters: len(o.Status.Ingress) > 0}
	}
	// The best comes first: admitted with an address, admitted, undecided, refused.
	rank := func(s routerStatus) int {
		switch status := s.admission().Status; {
		case status == metav1.ConditionTrue && s.RouterCanonicalHostname != "":
			return 0
		case status == metav1.ConditionTrue:
			return 1
		case status != metav1.ConditionFalse:
			return 2
		}
		return 3
	}
	best := slices.MinFunc(routers, func(a, b routerStatus) int { return rank(a) - rank(b) })
	rt := &openShiftRoute{host: best.Host, admitted: best.admission()}
	if rt.admitted.Status == metav1.ConditionTrue {
		rt.routerHost = best.RouterCanonicalHostname
	}
	return rt
}

func (rt *openShiftRoute) claim(b *builder) bool {
	if !b.read(b.annotations) {
		return b.optedOut
	}
	var hosts []string
	switch c := rt.admitted; {
	case !b.wantsSpec() || rt.otherRouters:
	case c.Status == metav1.ConditionTrue:
		hosts = plainHosts([]string{rt.host})
	case c.Status == metav1.ConditionFalse:
		b.warn(ReasonRouteNotAttached, "the router has refused the Route (%s): %.300s", c.Reason, c.Message)
	default:
		b.awaitParent("a router to admit the Route")
	}
	b.claimAll(b.names(hosts...), func() claim.Target { return b.targetOf("the router's host name", parseData(rt.routerHost)) })
	return true
}
