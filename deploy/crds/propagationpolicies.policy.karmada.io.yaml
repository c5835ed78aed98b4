# Generated from lib/api: BOTHY_WRITE_CRDS=1 cargo test --workspace --lib crds::
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: propagationpolicies.policy.karmada.io
spec:
  group: policy.karmada.io
  names:
    categories:
    - karmada-io
    kind: PropagationPolicy
    plural: propagationpolicies
    shortNames:
    - pp
    singular: propagationpolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.conflictResolution
      name: CONFLICT-RESOLUTION
      type: string
    - jsonPath: .spec.priority
      name: PRIORITY
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Sends objects to member clusters.
        properties:
          spec:
            description: Which objects go where.
            properties:
              activationPreference:
                description: When a policy's change counts.
                enum:
                - Lazy
                type: string
              association:
                description: An older flag that has no effect.
                type: boolean
              conflictResolution:
                default: Abort
                description: What to do about an object that a member already has.
                enum:
                - Abort
                - Overwrite
                type: string
              dependentOverrides:
                description: Override policies that must exist before an object is sent.
                items:
                  type: string
                type: array
              failover:
                description: What happens when a member or a workload fails.
                properties:
                  application:
                    description: When the workload is unhealthy.
                    properties:
                      decisionConditions:
                        description: When it is moved.
                        properties:
                          tolerationSeconds:
                            default: 300
                            description: How long it may be unhealthy.
                            format: int32
                            minimum: 0.0
                            type: integer
                        type: object
                      gracePeriodSeconds:
                        description: How long the old copy may stay.
                        format: int32
                        minimum: 1.0
                        type: integer
                      purgeMode:
                        default: Gracefully
                        description: When the old copy of a moved workload goes.
                        enum:
                        - Gracefully
                        - Directly
                        - Never
                        - Graciously
                        - Immediately
                        type: string
                      statePreservation:
                        description: What the new copy is told of the old.
                        properties:
                          rules:
                            description: One for each label.
                            items:
                              description: One part of a status.
                              properties:
                                aliasLabelName:
                                  description: The label.
                                  maxLength: 317
                                  pattern: >-
                                    ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                  type: string
                                jsonPath:
                                  description: Where its value is.
                                  type: string
                              required:
                              - aliasLabelName
                              - jsonPath
                              type: object
                            type: array
                        required:
                        - rules
                        type: object
                    required:
                    - decisionConditions
                    type: object
                    x-kubernetes-validations:
                    - message: gracePeriodSeconds needs purgeMode Gracefully
                      rule: "!has(self.gracePeriodSeconds) || self.purgeMode in ['Gracefully', 'Graciously']"
                  cluster:
                    description: When its member is tainted.
                    properties:
                      purgeMode:
                        default: Gracefully
                        description: When the old copy of a moved workload goes.
                        enum:
                        - Directly
                        - Gracefully
                        type: string
                      statePreservation:
                        description: What the new copy is told of the old.
                        properties:
                          rules:
                            description: One for each label.
                            items:
                              description: One part of a status.
                              properties:
                                aliasLabelName:
                                  description: The label.
                                  maxLength: 317
                                  pattern: >-
                                    ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                  type: string
                                jsonPath:
                                  description: Where its value is.
                                  type: string
                              required:
                              - aliasLabelName
                              - jsonPath
                              type: object
                            type: array
                        required:
                        - rules
                        type: object
                    type: object
                type: object
              placement:
                description: The members, and the share of each.
                properties:
                  clusterAffinities:
                    description: "In its place: sets of members, of which the first that fits is used."
                    items:
                      description: One set of members to try.
                      properties:
                        affinityName:
                          description: Its name, by which a binding remembers it.
                          maxLength: 32
                          pattern: >-
                            ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                          type: string
                        clusterNames:
                          description: Their names.
                          items:
                            type: string
                          type: array
                        exclude:
                          description: Names that they do not have.
                          items:
                            type: string
                          type: array
                        fieldSelector:
                          description: Their provider, region or zone.
                          properties:
                            matchExpressions:
                              description: All must hold. The operators are In and NotIn.
                              items:
                                description: >-
                                  A node selector requirement is a selector that contains values, a key, and an
                                  operator that relates the key and values.
                                properties:
                                  key:
                                    description: The label key that the selector applies to.
                                    enum:
                                    - provider
                                    - region
                                    - zone
                                    type: string
                                  operator:
                                    description: >-
                                      Represents a key's relationship to a set of values. Valid operators are In,
                                      NotIn, Exists, DoesNotExist. Gt, and Lt.
                                    enum:
                                    - In
                                    - NotIn
                                    type: string
                                  values:
                                    description: An array of string values.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                          type: object
                        labelSelector:
                          description: Their labels.
                          properties:
                            matchExpressions:
                              description: >-
                                matchExpressions is a list of label selector requirements. The requirements are
                                ANDed.
                              items:
                                description: >-
                                  A label selector requirement is a selector that contains values, a key, and an
                                  operator that relates the key and values.
                                properties:
                                  key:
                                    description: key is the label key that the selector applies to.
                                    maxLength: 317
                                    pattern: >-
                                      ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                    type: string
                                  operator:
                                    description: >-
                                      operator represents a key's relationship to a set of values. Valid operators
                                      are In, NotIn, Exists and DoesNotExist.
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    description: values is an array of string values.
                                    items:
                                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                                x-kubernetes-validations:
                                - message: In and NotIn need values, and Exists and DoesNotExist take none
                                  rule: >-
                                    (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                                    0)
                              type: array
                            matchLabels:
                              additionalProperties:
                                pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                type: string
                              description: matchLabels is a map of {key,value} pairs.
                              maxProperties: 64
                              type: object
                              x-kubernetes-validations:
                              - message: a key is not a name of up to 63 characters, with or without DOMAIN/
                                messageExpression: "'the key %s is not a name of up to 63 characters, with or without DOMAIN/'.format([self.filter(k, !(k.matches(r'(^|/)[^\\W_]([\\w.-]{0,61}[^\\W_])?$')))[0]])"
                                rule: self.all(k, k.matches(r'(^|/)[^\W_]([\w.-]{0,61}[^\W_])?$'))
                              - message: a key has something other than a domain before its slash
                                messageExpression: "'the key %s has something other than a domain before its slash'.format([self.filter(k, !(k.matches(r'^([a-z\\d]+((-+|\\.)[a-z\\d]+)*/)?[^/]*$')))[0]])"
                                rule: self.all(k, k.matches(r'^([a-z\d]+((-+|\.)[a-z\d]+)*/)?[^/]*$'))
                          type: object
                        overflowAffinities:
                          description: Further sets, for the replicas that do not fit.
                          items:
                            description: A set of members for replicas that do not fit elsewhere.
                            properties:
                              affinityName:
                                description: Its name.
                                maxLength: 32
                                pattern: >-
                                  ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                type: string
                              clusterNames:
                                description: Their names.
                                items:
                                  type: string
                                type: array
                              exclude:
                                description: Names that they do not have.
                                items:
                                  type: string
                                type: array
                              fieldSelector:
                                description: Their provider, region or zone.
                                properties:
                                  matchExpressions:
                                    description: All must hold. The operators are In and NotIn.
                                    items:
                                      description: >-
                                        A node selector requirement is a selector that contains values, a key, and an
                                        operator that relates the key and values.
                                      properties:
                                        key:
                                          description: The label key that the selector applies to.
                                          enum:
                                          - provider
                                          - region
                                          - zone
                                          type: string
                                        operator:
                                          description: >-
                                            Represents a key's relationship to a set of values. Valid operators are In,
                                            NotIn, Exists, DoesNotExist. Gt, and Lt.
                                          enum:
                                          - In
                                          - NotIn
                                          type: string
                                        values:
                                          description: An array of string values.
                                          items:
                                            type: string
                                          type: array
                                      required:
                                      - key
                                      - operator
                                      type: object
                                    type: array
                                type: object
                              labelSelector:
                                description: Their labels.
                                properties:
                                  matchExpressions:
                                    description: >-
                                      matchExpressions is a list of label selector requirements. The requirements are
                                      ANDed.
                                    items:
                                      description: >-
                                        A label selector requirement is a selector that contains values, a key, and an
                                        operator that relates the key and values.
                                      properties:
                                        key:
                                          description: key is the label key that the selector applies to.
                                          maxLength: 317
                                          pattern: >-
                                            ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                          type: string
                                        operator:
                                          description: >-
                                            operator represents a key's relationship to a set of values. Valid operators
                                            are In, NotIn, Exists and DoesNotExist.
                                          enum:
                                          - In
                                          - NotIn
                                          - Exists
                                          - DoesNotExist
                                          type: string
                                        values:
                                          description: values is an array of string values.
                                          items:
                                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                            type: string
                                          type: array
                                      required:
                                      - key
                                      - operator
                                      type: object
                                      x-kubernetes-validations:
                                      - message: In and NotIn need values, and Exists and DoesNotExist take none
                                        rule: >-
                                          (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                                          0)
                                    type: array
                                  matchLabels:
                                    additionalProperties:
                                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                      type: string
                                    description: matchLabels is a map of {key,value} pairs.
                                    maxProperties: 64
                                    type: object
                                    x-kubernetes-validations:
                                    - message: a key is not a name of up to 63 characters, with or without DOMAIN/
                                      messageExpression: "'the key %s is not a name of up to 63 characters, with or without DOMAIN/'.format([self.filter(k, !(k.matches(r'(^|/)[^\\W_]([\\w.-]{0,61}[^\\W_])?$')))[0]])"
                                      rule: self.all(k, k.matches(r'(^|/)[^\W_]([\w.-]{0,61}[^\W_])?$'))
                                    - message: a key has something other than a domain before its slash
                                      messageExpression: "'the key %s has something other than a domain before its slash'.format([self.filter(k, !(k.matches(r'^([a-z\\d]+((-+|\\.)[a-z\\d]+)*/)?[^/]*$')))[0]])"
                                      rule: self.all(k, k.matches(r'^([a-z\d]+((-+|\.)[a-z\d]+)*/)?[^/]*$'))
                                type: object
                            required:
                            - affinityName
                            type: object
                          maxItems: 32
                          type: array
                          x-kubernetes-validations:
                          - message: no two terms may have the same affinityName
                            rule: self.all(a, self.exists_one(b, a.affinityName == b.affinityName))
                      required:
                      - affinityName
                      type: object
                      x-kubernetes-validations:
                      - message: a term that selects every cluster cannot have overflowAffinities
                        rule: "!(has(self.overflowAffinities) && size(self.overflowAffinities) > 0) || has(self.labelSelector) || has(self.fieldSelector) || (has(self.clusterNames) && size(self.clusterNames) > 0) || (has(self.exclude) && size(self.exclude) > 0)"
                      - message: a term and its overflowAffinities cannot have the same affinityName
                        rule: "!(has(self.overflowAffinities) && size(self.overflowAffinities) > 0) || self.overflowAffinities.all(o, o.affinityName != self.affinityName)"
                    maxItems: 128
                    type: array
                    x-kubernetes-validations:
                    - message: no two terms may have the same affinityName
                      rule: self.all(a, self.exists_one(b, a.affinityName == b.affinityName))
                  clusterAffinity:
                    description: The members to choose from. Without it, all.
                    properties:
                      clusterNames:
                        description: Their names.
                        items:
                          type: string
                        type: array
                      exclude:
                        description: Names that they do not have.
                        items:
                          type: string
                        type: array
                      fieldSelector:
                        description: Their provider, region or zone.
                        properties:
                          matchExpressions:
                            description: All must hold. The operators are In and NotIn.
                            items:
                              description: >-
                                A node selector requirement is a selector that contains values, a key, and an
                                operator that relates the key and values.
                              properties:
                                key:
                                  description: The label key that the selector applies to.
                                  enum:
                                  - provider
                                  - region
                                  - zone
                                  type: string
                                operator:
                                  description: >-
                                    Represents a key's relationship to a set of values. Valid operators are In,
                                    NotIn, Exists, DoesNotExist. Gt, and Lt.
                                  enum:
                                  - In
                                  - NotIn
                                  type: string
                                values:
                                  description: An array of string values.
                                  items:
                                    type: string
                                  type: array
                              required:
                              - key
                              - operator
                              type: object
                            type: array
                        type: object
                      labelSelector:
                        description: Their labels.
                        properties:
                          matchExpressions:
                            description: >-
                              matchExpressions is a list of label selector requirements. The requirements are
                              ANDed.
                            items:
                              description: >-
                                A label selector requirement is a selector that contains values, a key, and an
                                operator that relates the key and values.
                              properties:
                                key:
                                  description: key is the label key that the selector applies to.
                                  maxLength: 317
                                  pattern: >-
                                    ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                  type: string
                                operator:
                                  description: >-
                                    operator represents a key's relationship to a set of values. Valid operators
                                    are In, NotIn, Exists and DoesNotExist.
                                  enum:
                                  - In
                                  - NotIn
                                  - Exists
                                  - DoesNotExist
                                  type: string
                                values:
                                  description: values is an array of string values.
                                  items:
                                    pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                    type: string
                                  type: array
                              required:
                              - key
                              - operator
                              type: object
                              x-kubernetes-validations:
                              - message: In and NotIn need values, and Exists and DoesNotExist take none
                                rule: >-
                                  (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                                  0)
                            type: array
                          matchLabels:
                            additionalProperties:
                              pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                              type: string
                            description: matchLabels is a map of {key,value} pairs.
                            maxProperties: 64
                            type: object
                            x-kubernetes-validations:
                            - message: a key is not a name of up to 63 characters, with or without DOMAIN/
                              messageExpression: "'the key %s is not a name of up to 63 characters, with or without DOMAIN/'.format([self.filter(k, !(k.matches(r'(^|/)[^\\W_]([\\w.-]{0,61}[^\\W_])?$')))[0]])"
                              rule: self.all(k, k.matches(r'(^|/)[^\W_]([\w.-]{0,61}[^\W_])?$'))
                            - message: a key has something other than a domain before its slash
                              messageExpression: "'the key %s has something other than a domain before its slash'.format([self.filter(k, !(k.matches(r'^([a-z\\d]+((-+|\\.)[a-z\\d]+)*/)?[^/]*$')))[0]])"
                              rule: self.all(k, k.matches(r'^([a-z\d]+((-+|\.)[a-z\d]+)*/)?[^/]*$'))
                        type: object
                    type: object
                  clusterTolerations:
                    description: The taints that a member may have.
                    items:
                      description: >-
                        The pod this Toleration is attached to tolerates any taint that matches the
                        triple <key,value,effect> using the matching operator <operator>.
                      properties:
                        effect:
                          description: Effect indicates the taint effect to match.
                          enum:
                          - ""
                          - NoSchedule
                          - PreferNoSchedule
                          - NoExecute
                          type: string
                        key:
                          description: Key is the taint key that the toleration applies to.
                          type: string
                        operator:
                          description: Operator represents a key's relationship to the value.
                          enum:
                          - ""
                          - Equal
                          - Exists
                          type: string
                        tolerationSeconds:
                          description: >-
                            TolerationSeconds represents the period of time the toleration (which must be
                            of effect NoExecute, otherwise this field is ignored) tolerates the taint.
                          format: int64
                          type: integer
                        value:
                          description: Value is the taint value the toleration matches to.
                          type: string
                      type: object
                    type: array
                  replicaScheduling:
                    description: How replicas are shared out. Without it, each member runs all.
                    properties:
                      replicaDivisionPreference:
                        description: How replicas are divided.
                        enum:
                        - Weighted
                        - Aggregated
                        type: string
                      replicaSchedulingType:
                        default: Divided
                        description: Whether replicas are divided.
                        enum:
                        - Divided
                        - Duplicated
                        type: string
                      weightPreference:
                        description: The weights. Without any, all are equal.
                        properties:
                          dynamicWeight:
                            description: What a weight follows.
                            enum:
                            - AvailableReplicas
                            type: string
                          staticWeightList:
                            description: Fixed weights.
                            items:
                              description: The weight of some members.
                              properties:
                                targetCluster:
                                  description: The members.
                                  properties:
                                    clusterNames:
                                      description: Their names.
                                      items:
                                        type: string
                                      type: array
                                    exclude:
                                      description: Names that they do not have.
                                      items:
                                        type: string
                                      type: array
                                    fieldSelector:
                                      description: Their provider, region or zone.
                                      properties:
                                        matchExpressions:
                                          description: All must hold. The operators are In and NotIn.
                                          items:
                                            description: >-
                                              A node selector requirement is a selector that contains values, a key, and an
                                              operator that relates the key and values.
                                            properties:
                                              key:
                                                description: The label key that the selector applies to.
                                                enum:
                                                - provider
                                                - region
                                                - zone
                                                type: string
                                              operator:
                                                description: >-
                                                  Represents a key's relationship to a set of values. Valid operators are In,
                                                  NotIn, Exists, DoesNotExist. Gt, and Lt.
                                                enum:
                                                - In
                                                - NotIn
                                                type: string
                                              values:
                                                description: An array of string values.
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                      type: object
                                    labelSelector:
                                      description: Their labels.
                                      properties:
                                        matchExpressions:
                                          description: >-
                                            matchExpressions is a list of label selector requirements. The requirements are
                                            ANDed.
                                          items:
                                            description: >-
                                              A label selector requirement is a selector that contains values, a key, and an
                                              operator that relates the key and values.
                                            properties:
                                              key:
                                                description: key is the label key that the selector applies to.
                                                maxLength: 317
                                                pattern: >-
                                                  ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                                type: string
                                              operator:
                                                description: >-
                                                  operator represents a key's relationship to a set of values. Valid operators
                                                  are In, NotIn, Exists and DoesNotExist.
                                                enum:
                                                - In
                                                - NotIn
                                                - Exists
                                                - DoesNotExist
                                                type: string
                                              values:
                                                description: values is an array of string values.
                                                items:
                                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                            x-kubernetes-validations:
                                            - message: In and NotIn need values, and Exists and DoesNotExist take none
                                              rule: >-
                                                (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                                                0)
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                            type: string
                                          description: matchLabels is a map of {key,value} pairs.
                                          maxProperties: 64
                                          type: object
                                          x-kubernetes-validations:
                                          - message: a key is not a name of up to 63 characters, with or without DOMAIN/
                                            messageExpression: "'the key %s is not a name of up to 63 characters, with or without DOMAIN/'.format([self.filter(k, !(k.matches(r'(^|/)[^\\W_]([\\w.-]{0,61}[^\\W_])?$')))[0]])"
                                            rule: self.all(k, k.matches(r'(^|/)[^\W_]([\w.-]{0,61}[^\W_])?$'))
                                          - message: a key has something other than a domain before its slash
                                            messageExpression: "'the key %s has something other than a domain before its slash'.format([self.filter(k, !(k.matches(r'^([a-z\\d]+((-+|\\.)[a-z\\d]+)*/)?[^/]*$')))[0]])"
                                            rule: self.all(k, k.matches(r'^([a-z\d]+((-+|\.)[a-z\d]+)*/)?[^/]*$'))
                                      type: object
                                  type: object
                                weight:
                                  description: The weight of each.
                                  format: int64
                                  minimum: 1.0
                                  type: integer
                              required:
                              - targetCluster
                              - weight
                              type: object
                            maxItems: 4096
                            type: array
                        type: object
                    type: object
                  spreadConstraints:
                    description: How many members and regions to use.
                    items:
                      description: Bounds on the number of groups that are used.
                      properties:
                        maxGroups:
                          description: At most this many.
                          format: int64
                          minimum: 0.0
                          type: integer
                        minGroups:
                          default: 1
                          description: At least this many.
                          format: int64
                          minimum: 0.0
                          type: integer
                        spreadByField:
                          description: What members are grouped by.
                          enum:
                          - cluster
                          - region
                          - zone
                          - provider
                          type: string
                        spreadByLabel:
                          description: A label that makes a group.
                          type: string
                      type: object
                      x-kubernetes-validations:
                      - message: give either spreadByField or spreadByLabel
                        rule: "!has(self.spreadByField) || self.?spreadByLabel.orValue('') == ''"
                      - message: maxGroups cannot be less than minGroups
                        rule: "!has(self.maxGroups) || self.maxGroups == 0 || self.maxGroups >= self.minGroups"
                    maxItems: 32
                    type: array
                    x-kubernetes-validations:
                    - message: only one constraint may spread by cluster
                      rule: "!self.exists(c, c.?spreadByLabel.orValue('') == '' && c.?spreadByField.orValue('cluster') == 'cluster') || self.exists_one(c, c.?spreadByLabel.orValue('') == '' && c.?spreadByField.orValue('cluster') == 'cluster')"
                    - message: only one constraint may spread by region
                      rule: "!self.exists(c, c.?spreadByLabel.orValue('') == '' && c.?spreadByField.orValue('cluster') == 'region') || self.exists_one(c, c.?spreadByLabel.orValue('') == '' && c.?spreadByField.orValue('cluster') == 'region')"
                    - message: only one constraint may spread by zone
                      rule: "!self.exists(c, c.?spreadByLabel.orValue('') == '' && c.?spreadByField.orValue('cluster') == 'zone') || self.exists_one(c, c.?spreadByLabel.orValue('') == '' && c.?spreadByField.orValue('cluster') == 'zone')"
                    - message: only one constraint may spread by provider
                      rule: "!self.exists(c, c.?spreadByLabel.orValue('') == '' && c.?spreadByField.orValue('cluster') == 'provider') || self.exists_one(c, c.?spreadByLabel.orValue('') == '' && c.?spreadByField.orValue('cluster') == 'provider')"
                    - message: a constraint by region, zone or provider needs one by cluster beside it
                      rule: "!self.exists(c, c.?spreadByLabel.orValue('') == '') || self.exists(c, c.?spreadByLabel.orValue('') == '' && c.?spreadByField.orValue('cluster') == 'cluster')"
                  workloadAffinity:
                    description: Other workloads to be with, or apart from.
                    properties:
                      affinity:
                        description: Those to be with.
                        properties:
                          groupByLabelKey:
                            description: The label's key.
                            maxLength: 317
                            pattern: >-
                              ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                            type: string
                        required:
                        - groupByLabelKey
                        type: object
                      antiAffinity:
                        description: Those to be apart from.
                        properties:
                          groupByLabelKey:
                            description: The label's key.
                            maxLength: 317
                            pattern: >-
                              ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                            type: string
                        required:
                        - groupByLabelKey
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - message: affinity and antiAffinity need different keys
                      rule: "!has(self.affinity) || !has(self.antiAffinity) || self.affinity.groupByLabelKey != self.antiAffinity.groupByLabelKey"
                type: object
                x-kubernetes-validations:
                - message: give either clusterAffinity or clusterAffinities
                  rule: "!has(self.clusterAffinity) || !(has(self.clusterAffinities) && size(self.clusterAffinities) > 0)"
                - message: overflowAffinities need replicas that are Divided by dynamicWeight or Aggregated
                  rule: "!(has(self.clusterAffinities) && size(self.clusterAffinities) > 0) || !self.clusterAffinities.exists(t, (has(t.overflowAffinities) && size(t.overflowAffinities) > 0)) || has(self.replicaScheduling) && self.replicaScheduling.replicaSchedulingType == 'Divided' && (self.replicaScheduling.?replicaDivisionPreference.orValue('') == 'Aggregated' || self.replicaScheduling.?weightPreference.?dynamicWeight.hasValue())"
              preemption:
                default: Never
                description: Whether a policy takes objects from others.
                enum:
                - Never
                - Always
                type: string
              preserveResourcesOnDeletion:
                description: Leaves the objects in the members when their Works are deleted.
                type: boolean
              priority:
                default: 0
                description: Of the policies that select an unclaimed object, the highest claims it.
                format: int32
                type: integer
              propagateDeps:
                description: Sends what an object needs, such as its ConfigMaps, wherever it goes.
                type: boolean
              resourceSelectors:
                description: "The objects: those that any of these selects."
                items:
                  description: Objects of one kind.
                  properties:
                    apiVersion:
                      description: Their group and version.
                      type: string
                    kind:
                      description: Their kind.
                      type: string
                    labelSelector:
                      description: Their labels.
                      properties:
                        matchExpressions:
                          description: >-
                            matchExpressions is a list of label selector requirements. The requirements are
                            ANDed.
                          items:
                            description: >-
                              A label selector requirement is a selector that contains values, a key, and an
                              operator that relates the key and values.
                            properties:
                              key:
                                description: key is the label key that the selector applies to.
                                maxLength: 317
                                pattern: >-
                                  ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                                type: string
                              operator:
                                description: >-
                                  operator represents a key's relationship to a set of values. Valid operators
                                  are In, NotIn, Exists and DoesNotExist.
                                enum:
                                - In
                                - NotIn
                                - Exists
                                - DoesNotExist
                                type: string
                              values:
                                description: values is an array of string values.
                                items:
                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                  type: string
                                type: array
                            required:
                            - key
                            - operator
                            type: object
                            x-kubernetes-validations:
                            - message: In and NotIn need values, and Exists and DoesNotExist take none
                              rule: >-
                                (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                                0)
                          type: array
                        matchLabels:
                          additionalProperties:
                            pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                            type: string
                          description: matchLabels is a map of {key,value} pairs.
                          maxProperties: 64
                          type: object
                          x-kubernetes-validations:
                          - message: a key is not a name of up to 63 characters, with or without DOMAIN/
                            messageExpression: "'the key %s is not a name of up to 63 characters, with or without DOMAIN/'.format([self.filter(k, !(k.matches(r'(^|/)[^\\W_]([\\w.-]{0,61}[^\\W_])?$')))[0]])"
                            rule: self.all(k, k.matches(r'(^|/)[^\W_]([\w.-]{0,61}[^\W_])?$'))
                          - message: a key has something other than a domain before its slash
                            messageExpression: "'the key %s has something other than a domain before its slash'.format([self.filter(k, !(k.matches(r'^([a-z\\d]+((-+|\\.)[a-z\\d]+)*/)?[^/]*$')))[0]])"
                            rule: self.all(k, k.matches(r'^([a-z\d]+((-+|\.)[a-z\d]+)*/)?[^/]*$'))
                      type: object
                    name:
                      description: One name. With it, labelSelector does not count.
                      type: string
                    namespace:
                      description: Their namespace. In a namespaced policy it can only be the policy's own.
                      type: string
                  required:
                  - apiVersion
                  - kind
                  type: object
                maxItems: 4096
                minItems: 1
                type: array
              schedulePriority:
                description: The order in which objects are scheduled.
                properties:
                  priorityClassName:
                    description: Its name.
                    type: string
                  priorityClassSource:
                    description: The kind of class.
                    enum:
                    - KubePriorityClass
                    type: string
                required:
                - priorityClassName
                - priorityClassSource
                type: object
              schedulerName:
                default: default-scheduler
                description: The scheduler that is to place the objects.
                type: string
                x-kubernetes-validations:
                - message: schedulerName cannot be changed
                  rule: self == oldSelf
              suspension:
                description: Where changes are held back.
                properties:
                  dispatching:
                    description: In every member.
                    type: boolean
                  dispatchingOnClusters:
                    description: In some members.
                    properties:
                      clusterNames:
                        description: Their names.
                        items:
                          type: string
                        type: array
                    type: object
                type: object
                x-kubernetes-validations:
                - message: give either dispatching or dispatchingOnClusters
                  rule: "!self.?dispatching.orValue(false) || !has(self.dispatchingOnClusters) || !(has(self.dispatchingOnClusters.clusterNames) && size(self.dispatchingOnClusters.clusterNames) > 0)"
            required:
            - resourceSelectors
            type: object
            x-kubernetes-validations:
            - message: with preemption Always, every resource selector needs a name
              rule: >-
                self.preemption != 'Always' || self.resourceSelectors.all(s, has(s.name) &&
                s.name != '')
            - message: failover.application needs propagateDeps
              rule: "!has(self.failover) || !has(self.failover.application) || self.?propagateDeps.orValue(false) || self.resourceSelectors.exists(s, s.kind == 'ServiceImport')"
        required:
        - spec
        title: PropagationPolicy
        type: object
    served: true
    storage: true
