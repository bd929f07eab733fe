package http01

import "github.com/signpost-dev/signpost/internal/api/certmanager"

// ReasonUnusedSetting means that a field of an HTTP-01 solver, or an annotation that overrides one, has no effect.
const ReasonUnusedSetting = "UnusedSolverSetting"

// UnusedSettings says which of the solver's fields and of the Certificate's annotations have no effect on the challenge.
func (c Challenge) UnusedSettings() (messages []string) {
	note := func(unused bool, message string) {
		if unused {
			messages = append(messages, message)
		}
	}
	const noPod = "the solver's podTemplate has no effect, because signpost answers the challenge itself and starts no pod"
	if c.Solver.Ingress == nil {
		given := c.Owner.Annotations
		note(given[certmanager.AnnotationIngressName]+given[certmanager.AnnotationIngressClass]+given[certmanager.AnnotationIngressClassName] != "",
			"the annotations that choose an Ingress or its class have no effect, because the solver uses gatewayHTTPRoute")
		note(c.Solver.GatewayHTTPRoute.PodTemplate != nil, noPod)
		return messages
	}
	s := c.ingressSettings()
	inPlace := ", because the Ingress " + s.Name + " is edited in place; set it on that Ingress"
	note(s.Name != "" && s.IngressTemplate != nil, "the solver's ingressTemplate has no effect"+inPlace)
	note(s.Name != "" && s.Class+s.IngressClassName != "", "the ingress class has no effect"+inPlace)
	note(s.Name == "" && s.Class != "" && s.IngressClassName != "", "the class "+s.Class+" has no effect, because ingressClassName is set too")
	note(s.PodTemplate != nil, noPod)
	return messages
}
