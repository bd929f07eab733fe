---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: certificaterequests.cert-manager.io
spec:
  group: cert-manager.io
  names:
    categories:
    - cert-manager
    kind: CertificateRequest
    listKind: CertificateRequestList
    plural: certificaterequests
    shortNames:
    - cr
    - crs
    singular: certificaterequest
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Approved")].status
      name: Approved
      type: string
    - jsonPath: .status.conditions[?(@.type=="Denied")].status
      name: Denied
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .spec.issuerRef.name
      name: Issuer
      type: string
    - jsonPath: .spec.username
      name: Requester
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Status
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: CertificateRequest asks an issuer to sign one signing request,
          once someone has approved it.
        properties:
          apiVersion:
            description: |-
              APIVersion defines the versioned schema of this representation of an object.
              Servers should convert recognized schemas to the latest internal value, and
              may reject unrecognized values.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#resources
            type: string
          kind:
            description: |-
              Kind is a string value representing the REST resource this object represents.
              Servers may infer this from the endpoint the client submits requests to.
              Cannot be updated.
              In CamelCase.
              More info: https://git.k8s.io/community/contributors/devel/sig-architecture/api-conventions.md#types-kinds
            type: string
          metadata:
            type: object
          spec:
            description: Spec cannot be changed. A client may spell it differently,
              as 24h0m0s for 24h, or leave out an empty field.
            properties:
              duration:
                description: Duration is the lifetime to ask for, such as 2160h (the
                  default).
                maxLength: 40
                pattern: ^([0-9.]+(h|m|s|ms))+$
                type: string
              extra:
                additionalProperties:
                  items:
                    type: string
                  type: array
                type: object
              groups:
                items:
                  type: string
                type: array
                x-kubernetes-list-type: atomic
              isCA:
                description: IsCA lets the certificate sign others.
                type: boolean
              issuerRef:
                description: IssuerRef names who signs a certificate.
                properties:
                  group:
                    description: Group defaults to cert-manager.io. Any other is that
                      of an external issuer, which signs through a CertificateRequest.
                    type: string
                  kind:
                    description: Kind is Issuer (the default), ClusterIssuer, or that
                      of an external issuer.
                    type: string
                  name:
                    minLength: 1
                    type: string
                required:
                - name
                type: object
              request:
                description: Request is a PEM signing request. It gives the key, the
                  subject and the alternative names.
                format: byte
                type: string
              uid:
                type: string
              usages:
                description: Usages are spelled as in a Certificate, and have the
                  same default.
                items:
                  type: string
                type: array
              username:
                description: Username is that of the requester. The chart's admission
                  policies keep it true, like uid, groups and extra.
                type: string
            required:
            - issuerRef
            - request
            type: object
            x-kubernetes-validations:
            - message: the spec of a CertificateRequest cannot be changed; make a
                new one
              rule: self.request == oldSelf.request && self.issuerRef == oldSelf.issuerRef
                && (has(self.isCA) && self.isCA) == (has(oldSelf.isCA) && oldSelf.isCA)
            - message: the spec of a CertificateRequest cannot be changed; make a
                new one
              rule: 'has(self.duration) ? has(oldSelf.duration) && (self.duration
                == oldSelf.duration || duration(self.duration) == duration(oldSelf.duration))
                : !has(oldSelf.duration)'
            - message: the spec of a CertificateRequest cannot be changed; make a
                new one
              rule: 'has(self.usages) && size(self.usages) > 0 ? has(oldSelf.usages)
                && self.usages == oldSelf.usages : !has(oldSelf.usages) || size(oldSelf.usages)
                == 0'
            - message: the spec of a CertificateRequest cannot be changed; make a
                new one
              rule: 'has(self.username) && size(self.username) > 0 ? has(oldSelf.username)
                && self.username == oldSelf.username : !has(oldSelf.username) || size(oldSelf.username)
                == 0'
            - message: the spec of a CertificateRequest cannot be changed; make a
                new one
              rule: 'has(self.uid) && size(self.uid) > 0 ? has(oldSelf.uid) && self.uid
                == oldSelf.uid : !has(oldSelf.uid) || size(oldSelf.uid) == 0'
            - message: the spec of a CertificateRequest cannot be changed; make a
                new one
              rule: 'has(self.groups) && size(self.groups) > 0 ? has(oldSelf.groups)
                && self.groups == oldSelf.groups : !has(oldSelf.groups) || size(oldSelf.groups)
                == 0'
            - message: the spec of a CertificateRequest cannot be changed; make a
                new one
              rule: 'has(self.extra) && size(self.extra) > 0 ? has(oldSelf.extra)
                && self.extra == oldSelf.extra : !has(oldSelf.extra) || size(oldSelf.extra)
                == 0'
          status:
            description: CertificateRequestStatus holds the decision and the result.
            properties:
              ca:
                description: CA is the PEM root, where it is known.
                format: byte
                type: string
              certificate:
                description: Certificate is the PEM chain, starting with the leaf.
                format: byte
                type: string
              conditions:
                description: Conditions are Approved or Denied, Ready (with the reason
                  Pending, Issued, Failed or Denied) and InvalidRequest.
                items:
                  description: Condition is one fact about an object.
                  properties:
                    lastTransitionTime:
                      format: date-time
                      type: string
                    message:
                      type: string
                    observedGeneration:
                      format: int64
                      type: integer
                    reason:
                      type: string
                    status:
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: Type is Ready, or one that the kind adds, such
                        as Issuing on a Certificate.
                      maxLength: 316
                      type: string
                  required:
                  - status
                  - type
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
                x-kubernetes-validations:
                - message: Approved and Denied can only be True
                  rule: self.all(c, !(c.type in ['Approved', 'Denied']) || c.status
                    == 'True')
                - message: a request cannot be both approved and denied
                  rule: '!self.exists(c, c.type == ''Approved'') || !self.exists(c,
                    c.type == ''Denied'')'
              failureTime:
                format: date-time
                type: string
            type: object
            x-kubernetes-preserve-unknown-fields: true
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: an approval or a denial cannot be taken back
          rule: '!has(oldSelf.status) || !has(oldSelf.status.conditions) || oldSelf.status.conditions.all(old,
            !(old.type in [''Approved'', ''Denied'']) || has(self.status) && has(self.status.conditions)
            && self.status.conditions.exists(c, c.type == old.type))'
    selectableFields:
    - jsonPath: .spec.issuerRef.name
    - jsonPath: .spec.issuerRef.kind
    - jsonPath: .spec.issuerRef.group
    served: true
    storage: true
    subresources:
      status: {}
