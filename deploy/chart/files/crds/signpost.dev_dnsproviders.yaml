---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: dnsproviders.signpost.dev
spec:
  group: signpost.dev
  names:
    categories:
    - signpost
    kind: DNSProvider
    listKind: DNSProviderList
    plural: dnsproviders
    singular: dnsprovider
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.type
      name: Type
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.zoneSummary
      name: Zones
      type: string
    - jsonPath: .status.records
      name: Records
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          DNSProvider is an account or server where signpost publishes names.
          Deleting it deletes no records.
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
            description: Spec names exactly one backend, and what may be published
              there.
            properties:
              adguard:
                description: AdGuard is the DNS rewrites of an AdGuard Home.
                properties:
                  passwordSecretRef:
                    description: PasswordSecretRef holds that user's password.
                    properties:
                      key:
                        description: Key is the key in the Secret's data.
                        maxLength: 253
                        minLength: 1
                        type: string
                      name:
                        description: Name is the Secret's name.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                      namespace:
                        description: Namespace is signpost's own unless set.
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - key
                    - name
                    type: object
                  tls:
                    description: TLS is for an https URL.
                    properties:
                      caSecretRef:
                        description: CASecretRef holds PEM certificates that replace
                          the system's roots.
                        properties:
                          key:
                            description: Key is the key in the Secret's data.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: Name is the Secret's name.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                          namespace:
                            description: Namespace is signpost's own unless set.
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - name
                        type: object
                      certSecretRef:
                        description: CertSecretRef holds a PEM client certificate.
                        properties:
                          key:
                            description: Key is the key in the Secret's data.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: Name is the Secret's name.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                          namespace:
                            description: Namespace is signpost's own unless set.
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - name
                        type: object
                      insecureSkipVerify:
                        description: InsecureSkipVerify accepts any server.
                        type: boolean
                      keySecretRef:
                        description: KeySecretRef holds the PEM key of the client
                          certificate.
                        properties:
                          key:
                            description: Key is the key in the Secret's data.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: Name is the Secret's name.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                          namespace:
                            description: Namespace is signpost's own unless set.
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - name
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - message: certSecretRef and keySecretRef go together
                      rule: has(self.certSecretRef) == has(self.keySecretRef)
                  url:
                    description: URL is the web interface's, such as http://192.168.1.2:3000.
                    maxLength: 2000
                    type: string
                    x-kubernetes-validations:
                    - message: must have the form http(s)://HOST[:PORT][/PATH], without
                        a user or password
                      rule: self.matches('^https?://[^/@?# ]+([/?].*)?$')
                  username:
                    description: Username is that of a user of the web interface.
                    type: string
                required:
                - url
                type: object
                x-kubernetes-validations:
                - message: username and passwordSecretRef go together
                  rule: has(self.username) == has(self.passwordSecretRef)
              adoptFrom:
                description: AdoptFrom lists the owners whose names are taken over
                  here once an object asks for them.
                items:
                  description: Adoption names an owner whose names may be taken over,
                    and how its marks are named.
                  properties:
                    owner:
                      description: Owner is another install's --owner, an external-dns's
                        --txt-owner-id, or "unowned" for records without a mark.
                      maxLength: 253
                      minLength: 1
                      type: string
                    txtPrefix:
                      description: TXTPrefix is that external-dns's --txt-prefix.
                      maxLength: 253
                      type: string
                    txtSuffix:
                      description: TXTSuffix is that external-dns's --txt-suffix.
                      maxLength: 253
                      type: string
                    txtWildcardReplacement:
                      description: TXTWildcardReplacement is that external-dns's --txt-wildcard-replacement.
                      maxLength: 63
                      type: string
                  required:
                  - owner
                  type: object
                  x-kubernetes-validations:
                  - message: set txtPrefix or txtSuffix, not both
                    rule: '!(has(self.txtPrefix) && has(self.txtSuffix))'
                maxItems: 20
                type: array
              allow:
                description: |-
                  Allow says which namespaces may claim which names; all else is refused.
                  Without it, any namespace may claim any free name.
                items:
                  description: |-
                    AllowRule lets some namespaces claim some names, for records and for certificates from ACME ClusterIssuers.
                    A rule for "*" or with a selector opens a pool, where a name belongs whole to the first namespace that holds it.
                  properties:
                    names:
                      description: |-
                        Names are exact, or "*.x" for every name below x at any depth, but not x itself, or "*" for all.
                        A label {namespace} stands for the name of the namespace that claims.
                      items:
                        maxLength: 254
                        minLength: 1
                        type: string
                      maxItems: 1000
                      minItems: 1
                      type: array
                    namespaceSelector:
                      description: NamespaceSelector chooses namespaces by their labels.
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector
                            requirements. The requirements are ANDed.
                          items:
                            description: |-
                              A label selector requirement is a selector that contains values, a key, and an operator that
                              relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector
                                  applies to.
                                type: string
                              operator:
                                description: |-
                                  operator represents a key's relationship to a set of values.
                                  Valid operators are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: |-
                                  values is an array of string values. If the operator is In or NotIn,
                                  the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                  the values array must be empty. This array is replaced during a strategic
                                  merge patch.
                                items:
                                  type: string
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: |-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                            map is equivalent to an element of matchExpressions, whose key field is "key", the
                            operator is "In", and the values array contains only "value". The requirements are ANDed.
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                    namespaces:
                      description: Namespaces are names of namespaces, or "*" for
                        all.
                      items:
                        maxLength: 63
                        pattern: ^(\*|[a-z0-9]([-a-z0-9]*[a-z0-9])?)$
                        type: string
                      maxItems: 1000
                      minItems: 1
                      type: array
                    types:
                      description: Types limits the rule to these record types. Without
                        it, the rule covers every type.
                      items:
                        maxLength: 10
                        type: string
                      maxItems: 30
                      minItems: 1
                      type: array
                  required:
                  - names
                  type: object
                  x-kubernetes-validations:
                  - message: set either namespaces or namespaceSelector
                    rule: has(self.namespaces) != has(self.namespaceSelector)
                maxItems: 1000
                minItems: 1
                type: array
              azure:
                description: Azure is a resource group with zones in Azure DNS or
                  Azure Private DNS.
                properties:
                  authorityHost:
                    description: AuthorityHost replaces the address of the cloud's
                      sign-in service.
                    maxLength: 2000
                    type: string
                    x-kubernetes-validations:
                    - message: must have the form http(s)://HOST[:PORT][/PATH], without
                        a user or password
                      rule: self.matches('^https?://[^/@?# ]+([/?].*)?$')
                  clientID:
                    description: ClientID is that of the application, the workload
                      identity or a user-assigned managed identity.
                    type: string
                  clientSecretSecretRef:
                    description: ClientSecretSecretRef holds the application's client
                      secret.
                    properties:
                      key:
                        description: Key is the key in the Secret's data.
                        maxLength: 253
                        minLength: 1
                        type: string
                      name:
                        description: Name is the Secret's name.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                      namespace:
                        description: Namespace is signpost's own unless set.
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - key
                    - name
                    type: object
                  cloud:
                    description: Cloud is AzurePublicCloud unless set; or AzureUSGovernmentCloud,
                      or AzureChinaCloud.
                    type: string
                  managedIdentity:
                    description: ManagedIdentity uses the node's identity even if
                      the pod has a workload identity.
                    type: boolean
                  resourceGroup:
                    description: ResourceGroup holds the zones.
                    minLength: 1
                    type: string
                  subscriptionID:
                    description: SubscriptionID is the subscription of the zones.
                    minLength: 1
                    type: string
                  tenantID:
                    description: TenantID is the directory of the application or workload
                      identity.
                    type: string
                  url:
                    description: URL replaces the address of the cloud's resource
                      manager.
                    maxLength: 2000
                    type: string
                    x-kubernetes-validations:
                    - message: must have the form http(s)://HOST[:PORT][/PATH], without
                        a user or password
                      rule: self.matches('^https?://[^/@?# ]+([/?].*)?$')
                  zoneType:
                    description: ZoneType is public for Azure DNS, the default, or
                      private for Azure Private DNS.
                    enum:
                    - public
                    - private
                    type: string
                required:
                - resourceGroup
                - subscriptionID
                type: object
                x-kubernetes-validations:
                - message: clientSecretSecretRef needs tenantID and clientID
                  rule: '!has(self.clientSecretSecretRef) || has(self.tenantID) &&
                    has(self.clientID)'
              builtin:
                description: Builtin is the DNS server inside signpost.
                properties:
                  address:
                    description: Address is the HOST:PORT to listen on, UDP and TCP;
                      ":5353" unless set.
                    type: string
                  fallback:
                    description: Fallback lists resolvers, as ADDRESS or ADDRESS:PORT,
                      that are asked for the names and types in the zones that nobody
                      claims.
                    items:
                      maxLength: 64
                      type: string
                    maxItems: 8
                    type: array
                  nameServers:
                    description: NameServers are the hosts in each zone's NS set,
                      as the parent zone delegates to them.
                    items:
                      type: string
                    type: array
                type: object
              cloudflare:
                description: Cloudflare is a Cloudflare account.
                properties:
                  apiKeySecretRef:
                    description: APIKeySecretRef holds the global API key.
                    properties:
                      key:
                        description: Key is the key in the Secret's data.
                        maxLength: 253
                        minLength: 1
                        type: string
                      name:
                        description: Name is the Secret's name.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                      namespace:
                        description: Namespace is signpost's own unless set.
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - key
                    - name
                    type: object
                  apiTokenSecretRef:
                    description: APITokenSecretRef holds a token with the permissions
                      Zone Read and DNS Edit.
                    properties:
                      key:
                        description: Key is the key in the Secret's data.
                        maxLength: 253
                        minLength: 1
                        type: string
                      name:
                        description: Name is the Secret's name.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                      namespace:
                        description: Namespace is signpost's own unless set.
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - key
                    - name
                    type: object
                  email:
                    description: Email is the address of the key's user.
                    type: string
                  proxied:
                    description: |-
                      Proxied says whether Cloudflare's proxy stands before a name whose object does not say.
                      Without it, a new record is not proxied and an existing one stays as it is.
                    type: boolean
                  url:
                    description: URL replaces https://api.cloudflare.com/client/v4.
                    maxLength: 2000
                    type: string
                    x-kubernetes-validations:
                    - message: must have the form http(s)://HOST[:PORT][/PATH], without
                        a user or password
                      rule: self.matches('^https?://[^/@?# ]+([/?].*)?$')
                  zoneIDs:
                    description: ZoneIDs names the zones, for a token that may not
                      list them.
                    items:
                      type: string
                    type: array
                type: object
                x-kubernetes-validations:
                - message: set either apiTokenSecretRef or apiKeySecretRef
                  rule: has(self.apiTokenSecretRef) != has(self.apiKeySecretRef)
                - message: apiKeySecretRef and email go together
                  rule: has(self.apiKeySecretRef) == has(self.email)
              defaultTarget:
                description: |-
                  DefaultTarget is where a name points here when its object names no target:
                  "object" for the object's own address (the default), "public-ip", addresses with
                  commas between them, one host name, or "service:NAMESPACE/NAME" for that Service's address.
                maxLength: 2000
                type: string
                x-kubernetes-validations:
                - message: must be object, public-ip, addresses, a host name with
                    a dot, or service:NAMESPACE/NAME
                  rule: self in ['object', 'public-ip'] || self.startsWith('service:')
                    && self.contains('/') || !self.startsWith('service:') && self.matches('[.:]')
              dyndns2:
                description: DynDNS2 is a dynamic DNS service such as No-IP or Dynu.
                properties:
                  hostnames:
                    description: Hostnames are the only names that are updated, whatever
                      they hold now.
                    items:
                      maxLength: 254
                      minLength: 1
                      type: string
                    maxItems: 100
                    minItems: 1
                    type: array
                  ipv6Parameter:
                    description: |-
                      IPv6Parameter is the query parameter for the IPv6 address, such as
                      myipv6. Unless set, both addresses go in myip with a comma between.
                    type: string
                  passwordSecretRef:
                    description: PasswordSecretRef holds the password or token.
                    properties:
                      key:
                        description: Key is the key in the Secret's data.
                        maxLength: 253
                        minLength: 1
                        type: string
                      name:
                        description: Name is the Secret's name.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                      namespace:
                        description: Namespace is signpost's own unless set.
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - key
                    - name
                    type: object
                  url:
                    description: URL is the service's; the path is /nic/update unless
                      it has one.
                    maxLength: 2000
                    type: string
                    x-kubernetes-validations:
                    - message: must have the form http(s)://HOST[:PORT][/PATH], without
                        a user or password
                      rule: self.matches('^https?://[^/@?# ]+([/?].*)?$')
                  username:
                    description: Username is the account's or the update key's.
                    type: string
                required:
                - hostnames
                - passwordSecretRef
                - url
                type: object
              google:
                description: Google is a project with zones in Google Cloud DNS.
                properties:
                  project:
                    description: Project holds the zones; by default that of the credentials.
                    type: string
                  serviceAccountSecretRef:
                    description: ServiceAccountSecretRef holds a service account's
                      key in JSON.
                    properties:
                      key:
                        description: Key is the key in the Secret's data.
                        maxLength: 253
                        minLength: 1
                        type: string
                      name:
                        description: Name is the Secret's name.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                      namespace:
                        description: Namespace is signpost's own unless set.
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - key
                    - name
                    type: object
                  url:
                    description: URL replaces https://dns.googleapis.com/dns/v1.
                    maxLength: 2000
                    type: string
                    x-kubernetes-validations:
                    - message: must have the form http(s)://HOST[:PORT][/PATH], without
                        a user or password
                      rule: self.matches('^https?://[^/@?# ]+([/?].*)?$')
                  zoneIDs:
                    description: ZoneIDs limits the provider to the managed zones
                      of these names or numbers.
                    items:
                      type: string
                    type: array
                  zoneType:
                    description: ZoneType limits the provider to public or to private
                      zones.
                    enum:
                    - public
                    - private
                    type: string
                type: object
              libdns:
                description: LibDNS is an account at one of the smaller DNS hosts.
                properties:
                  secretRefs:
                    additionalProperties:
                      description: SecretRef names one value in a Secret. Changes
                        to it take effect at once.
                      properties:
                        key:
                          description: Key is the key in the Secret's data.
                          maxLength: 253
                          minLength: 1
                          type: string
                        name:
                          description: Name is the Secret's name.
                          maxLength: 253
                          minLength: 1
                          pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                          type: string
                        namespace:
                          description: Namespace is signpost's own unless set.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                      required:
                      - key
                      - name
                      type: object
                    description: SecretRefs has the service's credentials by name.
                      Most need only token.
                    maxProperties: 10
                    minProperties: 1
                    type: object
                  service:
                    description: Service names the host, such as digitalocean or gandi.
                    minLength: 1
                    type: string
                  url:
                    description: URL replaces the address of the service's API.
                    maxLength: 2000
                    type: string
                    x-kubernetes-validations:
                    - message: must have the form http(s)://HOST[:PORT][/PATH], without
                        a user or password
                      rule: self.matches('^https?://[^/@?# ]+([/?].*)?$')
                required:
                - secretRefs
                - service
                type: object
              owner:
                description: Owner limits the provider to the install with this --owner.
                  Without it, every install uses the provider.
                maxLength: 253
                type: string
              pihole:
                description: PiHole is the local DNS records of a Pi-hole.
                properties:
                  passwordSecretRef:
                    description: PasswordSecretRef holds the web interface's password,
                      or an application password.
                    properties:
                      key:
                        description: Key is the key in the Secret's data.
                        maxLength: 253
                        minLength: 1
                        type: string
                      name:
                        description: Name is the Secret's name.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                      namespace:
                        description: Namespace is signpost's own unless set.
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - key
                    - name
                    type: object
                  tls:
                    description: TLS is for an https URL.
                    properties:
                      caSecretRef:
                        description: CASecretRef holds PEM certificates that replace
                          the system's roots.
                        properties:
                          key:
                            description: Key is the key in the Secret's data.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: Name is the Secret's name.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                          namespace:
                            description: Namespace is signpost's own unless set.
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - name
                        type: object
                      certSecretRef:
                        description: CertSecretRef holds a PEM client certificate.
                        properties:
                          key:
                            description: Key is the key in the Secret's data.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: Name is the Secret's name.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                          namespace:
                            description: Namespace is signpost's own unless set.
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - name
                        type: object
                      insecureSkipVerify:
                        description: InsecureSkipVerify accepts any server.
                        type: boolean
                      keySecretRef:
                        description: KeySecretRef holds the PEM key of the client
                          certificate.
                        properties:
                          key:
                            description: Key is the key in the Secret's data.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: Name is the Secret's name.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                          namespace:
                            description: Namespace is signpost's own unless set.
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - name
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - message: certSecretRef and keySecretRef go together
                      rule: has(self.certSecretRef) == has(self.keySecretRef)
                  url:
                    description: URL is the web interface's, such as http://pi.hole.
                    maxLength: 2000
                    type: string
                    x-kubernetes-validations:
                    - message: must have the form http(s)://HOST[:PORT][/PATH], without
                        a user or password
                      rule: self.matches('^https?://[^/@?# ]+([/?].*)?$')
                required:
                - url
                type: object
              powerdns:
                description: PowerDNS is a PowerDNS Authoritative Server with its
                  HTTP API on.
                properties:
                  apiKeySecretRef:
                    description: APIKeySecretRef holds the server's api-key.
                    properties:
                      key:
                        description: Key is the key in the Secret's data.
                        maxLength: 253
                        minLength: 1
                        type: string
                      name:
                        description: Name is the Secret's name.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                      namespace:
                        description: Namespace is signpost's own unless set.
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - key
                    - name
                    type: object
                  serverID:
                    description: ServerID is "localhost" unless set.
                    type: string
                  tls:
                    description: TLS is for an https URL.
                    properties:
                      caSecretRef:
                        description: CASecretRef holds PEM certificates that replace
                          the system's roots.
                        properties:
                          key:
                            description: Key is the key in the Secret's data.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: Name is the Secret's name.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                          namespace:
                            description: Namespace is signpost's own unless set.
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - name
                        type: object
                      certSecretRef:
                        description: CertSecretRef holds a PEM client certificate.
                        properties:
                          key:
                            description: Key is the key in the Secret's data.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: Name is the Secret's name.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                          namespace:
                            description: Namespace is signpost's own unless set.
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - name
                        type: object
                      insecureSkipVerify:
                        description: InsecureSkipVerify accepts any server.
                        type: boolean
                      keySecretRef:
                        description: KeySecretRef holds the PEM key of the client
                          certificate.
                        properties:
                          key:
                            description: Key is the key in the Secret's data.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: Name is the Secret's name.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                          namespace:
                            description: Namespace is signpost's own unless set.
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - name
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - message: certSecretRef and keySecretRef go together
                      rule: has(self.certSecretRef) == has(self.keySecretRef)
                  url:
                    description: URL is the server's, such as http://pdns.example.com:8081.
                    maxLength: 2000
                    type: string
                    x-kubernetes-validations:
                    - message: must have the form http(s)://HOST[:PORT][/PATH], without
                        a user or password
                      rule: self.matches('^https?://[^/@?# ]+([/?].*)?$')
                required:
                - apiKeySecretRef
                - url
                type: object
              private:
                description: Private says that the internet does not see this provider,
                  so ACME challenges never go there.
                type: boolean
              rfc2136:
                description: RFC2136 is a server that takes dynamic updates, such
                  as BIND or Knot.
                properties:
                  fallbackServers:
                    description: FallbackServers are tried in order when Server cannot
                      be reached.
                    items:
                      type: string
                    type: array
                  minTTL:
                    description: MinTTL is both the lowest TTL and the default, which
                      is otherwise 60.
                    format: int32
                    minimum: 0
                    type: integer
                  server:
                    description: Server is HOST or HOST:PORT.
                    minLength: 1
                    type: string
                  tls:
                    description: TLS, even if empty, turns on DNS over TLS.
                    properties:
                      caSecretRef:
                        description: CASecretRef holds PEM certificates that replace
                          the system's roots.
                        properties:
                          key:
                            description: Key is the key in the Secret's data.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: Name is the Secret's name.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                          namespace:
                            description: Namespace is signpost's own unless set.
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - name
                        type: object
                      certSecretRef:
                        description: CertSecretRef holds a PEM client certificate.
                        properties:
                          key:
                            description: Key is the key in the Secret's data.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: Name is the Secret's name.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                          namespace:
                            description: Namespace is signpost's own unless set.
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - name
                        type: object
                      insecureSkipVerify:
                        description: InsecureSkipVerify accepts any server.
                        type: boolean
                      keySecretRef:
                        description: KeySecretRef holds the PEM key of the client
                          certificate.
                        properties:
                          key:
                            description: Key is the key in the Secret's data.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: Name is the Secret's name.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                          namespace:
                            description: Namespace is signpost's own unless set.
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - name
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - message: certSecretRef and keySecretRef go together
                      rule: has(self.certSecretRef) == has(self.keySecretRef)
                  tsig:
                    description: TSIG signs every message. Without it they are unsigned.
                    properties:
                      algorithm:
                        description: Algorithm is hmac-sha256 unless set.
                        type: string
                      keyName:
                        description: KeyName is the key's name at the server.
                        minLength: 1
                        type: string
                      secretRef:
                        description: SecretRef holds the key in base64, as the server's
                          configuration does.
                        properties:
                          key:
                            description: Key is the key in the Secret's data.
                            maxLength: 253
                            minLength: 1
                            type: string
                          name:
                            description: Name is the Secret's name.
                            maxLength: 253
                            minLength: 1
                            pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                            type: string
                          namespace:
                            description: Namespace is signpost's own unless set.
                            maxLength: 63
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                            type: string
                        required:
                        - key
                        - name
                        type: object
                    required:
                    - keyName
                    - secretRef
                    type: object
                required:
                - server
                type: object
              route53:
                description: Route53 is an AWS account.
                properties:
                  accessKeyIDSecretRef:
                    description: AccessKeyIDSecretRef holds the id of an access key.
                    properties:
                      key:
                        description: Key is the key in the Secret's data.
                        maxLength: 253
                        minLength: 1
                        type: string
                      name:
                        description: Name is the Secret's name.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                      namespace:
                        description: Namespace is signpost's own unless set.
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - key
                    - name
                    type: object
                  evaluateTargetHealth:
                    description: EvaluateTargetHealth is for aliases whose object
                      does not say; true unless set.
                    type: boolean
                  externalID:
                    description: ExternalID is what the role's trust policy demands.
                    type: string
                  preferCNAME:
                    description: PreferCNAME writes a CNAME, not an alias, for a load
                      balancer's host name.
                    type: boolean
                  profile:
                    description: Profile is a profile in the shared AWS files.
                    type: string
                  region:
                    description: Region picks the partition; by default the environment's,
                      or us-east-1.
                    type: string
                  role:
                    description: Role is the ARN of a role to assume.
                    type: string
                  secretAccessKeySecretRef:
                    description: SecretAccessKeySecretRef holds the secret of that
                      key.
                    properties:
                      key:
                        description: Key is the key in the Secret's data.
                        maxLength: 253
                        minLength: 1
                        type: string
                      name:
                        description: Name is the Secret's name.
                        maxLength: 253
                        minLength: 1
                        pattern: ^[a-z0-9]([-.a-z0-9]*[a-z0-9])?$
                        type: string
                      namespace:
                        description: Namespace is signpost's own unless set.
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                    required:
                    - key
                    - name
                    type: object
                  url:
                    description: URL replaces the endpoints of Route 53 and STS.
                    maxLength: 2000
                    type: string
                    x-kubernetes-validations:
                    - message: must have the form http(s)://HOST[:PORT][/PATH], without
                        a user or password
                      rule: self.matches('^https?://[^/@?# ]+([/?].*)?$')
                  zoneIDs:
                    description: ZoneIDs limits the provider to these hosted zones.
                    items:
                      type: string
                    type: array
                  zoneTags:
                    additionalProperties:
                      type: string
                    description: ZoneTags limits the provider to hosted zones with
                      all these tags. An empty value matches any.
                    type: object
                  zoneType:
                    description: ZoneType limits the provider to public or to private
                      hosted zones.
                    enum:
                    - public
                    - private
                    type: string
                type: object
                x-kubernetes-validations:
                - message: accessKeyIDSecretRef and secretAccessKeySecretRef go together
                  rule: has(self.accessKeyIDSecretRef) == has(self.secretAccessKeySecretRef)
                - message: externalID needs a role
                  rule: '!has(self.externalID) || has(self.role)'
              select:
                description: |-
                  Select says which objects' names come here: those that match one entry, in all of its parts.
                  Without it, every object's do. The annotation signpost.dev/provider overrides it.
                items:
                  description: Selector chooses objects. An object must match every
                    part that is set.
                  properties:
                    annotationSelector:
                      description: AnnotationSelector chooses objects by their annotations,
                        as LabelSelector does by labels.
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector
                            requirements. The requirements are ANDed.
                          items:
                            description: |-
                              A label selector requirement is a selector that contains values, a key, and an operator that
                              relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector
                                  applies to.
                                type: string
                              operator:
                                description: |-
                                  operator represents a key's relationship to a set of values.
                                  Valid operators are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: |-
                                  values is an array of string values. If the operator is In or NotIn,
                                  the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                  the values array must be empty. This array is replaced during a strategic
                                  merge patch.
                                items:
                                  type: string
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: |-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                            map is equivalent to an element of matchExpressions, whose key field is "key", the
                            operator is "In", and the values array contains only "value". The requirements are ANDed.
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                    gatewayLabelSelector:
                      description: GatewayLabelSelector chooses Gateways by their
                        labels, with the same effect as Gateways.
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector
                            requirements. The requirements are ANDed.
                          items:
                            description: |-
                              A label selector requirement is a selector that contains values, a key, and an operator that
                              relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector
                                  applies to.
                                type: string
                              operator:
                                description: |-
                                  operator represents a key's relationship to a set of values.
                                  Valid operators are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: |-
                                  values is an array of string values. If the operator is In or NotIn,
                                  the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                  the values array must be empty. This array is replaced during a strategic
                                  merge patch.
                                items:
                                  type: string
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: |-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                            map is equivalent to an element of matchExpressions, whose key field is "key", the
                            operator is "In", and the values array contains only "value". The requirements are ANDed.
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                    gateways:
                      description: |-
                        Gateways chooses the routes that are attached to one of these. Each is NAMESPACE/NAME, where either part may be "*".
                        Only these Gateways' addresses and host names count at this provider.
                      items:
                        maxLength: 317
                        pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?|\*)/([a-z0-9]([-.a-z0-9]*[a-z0-9])?|\*)$
                        type: string
                      maxItems: 100
                      minItems: 1
                      type: array
                    ingressClasses:
                      description: IngressClasses chooses the objects with one of
                        these ingress classes.
                      items:
                        maxLength: 253
                        type: string
                      maxItems: 100
                      minItems: 1
                      type: array
                    kinds:
                      description: Kinds are kinds of object, such as Ingress or HTTPRoute.
                      items:
                        maxLength: 63
                        type: string
                      maxItems: 30
                      minItems: 1
                      type: array
                    labelSelector:
                      description: LabelSelector chooses objects by their labels.
                      properties:
                        matchExpressions:
                          description: matchExpressions is a list of label selector
                            requirements. The requirements are ANDed.
                          items:
                            description: |-
                              A label selector requirement is a selector that contains values, a key, and an operator that
                              relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector
                                  applies to.
                                type: string
                              operator:
                                description: |-
                                  operator represents a key's relationship to a set of values.
                                  Valid operators are In, NotIn, Exists and DoesNotExist.
                                type: string
                              values:
                                description: |-
                                  values is an array of string values. If the operator is In or NotIn,
                                  the values array must be non-empty. If the operator is Exists or DoesNotExist,
                                  the values array must be empty. This array is replaced during a strategic
                                  merge patch.
                                items:
                                  type: string
                                type: array
                                x-kubernetes-list-type: atomic
                            required:
                            - key
                            - operator
                            type: object
                          type: array
                          x-kubernetes-list-type: atomic
                        matchLabels:
                          additionalProperties:
                            type: string
                          description: |-
                            matchLabels is a map of {key,value} pairs. A single {key,value} in the matchLabels
                            map is equivalent to an element of matchExpressions, whose key field is "key", the
                            operator is "In", and the values array contains only "value". The requirements are ANDed.
                          type: object
                      type: object
                      x-kubernetes-map-type: atomic
                    namespaces:
                      description: Namespaces chooses the objects in these namespaces.
                      items:
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                      maxItems: 1000
                      minItems: 1
                      type: array
                  type: object
                maxItems: 100
                minItems: 1
                type: array
              webhook:
                description: Webhook is a server that speaks external-dns's webhook
                  provider protocol.
                properties:
                  extraTypes:
                    description: ExtraTypes are record types beyond A, AAAA, CNAME,
                      TXT, SRV and NS that the sidecar lists, such as MX.
                    items:
                      type: string
                    maxItems: 20
                    type: array
                  noTXT:
                    description: |-
                      NoTXT says that the backend cannot hold TXT records, and so no ownership
                      marks. Names are then written only with --adopt-from=unowned, and never deleted.
                    type: boolean
                  timeout:
                    description: Timeout bounds each request; 15s unless set, and
                      a minute at most.
                    maxLength: 20
                    type: string
                    x-kubernetes-validations:
                    - message: must be a duration of up to 1m
                      rule: duration(self) > duration('0s') && duration(self) <= duration('1m')
                  url:
                    description: URL is http://localhost:8888 unless set.
                    maxLength: 2000
                    type: string
                    x-kubernetes-validations:
                    - message: must have the form http(s)://HOST[:PORT][/PATH], without
                        a user or password
                      rule: self.matches('^https?://[^/@?# ]+([/?].*)?$')
                type: object
              zones:
                description: Zones limits the provider to these zones. Without it,
                  every zone of the account is used.
                items:
                  maxLength: 254
                  minLength: 1
                  type: string
                maxItems: 1000
                type: array
            type: object
            x-kubernetes-validations:
            - message: set exactly one of cloudflare, rfc2136, builtin, route53, powerdns,
                webhook, dyndns2, google, azure, pihole, adguard and libdns
              rule: '[has(self.cloudflare), has(self.rfc2136), has(self.builtin),
                has(self.route53), has(self.powerdns), has(self.webhook), has(self.dyndns2),
                has(self.google), has(self.azure), has(self.pihole), has(self.adguard),
                has(self.libdns)].exists_one(x, x)'
            - message: rfc2136 and builtin need zones
              rule: '!(has(self.rfc2136) || has(self.builtin)) || has(self.zones)
                && size(self.zones) > 0'
          status:
            description: Status is how the provider stands. It is written only when
              it changes.
            properties:
              conditions:
                description: Conditions has Ready, and Stalled or Reconciling while
                  Ready is not true.
                items:
                  description: Condition contains details for one aspect of the current
                    state of this API Resource.
                  properties:
                    lastTransitionTime:
                      description: |-
                        lastTransitionTime is the last time the condition transitioned from one status to another.
                        This should be when the underlying condition changed.  If that is not known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: |-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      maxLength: 32768
                      type: string
                    observedGeneration:
                      description: |-
                        observedGeneration represents the .metadata.generation that the condition was set based upon.
                        For instance, if .metadata.generation is currently 12, but the .status.conditions[x].observedGeneration is 9, the condition is out of date
                        with respect to the current state of the instance.
                      format: int64
                      minimum: 0
                      type: integer
                    reason:
                      description: |-
                        reason contains a programmatic identifier indicating the reason for the condition's last transition.
                        Producers of specific condition types may define expected values and meanings for this field,
                        and whether the values are considered a guaranteed API.
                        The value should be a CamelCase string.
                        This field may not be empty.
                      maxLength: 1024
                      minLength: 1
                      pattern: ^[A-Za-z]([A-Za-z0-9_,:]*[A-Za-z0-9_])?$
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      enum:
                      - "True"
                      - "False"
                      - Unknown
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      maxLength: 316
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?(([A-Za-z0-9][-A-Za-z0-9_.]*)?[A-Za-z0-9])$
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - type
                x-kubernetes-list-type: map
              observedGeneration:
                description: ObservedGeneration is the generation that the status
                  is about.
                format: int64
                type: integer
              records:
                description: Records counts the names that carry this install's mark,
                  in all zones; a name with several types counts once.
                type: integer
              type:
                description: Type is the kind of backend.
                type: string
              zoneSummary:
                description: ZoneSummary names the first few zones.
                type: string
              zones:
                description: Zones lists up to 100 zones, those with a fault first.
                items:
                  description: ZoneStatus is how one zone stands.
                  properties:
                    id:
                      description: ID is the backend's own name for the zone.
                      type: string
                    message:
                      description: Message says why the zone cannot be read or written.
                      type: string
                    name:
                      description: Name is "." for a backend that takes any name.
                      type: string
                    records:
                      description: Records counts the names there that carry this
                        install's mark.
                      type: integer
                  required:
                  - name
                  - records
                  type: object
                type: array
            type: object
        required:
        - spec
        type: object
        x-kubernetes-validations:
        - message: the name may have 56 characters at most, to fit in the annotation
            signpost.dev/target.NAME
          rule: size(self.metadata.name) <= 56
    served: true
    storage: true
    subresources:
      status: {}
