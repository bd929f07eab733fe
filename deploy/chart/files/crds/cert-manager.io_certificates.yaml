---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: certificates.cert-manager.io
spec:
  group: cert-manager.io
  names:
    categories:
    - cert-manager
    kind: Certificate
    listKind: CertificateList
    plural: certificates
    shortNames:
    - cert
    - certs
    singular: certificate
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .spec.secretName
      name: Secret
      type: string
    - jsonPath: .spec.issuerRef.name
      name: Issuer
      priority: 1
      type: string
    - jsonPath: .status.conditions[0].message
      name: Status
      priority: 1
      type: string
    - jsonPath: .status.notAfter
      name: Expiration
      priority: 1
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1
    schema:
      openAPIV3Schema:
        description: Certificate keeps a valid key and certificate in a Secret.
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
            description: CertificateSpec says what to certify, who signs it and where
              it goes.
            properties:
              additionalOutputFormats:
                items:
                  description: OutputFormat is one more form of the pair in the Secret.
                  properties:
                    type:
                      enum:
                      - DER
                      - CombinedPEM
                      type: string
                  required:
                  - type
                  type: object
                type: array
              commonName:
                description: CommonName is not copied into the alternative names,
                  except for an ACME issuer.
                maxLength: 64
                type: string
              dnsNames:
                items:
                  type: string
                type: array
              duration:
                description: Duration is the lifetime to ask for, such as 2160h (the
                  default) or 90d.
                maxLength: 40
                pattern: ^([0-9.]+(d|h|m|s|ms))+$
                type: string
              emailAddresses:
                items:
                  type: string
                type: array
              encodeUsagesInRequest:
                description: EncodeUsagesInRequest, true by default, puts the usages
                  in the request to an ACME CA.
                type: boolean
              ipAddresses:
                items:
                  type: string
                type: array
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
              keystores:
                description: Keystores are the pair in Java's formats.
                properties:
                  jks:
                    description: JKS asks for keystore.jks and, where there is a CA,
                      truststore.jks.
                    properties:
                      alias:
                        description: Alias defaults to "certificate".
                        type: string
                      create:
                        type: boolean
                      password:
                        type: string
                      passwordSecretRef:
                        description: SecretKey names one value in a Secret.
                        properties:
                          key:
                            type: string
                          name:
                            type: string
                        required:
                        - name
                        type: object
                    required:
                    - create
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - message: give password or passwordSecretRef
                      rule: '!self.create || has(self.password) || has(self.passwordSecretRef)'
                  pkcs12:
                    description: PKCS12 asks for keystore.p12 and, where there is
                      a CA, truststore.p12.
                    properties:
                      create:
                        type: boolean
                      password:
                        type: string
                      passwordSecretRef:
                        description: SecretKey names one value in a Secret.
                        properties:
                          key:
                            type: string
                          name:
                            type: string
                        required:
                        - name
                        type: object
                      profile:
                        description: Profile defaults to LegacyRC2.
                        enum:
                        - LegacyRC2
                        - LegacyDES
                        - Modern2023
                        - Modern2026
                        type: string
                    required:
                    - create
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    x-kubernetes-validations:
                    - message: give password or passwordSecretRef
                      rule: '!self.create || has(self.password) || has(self.passwordSecretRef)'
                type: object
                x-kubernetes-preserve-unknown-fields: true
              literalSubject:
                description: |-
                  LiteralSubject is the whole subject as an LDAP name, such as "CN=app,O=Example".
                  Its parts are CN, SN, SERIALNUMBER, C, L, ST, STREET, O, OU, POSTALCODE, DC, UID and object identifiers.
                maxLength: 4096
                type: string
                x-kubernetes-validations:
                - message: each part must read NAME=value, where NAME is CN, SN, SERIALNUMBER,
                    C, L, ST, STREET, O, OU, POSTALCODE, DC, UID or an object identifier
                    such as 2.5.4.12
                  rule: self.matches(r'(?s)^(\s*(?i:CN|SN|SERIALNUMBER|C|L|ST|STREET|O|OU|POSTALCODE|DC|UID|[0-2](\.[0-9]+)+)\s*=(\\.|[^,+\\])*([,+]|$))*$')
              nameConstraints:
                description: NameConstraints limits the names that a CA certificate
                  may sign.
                properties:
                  critical:
                    type: boolean
                  excluded:
                    description: NameRanges is a set of names of each type.
                    properties:
                      dnsDomains:
                        items:
                          type: string
                        type: array
                      emailAddresses:
                        items:
                          type: string
                        type: array
                      ipRanges:
                        items:
                          type: string
                        type: array
                      uriDomains:
                        items:
                          type: string
                        type: array
                    type: object
                  permitted:
                    description: NameRanges is a set of names of each type.
                    properties:
                      dnsDomains:
                        items:
                          type: string
                        type: array
                      emailAddresses:
                        items:
                          type: string
                        type: array
                      ipRanges:
                        items:
                          type: string
                        type: array
                      uriDomains:
                        items:
                          type: string
                        type: array
                    type: object
                type: object
                x-kubernetes-preserve-unknown-fields: true
              otherNames:
                items:
                  description: OtherName is an alternative name of any type, with
                    a text value.
                  properties:
                    oid:
                      description: OID is an object identifier, such as 1.3.6.1.4.1.311.20.2.3.
                      pattern: ^([01]\.[1-3]?[0-9]|2\.[0-9]+)(\.[0-9]+)*$
                      type: string
                    utf8Value:
                      minLength: 1
                      type: string
                  required:
                  - oid
                  - utf8Value
                  type: object
                type: array
              privateKey:
                description: PrivateKey describes the key.
                properties:
                  algorithm:
                    description: Algorithm defaults to RSA.
                    enum:
                    - RSA
                    - ECDSA
                    - Ed25519
                    type: string
                  encoding:
                    description: Encoding defaults to PKCS1.
                    enum:
                    - PKCS1
                    - PKCS8
                    type: string
                  rotationPolicy:
                    description: 'RotationPolicy defaults to Always: a new key for
                      each certificate.'
                    enum:
                    - Always
                    - Never
                    type: string
                  size:
                    description: Size defaults to 2048 for RSA and 256 for ECDSA.
                    type: integer
                type: object
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - message: size is 2048 to 8192 for RSA, and 256, 384 or 521 for ECDSA
                  rule: '!has(self.size) || self.size == 0 || (has(self.algorithm)
                    && self.algorithm != ''RSA'' ? self.algorithm == ''Ed25519'' ||
                    self.size in [256, 384, 521] : self.size >= 2048 && self.size
                    <= 8192)'
              renewBefore:
                description: RenewBefore is how long before expiry to renew at the
                  latest.
                pattern: ^([0-9.]+(d|h|m|s|ms))+$
                type: string
              renewBeforePercentage:
                description: RenewBeforePercentage is RenewBefore as a share of the
                  real lifetime.
                format: int32
                maximum: 99
                minimum: 1
                type: integer
              renewal:
                description: Renewal limits when a certificate is renewed.
                properties:
                  policy:
                    enum:
                    - RenewBefore
                    - Disabled
                    type: string
                  windows:
                    description: Windows move the renewal into one of them, unless
                      the certificate would expire first.
                    items:
                      description: Window is a time that recurs.
                      properties:
                        cron:
                          description: Cron says when the window opens.
                          type: string
                        timezone:
                          description: Timezone defaults to UTC.
                          type: string
                        windowDuration:
                          type: string
                      required:
                      - cron
                      - windowDuration
                      type: object
                    type: array
                type: object
                x-kubernetes-preserve-unknown-fields: true
              revisionHistoryLimit:
                description: RevisionHistoryLimit is how many CertificateRequests
                  are kept, for a Certificate that goes through them. It defaults
                  to 1.
                format: int32
                type: integer
              secretName:
                description: SecretName is the Secret, in this namespace, that receives
                  the pair.
                maxLength: 253
                minLength: 1
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                type: string
              secretTemplate:
                description: SecretTemplate is kept on the Secret. Changing it issues
                  nothing.
                properties:
                  annotations:
                    additionalProperties:
                      type: string
                    type: object
                  labels:
                    additionalProperties:
                      type: string
                    type: object
                type: object
              signatureAlgorithm:
                enum:
                - SHA256WithRSA
                - SHA384WithRSA
                - SHA512WithRSA
                - ECDSAWithSHA256
                - ECDSAWithSHA384
                - ECDSAWithSHA512
                - PureEd25519
                type: string
              subject:
                description: Subject is the subject, apart from the common name.
                properties:
                  countries:
                    items:
                      type: string
                    type: array
                  localities:
                    items:
                      type: string
                    type: array
                  organizationalUnits:
                    items:
                      type: string
                    type: array
                  organizations:
                    items:
                      type: string
                    type: array
                  postalCodes:
                    items:
                      type: string
                    type: array
                  provinces:
                    items:
                      type: string
                    type: array
                  serialNumber:
                    type: string
                  streetAddresses:
                    items:
                      type: string
                    type: array
                type: object
                x-kubernetes-preserve-unknown-fields: true
              uris:
                items:
                  type: string
                type: array
              usages:
                description: Usages default to "digital signature" and "key encipherment".
                items:
                  enum:
                  - signing
                  - digital signature
                  - content commitment
                  - key encipherment
                  - key agreement
                  - data encipherment
                  - cert sign
                  - crl sign
                  - encipher only
                  - decipher only
                  - any
                  - server auth
                  - client auth
                  - code signing
                  - email protection
                  - s/mime
                  - ipsec end system
                  - ipsec tunnel
                  - ipsec user
                  - timestamping
                  - ocsp signing
                  - microsoft sgc
                  - netscape sgc
                  type: string
                type: array
            required:
            - issuerRef
            - secretName
            type: object
            x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-validations:
            - message: give at least one of commonName, literalSubject, dnsNames,
                ipAddresses, uris, emailAddresses and otherNames
              rule: has(self.commonName) || has(self.literalSubject) || has(self.dnsNames)
                || has(self.ipAddresses) || has(self.uris) || has(self.emailAddresses)
                || has(self.otherNames)
            - message: give renewBefore or renewBeforePercentage, not both
              rule: '!has(self.renewBefore) || !has(self.renewBeforePercentage)'
            - message: literalSubject excludes subject and commonName
              rule: '!has(self.literalSubject) || !(has(self.subject) || has(self.commonName))'
            - message: duration must be at least 1h
              rule: '!has(self.duration) || !self.duration.matches(''^([0-9]+[hms])+$'')
                || duration(self.duration) >= duration(''1h'')'
            - message: signatureAlgorithm must suit privateKey.algorithm
              rule: '!has(self.signatureAlgorithm) || self.signatureAlgorithm.contains(has(self.privateKey)
                && has(self.privateKey.algorithm) ? self.privateKey.algorithm : ''RSA'')'
          status:
            description: CertificateStatus describes the Secret and the work under
              way.
            properties:
              conditions:
                description: |-
                  Conditions are Ready, which describes the Secret, and Issuing, which gives the
                  current step, or the cause of a failure and the next attempt.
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
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              failedIssuanceAttempts:
                type: integer
              lastFailureTime:
                format: date-time
                type: string
              notAfter:
                format: date-time
                type: string
              notBefore:
                format: date-time
                type: string
              renewalTime:
                format: date-time
                type: string
              revision:
                description: Revision counts the certificates issued.
                type: integer
            type: object
            x-kubernetes-preserve-unknown-fields: true
        required:
        - spec
        type: object
    selectableFields:
    - jsonPath: .spec.issuerRef.name
    - jsonPath: .spec.issuerRef.kind
    - jsonPath: .spec.issuerRef.group
    served: true
    storage: true
    subresources:
      status: {}
