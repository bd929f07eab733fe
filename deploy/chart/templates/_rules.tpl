{{/* The RBAC rules, by what they are for. docs/security.md gives the reason for each. */}}

{{- define "signpost.rules.events" -}}
- {apiGroups: [""], resources: [events], verbs: [get, create, patch]}
{{- end }}

{{/* Given the Lease's name. RBAC cannot limit create by name. */}}
{{- define "signpost.rules.lease" -}}
- {apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [{{ . }}], verbs: [get, update]}
{{- end }}

{{- define "signpost.rules.sources" -}}
- {apiGroups: [""], resources: [services, pods], verbs: [list, watch]}
- {apiGroups: [apps], resources: [deployments, daemonsets, statefulsets], verbs: [list, watch]}
- {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [list, watch]}
- {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [list, watch]}
- apiGroups: [gateway.networking.k8s.io]
  resources: [gateways, listenersets, httproutes, grpcroutes, tlsroutes, tcproutes, udproutes]
  verbs: [list, watch]
- apiGroups: [traefik.io, traefik.containo.us]
  resources: [ingressroutes, ingressroutetcps, ingressrouteudps]
  verbs: [list, watch]
- {apiGroups: [networking.istio.io], resources: [gateways, virtualservices], verbs: [list, watch]}
- {apiGroups: [sample.oudishen.net], resources: [podsets], verbs: [list, watch]}
- {apiGroups: [mygroup.k8s.io], resources: [mykinds], verbs: [list, watch]}
- {apiGroups: [externaldns.k8s.io], resources: [dnsendpoints], verbs: [list, watch]}
- {apiGroups: [externaldns.k8s.io], resources: [dnsendpoints/status], verbs: [patch]}
{{ include "signpost.rules.events" . }}
{{- end }}

{{- define "signpost.rules.cluster" -}}
- {apiGroups: [""], resources: [nodes, namespaces], verbs: [list, watch]}
- {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}
- {apiGroups: [signpost.dev], resources: [dnsproviders], verbs: [list, watch]}
- {apiGroups: [signpost.dev], resources: [publicaddresses], verbs: [get, create]}
- {apiGroups: [signpost.dev], resources: [dnsproviders/status, publicaddresses/status], verbs: [patch]}
{{- end }}

{{- define "signpost.rules.providerSecrets" -}}
- {apiGroups: [""], resources: [secrets], verbs: [list, watch]}
{{- end }}

{{- define "signpost.rules.approval" -}}
- {apiGroups: [""], resources: [configmaps], verbs: [get, list, watch]}
{{- end }}

{{- define "signpost.rules.certificates" -}}
- {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, create, update, patch, delete]}
{{- end }}

{{- define "signpost.rules.certificatesCluster" -}}
- {apiGroups: [cert-manager.io], resources: [clusterissuers], verbs: [get, list, watch]}
{{- end }}

{{- define "signpost.rules.workloads" -}}
- {apiGroups: [""], resources: [pods], verbs: [get, list, watch, create, delete]}
{{ include "signpost.rules.events" . }}
{{- end }}
