# Generated from lib/api: BOTHY_WRITE_CRDS=1 cargo test --workspace --lib crds::
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusters.cluster.karmada.io
spec:
  group: cluster.karmada.io
  names:
    kind: Cluster
    plural: clusters
    singular: cluster
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.kubernetesVersion
      name: Version
      type: string
    - jsonPath: .spec.syncMode
      name: Mode
      type: string
    - jsonPath: .status.conditions[?(@.type=="Ready")].status
      name: Ready
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .spec.zones
      name: Zones
      priority: 1
      type: string
    - jsonPath: .spec.region
      name: Region
      priority: 1
      type: string
    - jsonPath: .spec.provider
      name: Provider
      priority: 1
      type: string
    - jsonPath: .spec.apiEndpoint
      name: API-Endpoint
      priority: 1
      type: string
    - jsonPath: .spec.proxyURL
      name: Proxy-URL
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A member cluster.
        properties:
          metadata:
            properties:
              name:
                maxLength: 48
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                type: string
            type: object
          spec:
            description: What a member is, and how it is reached.
            properties:
              apiEndpoint:
                description: The URL of the member's API server.
                nullable: true
                type: string
              id:
                description: The UID of the member's namespace kube-system.
                nullable: true
                type: string
              impersonatorSecretRef:
                description: A Secret with the token of an account that may impersonate users in the member.
                nullable: true
                properties:
                  name:
                    description: Its name.
                    type: string
                  namespace:
                    description: Its namespace.
                    type: string
                required:
                - name
                - namespace
                type: object
              insecureSkipTLSVerification:
                description: Whether the member's certificate goes unchecked.
                nullable: true
                type: boolean
              provider:
                description: Who hosts the member.
                maxLength: 63
                nullable: true
                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                type: string
              proxyHeader:
                additionalProperties:
                  type: string
                description: Headers for that proxy.
                type: object
              proxyURL:
                description: A proxy through which the member is reached.
                nullable: true
                type: string
                x-kubernetes-validations:
                - message: expected a URL that starts with http://, https:// or socks5://
                  rule: self == '' || self.matches('^(?i)(https?|socks5)://')
              region:
                description: Its region.
                maxLength: 63
                nullable: true
                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                type: string
              resourceModels:
                description: The grades into which nodes are sorted by what they have free.
                items:
                  description: One grade of node.
                  properties:
                    grade:
                      description: Higher grades have more free.
                      format: int64
                      minimum: 0.0
                      type: integer
                    ranges:
                      description: The bounds for each resource.
                      items:
                        description: The free amounts of one resource that fall in a grade.
                        properties:
                          max:
                            description: Where the next grade starts.
                            pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                            x-kubernetes-int-or-string: true
                          min:
                            description: The least amount.
                            pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                            x-kubernetes-int-or-string: true
                          name:
                            description: The resource.
                            type: string
                        required:
                        - max
                        - min
                        - name
                        type: object
                      maxItems: 8
                      type: array
                  required:
                  - grade
                  - ranges
                  type: object
                maxItems: 32
                type: array
                x-kubernetes-validations:
                - message: two models have the same grade
                  rule: self.all(m, self.exists_one(other, other.grade == m.grade))
                - message: every grade needs the same resources, in the same order
                  rule: self.all(m, m.ranges.map(r, r.name) in [self[0].ranges.map(r, r.name)])
                - message: "the ranges must be contiguous: write each min just as the max of the grade below"
                  rule: "self.all(low, self.all(high, high.grade <= low.grade || self.exists(m, low.grade < m.grade && m.grade < high.grade) || low.ranges.all(r, r.max in ['9223372036854775807']) || low.ranges.map(r, type(r.max) in [int] ? string(int(r.max)) : r.max) in [high.ranges.map(r, type(r.min) in [int] ? string(int(r.min)) : r.min)]))"
              secretRef:
                description: A Secret with the keys token and caBundle, for the member's API server.
                nullable: true
                properties:
                  name:
                    description: Its name.
                    type: string
                  namespace:
                    description: Its namespace.
                    type: string
                required:
                - name
                - namespace
                type: object
              syncMode:
                description: Who delivers the Works. An agent acts only for Pull.
                enum:
                - Push
                - Pull
                type: string
              taints:
                description: What keeps workloads away unless they tolerate it.
                items:
                  description: >-
                    The node this Taint is attached to has the "effect" on any pod that does not
                    tolerate the Taint.
                  properties:
                    effect:
                      description: >-
                        Required. The effect of the taint on pods that do not tolerate the taint. Valid
                        effects are NoSchedule, PreferNoSchedule and NoExecute.
                      enum:
                      - NoSchedule
                      - NoExecute
                      type: string
                    key:
                      description: Required. The taint key to be applied to a node.
                      maxLength: 317
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      type: string
                    timeAdded:
                      description: TimeAdded represents the time at which the taint was added.
                      format: date-time
                      type: string
                    value:
                      description: The taint value corresponding to the taint key.
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      type: string
                  required:
                  - effect
                  - key
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - key
                - effect
                x-kubernetes-list-type: map
              zone:
                description: The older form of zones.
                maxLength: 63
                nullable: true
                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                type: string
              zones:
                description: Its zones.
                items:
                  maxLength: 63
                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                  type: string
                type: array
            required:
            - syncMode
            type: object
            x-kubernetes-validations:
            - fieldPath: .zone
              message: "zone and zones cannot both be set: use zones"
              optionalOldSelf: true
              rule: "!has(self.zone) || self.zone == '' || !has(self.zones) || size(self.zones) == 0 || self.zones == [self.zone] || dyn(oldSelf).hasValue() && has(dyn(oldSelf).value().zone) && has(dyn(oldSelf).value().zones)"
          status:
            description: What the member reports.
            nullable: true
            properties:
              apiEnablements:
                description: The APIs that it serves, sorted.
                items:
                  description: The resources of one API group and version.
                  properties:
                    groupVersion:
                      description: As in an object's apiVersion.
                      type: string
                    resources:
                      description: Sorted, and without subresources.
                      items:
                        description: One resource of an API.
                        properties:
                          kind:
                            description: The kind.
                            type: string
                          name:
                            description: The plural name.
                            type: string
                        required:
                        - kind
                        - name
                        type: object
                      type: array
                  required:
                  - groupVersion
                  type: object
                type: array
              conditions:
                description: Ready and CompleteAPIEnablements.
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another. This should be when the underlying condition changed.  If that is not
                        known, then using the time when the API field changed is acceptable.
                      format: date-time
                      type: string
                    message:
                      description: >-
                        message is a human readable message indicating details about the transition.
                        This may be an empty string.
                      type: string
                    observedGeneration:
                      description: >-
                        observedGeneration represents the .metadata.generation that the condition was
                        set based upon. For instance, if .metadata.generation is currently 12, but the
                        .status.conditions[x].observedGeneration is 9, the condition is out of date with
                        respect to the current state of the instance.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition. Producers of specific condition types may define expected
                        values and meanings for this field, and whether the values are considered a
                        guaranteed API. The value should be a CamelCase string. This field may not be empty.
                      type: string
                    status:
                      description: status of the condition, one of True, False, Unknown.
                      type: string
                    type:
                      description: type of condition in CamelCase or in foo.example.com/CamelCase.
                      type: string
                  required:
                  - lastTransitionTime
                  - message
                  - reason
                  - status
                  - type
                  type: object
                type: array
              kubernetesVersion:
                description: The version of its API server.
                nullable: true
                type: string
              nodeSummary:
                description: Its nodes, counted.
                nullable: true
                properties:
                  readyNum:
                    default: 0
                    description: Those that are Ready.
                    format: int32
                    type: integer
                  totalNum:
                    default: 0
                    description: All of them.
                    format: int32
                    type: integer
                type: object
              remedyActions:
                description: What the control plane does about the member's conditions.
                items:
                  type: string
                type: array
              resourceSummary:
                description: Its capacity, and what pods ask of it.
                nullable: true
                properties:
                  allocatable:
                    additionalProperties:
                      pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                      x-kubernetes-int-or-string: true
                    description: What all nodes offer.
                    type: object
                  allocatableModelings:
                    description: The nodes in each grade of the resource models.
                    items:
                      description: The nodes in one grade.
                      properties:
                        count:
                          description: How many nodes are in it.
                          format: int64
                          type: integer
                        grade:
                          description: The grade.
                          format: int64
                          minimum: 0.0
                          type: integer
                      required:
                      - count
                      - grade
                      type: object
                    type: array
                  allocated:
                    additionalProperties:
                      pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                      x-kubernetes-int-or-string: true
                    description: What the unfinished pods on nodes request.
                    type: object
                  allocating:
                    additionalProperties:
                      pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                      x-kubernetes-int-or-string: true
                    description: What the pods without a node request.
                    type: object
                type: object
            type: object
        required:
        - spec
        title: Cluster
        type: object
    served: true
    storage: true
    subresources:
      status: {}
