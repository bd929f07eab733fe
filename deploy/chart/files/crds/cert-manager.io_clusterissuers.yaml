---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: clusterissuers.cert-manager.io
spec:
  group: cert-manager.io
  names:
    categories:
    - cert-manager
    kind: ClusterIssuer
    listKind: ClusterIssuerList
    plural: clusterissuers
    shortNames:
    - ciss
    singular: clusterissuer
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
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
        description: ClusterIssuer signs Certificates of any namespace. Its Secrets
          are in the cluster resource namespace.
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
            description: IssuerSpec holds exactly one kind of issuer.
            properties:
              acme:
                description: ACME orders certificates from a CA such as Let's Encrypt.
                properties:
                  caBundle:
                    description: CABundle is the PEM roots that the server's own certificate
                      is checked against.
                    format: byte
                    type: string
                  disableAccountKeyGeneration:
                    type: boolean
                  email:
                    type: string
                  enableDurationFeature:
                    description: EnableDurationFeature sends a Certificate's duration
                      with its order.
                    type: boolean
                  externalAccountBinding:
                    description: ExternalAccountBinding ties the ACME account to an
                      account that the CA already knows.
                    properties:
                      keyID:
                        type: string
                      keySecretRef:
                        description: KeySecretRef holds the key as base64url text.
                        properties:
                          key:
                            type: string
                          name:
                            type: string
                        required:
                        - name
                        type: object
                    required:
                    - keyID
                    - keySecretRef
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  preferredChain:
                    description: PreferredChain is the common name of the root to
                      prefer.
                    type: string
                  privateKeySecretRef:
                    description: PrivateKeySecretRef holds the account key, under
                      tls.key by default.
                    properties:
                      key:
                        type: string
                      name:
                        type: string
                    required:
                    - name
                    type: object
                  profile:
                    description: Profile is one of the profiles in the CA's directory.
                    type: string
                  renewalInformationSource:
                    description: 'RenewalInformationSource defaults to ARI: the CA
                      says when to renew.'
                    enum:
                    - ARI
                    - None
                    type: string
                  server:
                    description: Server is the https URL of the CA's directory.
                    minLength: 1
                    type: string
                  skipTLSVerify:
                    type: boolean
                  solvers:
                    description: Solvers prove control of names. With none, DNS-01
                      goes through signpost's DNS providers.
                    items:
                      description: Solver is one way to prove control of the names
                        that it selects.
                      properties:
                        dns01:
                          description: DNS01 writes a TXT record. With no provider,
                            it uses signpost's DNS providers.
                          properties:
                            acmeDNS:
                              description: AcmeDNS updates accounts at an acme-dns
                                server, which the user's CNAMEs lead to.
                              properties:
                                accountSecretRef:
                                  description: AccountSecretRef holds a JSON object
                                    with the account of each domain.
                                  properties:
                                    key:
                                      type: string
                                    name:
                                      type: string
                                  required:
                                  - name
                                  type: object
                                host:
                                  description: Host is the URL of the server's API.
                                  type: string
                              required:
                              - accountSecretRef
                              - host
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            akamai:
                              description: Akamai is not supported.
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            azureDNS:
                              description: AzureDNS is an Azure resource group. Only
                                a ClusterIssuer may do without a client secret and
                                use signpost's own identity.
                              properties:
                                clientID:
                                  type: string
                                clientSecretSecretRef:
                                  description: SecretKey names one value in a Secret.
                                  properties:
                                    key:
                                      type: string
                                    name:
                                      type: string
                                  required:
                                  - name
                                  type: object
                                environment:
                                  description: Environment is AzurePublicCloud unless
                                    set.
                                  type: string
                                hostedZoneName:
                                  description: HostedZoneName is the zone to use;
                                    by default the longest that holds the name.
                                  type: string
                                managedIdentity:
                                  description: AzureIdentity picks one of several
                                    workload or managed identities.
                                  properties:
                                    clientID:
                                      type: string
                                    resourceID:
                                      type: string
                                    tenantID:
                                      type: string
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                resourceGroupName:
                                  type: string
                                subscriptionID:
                                  type: string
                                tenantID:
                                  type: string
                                zoneType:
                                  description: ZoneType is AzurePublicZone unless
                                    set, or AzurePrivateZone.
                                  type: string
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            cloudDNS:
                              description: CloudDNS is a Google project. Only a ClusterIssuer
                                may do without a key and use signpost's own identity.
                              properties:
                                hostedZoneName:
                                  description: HostedZoneName is the managed zone
                                    to use; by default the public one that holds the
                                    name.
                                  type: string
                                project:
                                  type: string
                                serviceAccountSecretRef:
                                  description: ServiceAccountSecretRef holds a service
                                    account's key in JSON.
                                  properties:
                                    key:
                                      type: string
                                    name:
                                      type: string
                                  required:
                                  - name
                                  type: object
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            cloudflare:
                              description: Cloudflare holds a token, or a key with
                                its e-mail address.
                              properties:
                                apiKeySecretRef:
                                  description: SecretKey names one value in a Secret.
                                  properties:
                                    key:
                                      type: string
                                    name:
                                      type: string
                                  required:
                                  - name
                                  type: object
                                apiTokenSecretRef:
                                  description: SecretKey names one value in a Secret.
                                  properties:
                                    key:
                                      type: string
                                    name:
                                      type: string
                                  required:
                                  - name
                                  type: object
                                email:
                                  type: string
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                              x-kubernetes-validations:
                              - message: give apiTokenSecretRef, or apiKeySecretRef
                                  with email
                                rule: has(self.apiTokenSecretRef) || has(self.apiKeySecretRef)
                                  && has(self.email)
                            cnameStrategy:
                              description: |-
                                CNAMEStrategy says whether a CNAME at the challenge's name is followed.
                                By default it is, unless it comes from a wildcard.
                              enum:
                              - None
                              - Follow
                              type: string
                            digitalocean:
                              description: DigitalOcean holds an API token.
                              properties:
                                tokenSecretRef:
                                  description: SecretKey names one value in a Secret.
                                  properties:
                                    key:
                                      type: string
                                    name:
                                      type: string
                                  required:
                                  - name
                                  type: object
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            nameservers:
                              description: Nameservers replace the recursive name
                                servers for this solver.
                              items:
                                type: string
                              type: array
                            rfc2136:
                              description: RFC2136 sends dynamic updates.
                              properties:
                                nameserver:
                                  description: Nameserver is a host, with a port if
                                    that is not 53.
                                  minLength: 1
                                  type: string
                                tsigAlgorithm:
                                  description: TSIGAlgorithm is HMACMD5 (the default),
                                    HMACSHA1, HMACSHA256 or HMACSHA512.
                                  type: string
                                tsigKeyName:
                                  type: string
                                tsigSecretSecretRef:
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
                              - nameserver
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            route53:
                              description: Route53 holds AWS credentials. Only a ClusterIssuer
                                may do without and use signpost's own.
                              properties:
                                accessKeyID:
                                  type: string
                                accessKeyIDSecretRef:
                                  description: SecretKey names one value in a Secret.
                                  properties:
                                    key:
                                      type: string
                                    name:
                                      type: string
                                  required:
                                  - name
                                  type: object
                                auth:
                                  description: Auth is not supported.
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                hostedZoneID:
                                  type: string
                                region:
                                  type: string
                                role:
                                  type: string
                                secretAccessKeySecretRef:
                                  description: SecretKey names one value in a Secret.
                                  properties:
                                    key:
                                      type: string
                                    name:
                                      type: string
                                  required:
                                  - name
                                  type: object
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            webhook:
                              description: Webhook calls one of cert-manager's webhook
                                solvers through the API server.
                              properties:
                                config:
                                  description: Config is passed to the solver as it
                                    is.
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                groupName:
                                  type: string
                                solverName:
                                  type: string
                              required:
                              - groupName
                              - solverName
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          x-kubernetes-validations:
                          - message: give at most one provider
                            rule: '[has(self.cloudflare), has(self.rfc2136), has(self.route53),
                              has(self.cloudDNS), has(self.azureDNS), has(self.digitalocean),
                              has(self.acmeDNS), has(self.webhook)].filter(given,
                              given).size() <= 1'
                        http01:
                          description: HTTP01 routes the CA's request to signpost.
                          properties:
                            gatewayHTTPRoute:
                              description: HTTP01Route routes through a temporary
                                HTTPRoute.
                              properties:
                                labels:
                                  additionalProperties:
                                    type: string
                                  type: object
                                parentRefs:
                                  items:
                                    description: ParentRef names a Gateway, as in
                                      an HTTPRoute.
                                    properties:
                                      group:
                                        type: string
                                      kind:
                                        type: string
                                      name:
                                        type: string
                                      namespace:
                                        type: string
                                      port:
                                        format: int32
                                        type: integer
                                      sectionName:
                                        type: string
                                    required:
                                    - name
                                    type: object
                                  type: array
                                podTemplate:
                                  description: PodTemplate has no effect, since signpost
                                    starts no pod.
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                serviceType:
                                  description: ServiceType defaults to NodePort.
                                  enum:
                                  - NodePort
                                  - ClusterIP
                                  type: string
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                            ingress:
                              description: HTTP01Ingress routes through a temporary
                                Ingress, or through a path in an existing one.
                              properties:
                                class:
                                  description: Class sets the annotation kubernetes.io/ingress.class.
                                  type: string
                                ingressClassName:
                                  type: string
                                ingressTemplate:
                                  description: IngressTemplate is put on the temporary
                                    Ingress.
                                  properties:
                                    metadata:
                                      description: Metadata is the labels and annotations
                                        for an object that signpost makes.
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
                                  type: object
                                name:
                                  description: Name is an Ingress to edit in place.
                                  type: string
                                podTemplate:
                                  description: PodTemplate has no effect, since signpost
                                    starts no pod.
                                  type: object
                                  x-kubernetes-preserve-unknown-fields: true
                                serviceType:
                                  description: ServiceType defaults to NodePort.
                                  enum:
                                  - NodePort
                                  - ClusterIP
                                  type: string
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          x-kubernetes-validations:
                          - message: give exactly one of ingress and gatewayHTTPRoute
                            rule: has(self.ingress) != has(self.gatewayHTTPRoute)
                        selector:
                          description: Selector limits a solver. All parts that are
                            given must match.
                          properties:
                            dnsNames:
                              description: DNSNames match literally.
                              items:
                                type: string
                              type: array
                            dnsZones:
                              description: DNSZones match a name and all below it.
                              items:
                                type: string
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: MatchLabels match the Certificate's labels.
                              type: object
                          type: object
                        waitInsteadOfSelfCheck:
                          description: WaitInsteadOfSelfCheck replaces the check of
                            a challenge by a fixed wait, such as 30s.
                          type: string
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      x-kubernetes-validations:
                      - message: give exactly one of http01 and dns01
                        rule: has(self.http01) != has(self.dns01)
                    maxItems: 1000
                    type: array
                required:
                - privateKeySecretRef
                - server
                type: object
                x-kubernetes-preserve-unknown-fields: true
                x-kubernetes-validations:
                - message: give caBundle or skipTLSVerify, not both
                  rule: '!has(self.caBundle) || !has(self.skipTLSVerify) || !self.skipTLSVerify'
              ca:
                description: CA signs with a pair from a Secret.
                properties:
                  crlDistributionPoints:
                    items:
                      type: string
                    type: array
                  issuingCertificateURLs:
                    items:
                      type: string
                    type: array
                  ocspServers:
                    items:
                      type: string
                    type: array
                  secretName:
                    description: SecretName holds tls.crt, tls.key and perhaps ca.crt.
                    minLength: 1
                    type: string
                required:
                - secretName
                type: object
                x-kubernetes-preserve-unknown-fields: true
              selfSigned:
                description: SelfSigned signs each certificate with its own key.
                properties:
                  crlDistributionPoints:
                    items:
                      type: string
                    type: array
                type: object
                x-kubernetes-preserve-unknown-fields: true
              vault:
                description: Vault signs through the PKI secrets engine of Vault or
                  OpenBao.
                properties:
                  auth:
                    description: VaultAuth says how to log in. The first that is set
                      is used.
                    properties:
                      appRole:
                        description: VaultAppRole logs in with a role's id and a secret
                          id.
                        properties:
                          path:
                            description: Path is where the method is mounted; approle
                              by default.
                            type: string
                          roleId:
                            type: string
                          secretRef:
                            description: SecretRef holds the secret id.
                            properties:
                              key:
                                type: string
                              name:
                                type: string
                            required:
                            - name
                            type: object
                        required:
                        - roleId
                        - secretRef
                        type: object
                      aws:
                        description: AWS is not supported.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      clientCertificate:
                        description: VaultClientCertificate logs in with a TLS client
                          certificate.
                        properties:
                          mountPath:
                            description: MountPath defaults to /v1/auth/cert.
                            type: string
                          name:
                            description: Name is the role to log in as; by default
                              any that fits.
                            type: string
                          secretName:
                            description: SecretName holds tls.crt and tls.key.
                            type: string
                        type: object
                      kubernetes:
                        description: VaultKubernetes logs in with a service account's
                          token.
                        properties:
                          mountPath:
                            description: MountPath defaults to /v1/auth/kubernetes.
                            type: string
                          role:
                            type: string
                          secretRef:
                            description: SecretRef holds a token, under token by default.
                            properties:
                              key:
                                type: string
                              name:
                                type: string
                            required:
                            - name
                            type: object
                          serviceAccountRef:
                            description: ServiceAccountRef names an account whose
                              token signpost asks for at each login.
                            properties:
                              audiences:
                                description: Audiences are added to vault://NAMESPACE/ISSUER
                                  and the server's URL.
                                items:
                                  type: string
                                type: array
                              name:
                                type: string
                            required:
                            - name
                            type: object
                        required:
                        - role
                        type: object
                        x-kubernetes-validations:
                        - message: give secretRef or serviceAccountRef
                          rule: has(self.secretRef) || has(self.serviceAccountRef)
                      tokenSecretRef:
                        description: TokenSecretRef holds a token, under token by
                          default.
                        properties:
                          key:
                            type: string
                          name:
                            type: string
                        required:
                        - name
                        type: object
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                  caBundle:
                    description: CABundle is the PEM roots that the server's own certificate
                      is checked against.
                    format: byte
                    type: string
                  caBundleSecretRef:
                    description: CABundleSecretRef holds such roots, under ca.crt
                      by default.
                    properties:
                      key:
                        type: string
                      name:
                        type: string
                    required:
                    - name
                    type: object
                  clientCertSecretRef:
                    description: ClientCertSecretRef and ClientKeySecretRef hold a
                      pair for a server that demands one.
                    properties:
                      key:
                        type: string
                      name:
                        type: string
                    required:
                    - name
                    type: object
                  clientKeySecretRef:
                    description: SecretKey names one value in a Secret.
                    properties:
                      key:
                        type: string
                      name:
                        type: string
                    required:
                    - name
                    type: object
                  namespace:
                    description: Namespace is one of Vault's, not of the cluster.
                    type: string
                  path:
                    description: Path is the endpoint that signs, such as pki/sign/ROLE.
                    type: string
                  server:
                    description: Server is a URL, such as https://vault.example.com:8200.
                    type: string
                  serverName:
                    description: ServerName is checked against the server's certificate
                      in place of the URL's host.
                    type: string
                required:
                - path
                - server
                type: object
                x-kubernetes-preserve-unknown-fields: true
              venafi:
                description: Venafi is not supported.
                type: object
                x-kubernetes-preserve-unknown-fields: true
            type: object
            x-kubernetes-preserve-unknown-fields: true
            x-kubernetes-validations:
            - message: give exactly one of acme, ca, selfSigned and vault
              rule: '[has(self.acme), has(self.ca), has(self.selfSigned), has(self.vault),
                has(self.venafi)].exists_one(given, given)'
          status:
            description: IssuerStatus says whether an issuer can sign.
            properties:
              acme:
                description: ACMEStatus describes the registered account.
                properties:
                  lastPrivateKeyHash:
                    type: string
                  lastRegisteredEmail:
                    type: string
                  uri:
                    type: string
                type: object
                x-kubernetes-preserve-unknown-fields: true
              conditions:
                description: Conditions has at most one condition of each type.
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
            type: object
            x-kubernetes-preserve-unknown-fields: true
        required:
        - spec
        type: object
    served: true
    storage: true
    subresources:
      status: {}
