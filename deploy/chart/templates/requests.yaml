{{- if .Values.certificates.enabled }}
{{- $part := dict "root" . "part" "operator" }}
{{- $name := printf "%s.%s" (include "signpost.name" $part) .Release.Namespace }}
{{- $labels := include "signpost.labelsAndAnnotations" $part }}
{{- $scope := dict }}
{{- with .Values.watchNamespace }}
{{- $_ := set $scope "namespaceSelector" (dict "matchLabels" (dict "kubernetes.io/metadata.name" .)) }}
{{- end }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: requests.{{ $name }}
  {{- nindent 2 $labels }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [cert-manager.io]
        apiVersions: [v1]
        operations: [CREATE, UPDATE]
        resources: [certificaterequests, certificaterequests/status]
  variables:
    - {name: creating, expression: "request.operation == 'CREATE'"}
    - {name: spec, expression: object.spec}
    - {name: user, expression: request.userInfo}
    - name: decisions
      expression: "variables.creating ? [] : object.?status.?conditions.orValue([]).filter(c, c.type in ['Approved', 'Denied'])"
    - name: earlierDecisions
      expression: "variables.creating ? [] : oldObject.?status.?conditions.orValue([]).filter(c, c.type in ['Approved', 'Denied'])"
    - name: group
      expression: "variables.spec.issuerRef.?group.orValue('') == '' ? 'cert-manager.io' : variables.spec.issuerRef.group"
    - name: kind
      expression: "variables.spec.issuerRef.?kind.orValue('') == '' ? 'Issuer' : variables.spec.issuerRef.kind"
    {{- /* A policy cannot ask discovery, so it goes by the kind's name unless certificates.issuerKinds lists it. */}}
    - name: listed
      expression: >-
        [{{ range .Values.certificates.issuerKinds }}[{{ quote .group }}, {{ quote .kind }}, {{ quote .resource }}, {{ quote .scope }}], {{ end }}['cert-manager.io', 'Issuer', 'issuers', 'Namespaced']]
        .filter(k, k[0] == variables.group && k[1] == variables.kind)
    - name: signers
      expression: "(size(variables.listed) > 0 ? variables.listed[0][2] : variables.kind.lowerAscii() + 's') + '.' + variables.group + '/'"
    - name: clusterScoped
      expression: "size(variables.listed) > 0 ? variables.listed[0][3] == 'Cluster' : variables.kind.contains('Cluster')"
    - name: signer
      expression: "variables.signers + (variables.clusterScoped ? '' : request.namespace + '.') + variables.spec.issuerRef.name"
  validations:
    - message: username, uid, groups and extra must each be empty, or be those of the user who makes the request
      reason: Forbidden
      expression: >-
        !variables.creating ||
        variables.spec.?username.orValue('') in ['', string(variables.user.username)] &&
        variables.spec.?uid.orValue('') in ['', string(variables.user.?uid.orValue(''))] &&
        (size(variables.spec.?groups.orValue([])) == 0 || sets.equivalent(variables.spec.groups, variables.user.?groups.orValue([]))) &&
        (size(variables.spec.?extra.orValue({})) == 0 || variables.spec.extra == variables.user.?extra.orValue({}))
    {{- /* signpost's CRD has the next two rules too, but the one that cert-manager leaves behind does not. */}}
    - message: the spec of a CertificateRequest cannot be changed; make a new one
      expression: >-
        variables.creating || object.spec == oldObject.spec ||
        object.spec.request == oldObject.spec.request &&
        object.spec.issuerRef == oldObject.spec.issuerRef &&
        duration(object.spec.?duration.orValue('0s')) == duration(oldObject.spec.?duration.orValue('0s')) &&
        object.spec.?isCA.orValue(false) == oldObject.spec.?isCA.orValue(false) &&
        object.spec.?usages.orValue([]) == oldObject.spec.?usages.orValue([]) &&
        object.spec.?username.orValue('') == oldObject.spec.?username.orValue('') &&
        object.spec.?uid.orValue('') == oldObject.spec.?uid.orValue('') &&
        object.spec.?groups.orValue([]) == oldObject.spec.?groups.orValue([]) &&
        object.spec.?extra.orValue({}) == oldObject.spec.?extra.orValue({})
    - message: a request is either approved or denied, with the status True, and that cannot be changed
      expression: >-
        size(variables.decisions) <= 1 && variables.decisions.all(c, c.status == 'True') &&
        variables.earlierDecisions.all(e, variables.decisions.exists(c,
          c.type == e.type && c.?reason.orValue('') == e.?reason.orValue('') && c.?message.orValue('') == e.?message.orValue('')))
    - message: the annotations of cert-manager.io and acme.cert-manager.io on a CertificateRequest cannot be changed
      expression: >-
        variables.creating || [object, oldObject].all(o, o.metadata.?annotations.orValue({}).all(key,
          !key.matches('^(acme[.])?cert-manager[.]io/') ||
          [object, oldObject].all(other, key in other.metadata.?annotations.orValue({}) && other.metadata.annotations[key] == o.metadata.annotations[key])))
    - reason: Forbidden
      messageExpression: >-
        'to approve or deny this request, ' + variables.user.username + ' needs the verb approve on signers.cert-manager.io, for ' +
        variables.signer + ' or ' + variables.signers + '*'
      expression: >-
        size(variables.decisions) == size(variables.earlierDecisions) ||
        authorizer.group('cert-manager.io').resource('signers').name(variables.signers + '*').check('approve').allowed() ||
        authorizer.group('cert-manager.io').resource('signers').name(variables.signer).check('approve').allowed()
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: requests.{{ $name }}
  {{- nindent 2 $labels }}
spec:
  policyName: requests.{{ $name }}
  validationActions: [Deny]
  {{- with $scope }}
  matchResources: {{- toYaml . | nindent 4 }}
  {{- end }}

{{- $mutating := "" }}
{{- range list "admissionregistration.k8s.io/v1beta1" "admissionregistration.k8s.io/v1" }}
{{- if $.Capabilities.APIVersions.Has (printf "%s/MutatingAdmissionPolicy" .) }}{{ $mutating = . }}{{ end }}
{{- end }}
{{- if $mutating }}
---
apiVersion: {{ $mutating }}
kind: MutatingAdmissionPolicy
metadata:
  name: requester.{{ $name }}
  {{- nindent 2 $labels }}
spec:
  failurePolicy: Fail
  reinvocationPolicy: Never
  matchConstraints:
    resourceRules:
      - {apiGroups: [cert-manager.io], apiVersions: [v1], operations: [CREATE], resources: [certificaterequests]}
  mutations:
    - patchType: JSONPatch
      jsonPatch:
        expression: >-
          [JSONPatch{op: 'add', path: '/spec/username', value: request.userInfo.username},
           JSONPatch{op: 'add', path: '/spec/uid', value: request.userInfo.?uid.orValue('')},
           JSONPatch{op: 'add', path: '/spec/groups', value: request.userInfo.?groups.orValue([])},
           JSONPatch{op: 'add', path: '/spec/extra', value: request.userInfo.?extra.orValue({})}]
---
apiVersion: {{ $mutating }}
kind: MutatingAdmissionPolicyBinding
metadata:
  name: requester.{{ $name }}
  {{- nindent 2 $labels }}
spec:
  policyName: requester.{{ $name }}
  {{- with $scope }}
  matchResources: {{- toYaml . | nindent 4 }}
  {{- end }}
{{- end }}
{{- end }}
