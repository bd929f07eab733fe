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
- {apiGroups: [gateway.networking.x-k8s.io], resources: [xlistenersets], verbs: [list, watch]}
- apiGroups: [traefik.io, traefik.containo.us]
  resources: [ingressroutes, ingressroutetcps, ingressrouteudps]
  verbs: [list, watch]
- {apiGroups: [networking.istio.io], resources: [gateways, virtualservices], verbs: [list, watch]}
- {apiGroups: [route.openshift.io], resources: [routes], verbs: [list, watch]}
- {apiGroups: [projectcontour.io], resources: [httpproxies], verbs: [list, watch]}
- {apiGroups: [configuration.konghq.com], resources: [tcpingresses], verbs: [list, watch]}
- {apiGroups: [getambassador.io], resources: [hosts], verbs: [list, watch]}
- {apiGroups: [gloo.solo.io], resources: [proxies], verbs: [list, watch]}
- {apiGroups: [gateway.solo.io], resources: [gateways, virtualservices], verbs: [list, watch]}
- {apiGroups: [zalando.org], resources: [routegroups], verbs: [list, watch]}
- {apiGroups: [cis.f5.com], resources: [virtualservers, transportservers], verbs: [list, watch]}
- {apiGroups: [sample.oudishen.net], resources: [podsets], verbs: [list, watch]}
- {apiGroups: [mygroup.k8s.io], resources: [mykinds], verbs: [list, watch]}
- {apiGroups: [externaldns.k8s.io], resources: [dnsendpoints], verbs: [list, watch]}
- {apiGroups: [externaldns.k8s.io], resources: [dnsendpoints/status], verbs: [update]}
{{ include "signpost.rules.events" . }}
{{- end }}

{{- define "signpost.rules.cluster" -}}
- {apiGroups: [""], resources: [nodes, namespaces], verbs: [list, watch]}
- {apiGroups: [""], resources: [namespaces], resourceNames: [kube-system], verbs: [get]}
- {apiGroups: [signpost.dev], resources: [dnsproviders], verbs: [list, watch]}
- {apiGroups: [signpost.dev], resources: [dnsproviders/status], verbs: [patch]}
- {apiGroups: [signpost.dev], resources: [publicaddresses], verbs: [list, create]}
- {apiGroups: [signpost.dev], resources: [publicaddresses/status], verbs: [update]}
{{- end }}

{{- define "signpost.rules.providerSecrets" -}}
- {apiGroups: [""], resources: [secrets], verbs: [list, watch]}
{{- end }}

{{- define "signpost.rules.approval" -}}
- {apiGroups: [""], resources: [configmaps], resourceNames: [signpost-approve], verbs: [get]}
- {apiGroups: [""], resources: [configmaps], resourceNames: [signpost-holds, signpost-marks], verbs: [get, update]}
- {apiGroups: [""], resources: [configmaps], verbs: [create]}
{{- end }}

{{- define "signpost.rules.secrets" -}}
- {apiGroups: [""], resources: [secrets], verbs: [get, list, watch, create, update, delete]}
{{- end }}

{{/* "finalizers" lets an object that signpost makes name its owner. */}}
{{- define "signpost.rules.certificates" -}}
{{ include "signpost.rules.secrets" . }}
- {apiGroups: [cert-manager.io], resources: [certificates], verbs: [get, list, watch, create, patch, delete]}
- {apiGroups: [cert-manager.io], resources: [certificaterequests], verbs: [get, list, watch, create, delete]}
- {apiGroups: [cert-manager.io], resources: [issuers], verbs: [get, list, watch]}
- {apiGroups: [cert-manager.io], resources: [certificates/status, certificaterequests/status, issuers/status], verbs: [patch]}
- {apiGroups: [cert-manager.io], resources: [certificates/finalizers], verbs: [update]}
- {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [get]}
- {apiGroups: [gateway.networking.k8s.io], resources: [gateways, listenersets], verbs: [get]}
- {apiGroups: [networking.k8s.io], resources: [ingresses/finalizers], verbs: [update]}
- {apiGroups: [gateway.networking.k8s.io], resources: [gateways/finalizers, listenersets/finalizers], verbs: [update]}
{{- if .Values.certificates.http01 }}
- {apiGroups: [""], resources: [services, endpoints], verbs: [create, patch, delete]}
- {apiGroups: [discovery.k8s.io], resources: [endpointslices], verbs: [create, patch, delete]}
- {apiGroups: [networking.k8s.io], resources: [ingresses], verbs: [create, patch, delete]}
- {apiGroups: [gateway.networking.k8s.io], resources: [httproutes], verbs: [get, create, patch, delete]}
{{- end }}
{{- end }}

{{/* The Secrets of ClusterIssuers, and the standbys that answer HTTP-01, where the watched namespace does not cover them. */}}
{{- define "signpost.rules.certificatesHome" -}}
{{ include "signpost.rules.secrets" . }}
- {apiGroups: [""], resources: [pods], verbs: [list]}
{{- end }}

{{- define "signpost.rules.certificatesCluster" -}}
- {apiGroups: [cert-manager.io], resources: [clusterissuers], verbs: [get, list, watch]}
- {apiGroups: [cert-manager.io], resources: [clusterissuers/status], verbs: [patch]}
- {apiGroups: [""], resources: [namespaces], resourceNames: [cert-manager], verbs: [get]}
- {apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [cert-manager-controller], verbs: [get]}
{{- range .Values.certificates.webhookSolverGroups }}
- {apiGroups: [{{ . }}], resources: ["*"], verbs: [create]}
{{- end }}
{{- with .Values.certificates.approveSigners }}
- {apiGroups: [cert-manager.io], resources: [signers], resourceNames: {{ toJson . }}, verbs: [approve]}
{{- end }}
{{- if not .Values.watchNamespace }}
- {apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests], verbs: [get, list, watch]}
- {apiGroups: [certificates.k8s.io], resources: [certificatesigningrequests/status], verbs: [patch]}
- {apiGroups: [certificates.k8s.io], resources: [signers], resourceNames: [issuers.cert-manager.io/*, clusterissuers.cert-manager.io/*], verbs: [sign]}
- {apiGroups: [authorization.k8s.io], resources: [subjectaccessreviews], verbs: [create]}
{{- end }}
{{- if .Values.certificates.caInjection }}
- apiGroups: [admissionregistration.k8s.io]
  resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations]
  verbs: [get, list, watch, patch]
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [get, list, watch, patch]}
- {apiGroups: [apiregistration.k8s.io], resources: [apiservices], verbs: [get, list, watch, patch]}
{{- else }}
- {apiGroups: [admissionregistration.k8s.io], resources: [validatingwebhookconfigurations, mutatingwebhookconfigurations], verbs: [list, watch]}
- {apiGroups: [apiextensions.k8s.io], resources: [customresourcedefinitions], verbs: [list, watch]}
- {apiGroups: [apiregistration.k8s.io], resources: [apiservices], verbs: [list, watch]}
{{- end }}
{{- end }}

{{/* What the built-in roles for users gain. */}}
{{- define "signpost.rules.users.view" -}}
- {apiGroups: [cert-manager.io], resources: [certificates, certificaterequests, issuers], verbs: [get, list, watch]}
{{- end }}

{{- define "signpost.rules.users.edit" -}}
- {apiGroups: [cert-manager.io], resources: [certificates, certificaterequests, issuers], verbs: [create, update, patch, delete, deletecollection]}
- {apiGroups: [cert-manager.io], resources: [certificates/status], verbs: [update, patch]}
{{- end }}

{{- define "signpost.rules.users.cluster-view" -}}
- {apiGroups: [cert-manager.io], resources: [clusterissuers], verbs: [get, list, watch]}
{{- end }}

{{- define "signpost.rules.workloads" -}}
- {apiGroups: [""], resources: [pods], verbs: [list, watch, create, delete]}
- {apiGroups: [apps], resources: [deployments], verbs: [get, list, watch, create, update, delete]}
- {apiGroups: [sample.oudishen.net], resources: [podsets], verbs: [get, list, watch, patch]}
- {apiGroups: [sample.oudishen.net], resources: [podsets/status, podsets/finalizers], verbs: [update]}
- {apiGroups: [mygroup.k8s.io], resources: [mykinds], verbs: [get, list, watch]}
- {apiGroups: [mygroup.k8s.io], resources: [mykinds/status, mykinds/finalizers], verbs: [update]}
{{ include "signpost.rules.events" . }}
{{- end }}
