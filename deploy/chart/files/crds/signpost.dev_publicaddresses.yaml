---
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  annotations:
    controller-gen.kubebuilder.io/version: v0.23.0
  name: publicaddresses.signpost.dev
spec:
  group: signpost.dev
  names:
    categories:
    - signpost
    kind: PublicAddress
    listKind: PublicAddressList
    plural: publicaddresses
    singular: publicaddress
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.ipv4.address
      name: IPv4
      type: string
    - jsonPath: .status.ipv6.address
      name: IPv6
      type: string
    - description: Time since the address last changed
      jsonPath: .status.since
      name: Age
      type: date
    - jsonPath: .status.stale
      name: Stale
      type: boolean
    - jsonPath: .status.conditions[?(@.type=="Ready")].reason
      name: Reason
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].message
      name: Message
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: |-
          PublicAddress shows the address at which the internet reaches the cluster.
          signpost creates it, and reads the last address from it after a restart.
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
          status:
            description: Status is written only when something in it changes.
            properties:
              conditions:
                description: Conditions has Ready, which is true while the sources
                  confirm an address in every enabled family.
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
              ipv4:
                description: IPv4 is absent unless --public-ip-family enables it.
                properties:
                  address:
                    description: Address is the last one that the sources agreed on.
                    type: string
                  carrierNAT:
                    description: CarrierNAT is true if the router or interface has
                      an address in 100.64.0.0/10 or 192.0.0.0/29.
                    type: boolean
                  changes:
                    description: Changes holds the last ten changes, newest first.
                    items:
                      description: Change is one move of the address.
                      properties:
                        from:
                          description: From is the address before; the first change
                            has none.
                          type: string
                        time:
                          description: Time is when the sources agreed on the new
                            address.
                          format: date-time
                          type: string
                        to:
                          description: To is the new address.
                          type: string
                      required:
                      - time
                      - to
                      type: object
                    type: array
                  message:
                    description: Message gives the cause of a problem and what to
                      do.
                    type: string
                  reason:
                    description: Reason is the state in one word.
                    type: string
                  since:
                    description: Since is when it was first seen.
                    format: date-time
                    type: string
                  sources:
                    description: Sources holds each source's last answer.
                    items:
                      description: Answer is what one source said last.
                      properties:
                        address:
                          description: Address is what it answered.
                          type: string
                        differs:
                          description: Differs is true if it names another address
                            than the agreed one.
                          type: boolean
                        error:
                          description: Error says why it gave no usable address.
                          type: string
                        source:
                          description: Source names the source, without any part of
                            its URL that could be a credential.
                          type: string
                      required:
                      - source
                      type: object
                    type: array
                  stale:
                    description: Stale is true if the last check did not confirm the
                      address. Records keep it.
                    type: boolean
                type: object
              ipv6:
                description: IPv6 is absent unless --public-ip-family enables it.
                properties:
                  address:
                    description: Address is the last one that the sources agreed on.
                    type: string
                  carrierNAT:
                    description: CarrierNAT is true if the router or interface has
                      an address in 100.64.0.0/10 or 192.0.0.0/29.
                    type: boolean
                  changes:
                    description: Changes holds the last ten changes, newest first.
                    items:
                      description: Change is one move of the address.
                      properties:
                        from:
                          description: From is the address before; the first change
                            has none.
                          type: string
                        time:
                          description: Time is when the sources agreed on the new
                            address.
                          format: date-time
                          type: string
                        to:
                          description: To is the new address.
                          type: string
                      required:
                      - time
                      - to
                      type: object
                    type: array
                  message:
                    description: Message gives the cause of a problem and what to
                      do.
                    type: string
                  reason:
                    description: Reason is the state in one word.
                    type: string
                  since:
                    description: Since is when it was first seen.
                    format: date-time
                    type: string
                  sources:
                    description: Sources holds each source's last answer.
                    items:
                      description: Answer is what one source said last.
                      properties:
                        address:
                          description: Address is what it answered.
                          type: string
                        differs:
                          description: Differs is true if it names another address
                            than the agreed one.
                          type: boolean
                        error:
                          description: Error says why it gave no usable address.
                          type: string
                        source:
                          description: Source names the source, without any part of
                            its URL that could be a credential.
                          type: string
                      required:
                      - source
                      type: object
                    type: array
                  stale:
                    description: Stale is true if the last check did not confirm the
                      address. Records keep it.
                    type: boolean
                type: object
              since:
                description: Since is when the address last changed, in either family.
                format: date-time
                type: string
              stale:
                description: Stale is true if the address of either family is stale.
                type: boolean
            type: object
        type: object
        x-kubernetes-validations:
        - message: the only PublicAddress is named default
          rule: self.metadata.name == 'default'
    served: true
    storage: true
    subresources:
      status: {}
