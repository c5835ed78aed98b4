# Generated from lib/api: BOTHY_WRITE_CRDS=1 cargo test --workspace --lib crds::
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clusterresourcebindings.work.karmada.io
spec:
  conversion:
    strategy: None
  group: work.karmada.io
  names:
    categories:
    - karmada-io
    kind: ClusterResourceBinding
    plural: clusterresourcebindings
    shortNames:
    - crb
    singular: clusterresourcebinding
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Scheduled")].status
      name: SCHEDULED
      type: string
    - jsonPath: .status.conditions[?(@.type=="FullyApplied")].status
      name: FULLYAPPLIED
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Where one object goes, and what the members report of it.
        properties:
          spec:
            description: An object, what its policy asks for, and the members that were chosen.
            properties:
              clusters:
                description: The members that were chosen.
                items:
                  description: A member, and its share.
                  properties:
                    name:
                      description: The member.
                      type: string
                    replicas:
                      description: Its replicas.
                      format: int32
                      type: integer
                  required:
                  - name
                  type: object
                type: array
              components:
                description: Its separately sized parts.
                items:
                  description: One of the separately sized parts of a workload.
                  properties:
                    name:
                      description: Its name within the workload.
                      type: string
                    replicaRequirements:
                      description: What each needs.
                      properties:
                        namespace:
                          description: The namespace whose quota it counts against.
                          type: string
                        nodeClaim:
                          description: The nodes that can run it.
                          properties:
                            hardNodeAffinity:
                              description: The required node affinity.
                              properties:
                                nodeSelectorTerms:
                                  description: Required. A list of node selector terms. The terms are ORed.
                                  items:
                                    description: A null or empty node selector term matches no objects.
                                    properties:
                                      matchExpressions:
                                        description: A list of node selector requirements by node's labels.
                                        items:
                                          description: >-
                                            A node selector requirement is a selector that contains values, a key, and an
                                            operator that relates the key and values.
                                          properties:
                                            key:
                                              description: The label key that the selector applies to.
                                              type: string
                                            operator:
                                              description: >-
                                                Represents a key's relationship to a set of values. Valid operators are In,
                                                NotIn, Exists, DoesNotExist. Gt, and Lt.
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
                                      matchFields:
                                        description: A list of node selector requirements by node's fields.
                                        items:
                                          description: >-
                                            A node selector requirement is a selector that contains values, a key, and an
                                            operator that relates the key and values.
                                          properties:
                                            key:
                                              description: The label key that the selector applies to.
                                              type: string
                                            operator:
                                              description: >-
                                                Represents a key's relationship to a set of values. Valid operators are In,
                                                NotIn, Exists, DoesNotExist. Gt, and Lt.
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
                                  type: array
                              required:
                              - nodeSelectorTerms
                              type: object
                            nodeSelector:
                              additionalProperties:
                                type: string
                              description: Labels that a node must have.
                              type: object
                            tolerations:
                              description: Taints that a node may have.
                              items:
                                description: >-
                                  The pod this Toleration is attached to tolerates any taint that matches the
                                  triple <key,value,effect> using the matching operator <operator>.
                                properties:
                                  effect:
                                    description: Effect indicates the taint effect to match.
                                    type: string
                                  key:
                                    description: Key is the taint key that the toleration applies to.
                                    type: string
                                  operator:
                                    description: Operator represents a key's relationship to the value.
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
                          type: object
                        priorityClassName:
                          description: Its priority class.
                          type: string
                        resourceRequest:
                          additionalProperties:
                            pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                            x-kubernetes-int-or-string: true
                          description: The resources that it requests.
                          type: object
                      type: object
                    replicas:
                      description: How many replicas it has.
                      format: int32
                      type: integer
                  type: object
                type: array
              conflictResolution:
                default: Abort
                description: What to do about an object that a member already has.
                enum:
                - Abort
                - Overwrite
                type: string
              failover:
                description: What happens after a failure.
                properties:
                  application:
                    description: When the workload is unhealthy.
                    properties:
                      decisionConditions:
                        description: When it is moved.
                        properties:
                          tolerationSeconds:
                            description: How long it may be unhealthy.
                            format: int32
                            type: integer
                        type: object
                      gracePeriodSeconds:
                        description: How long the old copy may stay.
                        format: int32
                        type: integer
                      purgeMode:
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
                  cluster:
                    description: When its member is tainted.
                    properties:
                      purgeMode:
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
              gracefulEvictionTasks:
                description: The members that it is leaving.
                items:
                  description: A member that an object is leaving.
                  properties:
                    clustersBeforeFailover:
                      description: The members before that.
                      items:
                        type: string
                      type: array
                    creationTimestamp:
                      description: When it was asked for.
                      format: date-time
                      type: string
                    fromCluster:
                      description: The member.
                      type: string
                    gracePeriodSeconds:
                      description: How long the copy may stay.
                      format: int32
                      type: integer
                    message:
                      description: Why, at length.
                      type: string
                    preservedLabelState:
                      additionalProperties:
                        type: string
                      description: Labels for the new copy.
                      type: object
                    producer:
                      description: Who asked for it.
                      type: string
                    purgeMode:
                      description: When the old copy of a moved workload goes.
                      enum:
                      - Gracefully
                      - Directly
                      - Never
                      - Graciously
                      - Immediately
                      type: string
                    reason:
                      description: Why, in one word.
                      type: string
                    replicas:
                      description: The replicas that it had.
                      format: int32
                      type: integer
                    suppressDeletion:
                      description: Keeps the copy.
                      type: boolean
                  required:
                  - fromCluster
                  - producer
                  - reason
                  type: object
                type: array
              placement:
                description: The policy's placement. Absent if the object only goes where it is needed.
                properties:
                  clusterAffinities:
                    description: "In its place: sets of members, of which the first that fits is used."
                    items:
                      description: One set of members to try.
                      properties:
                        affinityName:
                          description: Its name, by which a binding remembers it.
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
                                    type: string
                                  operator:
                                    description: >-
                                      Represents a key's relationship to a set of values. Valid operators are In,
                                      NotIn, Exists, DoesNotExist. Gt, and Lt.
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
                                    type: string
                                  operator:
                                    description: >-
                                      operator represents a key's relationship to a set of values. Valid operators
                                      are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: values is an array of string values.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: matchLabels is a map of {key,value} pairs.
                              type: object
                          type: object
                        overflowAffinities:
                          description: Further sets, for the replicas that do not fit.
                          items:
                            description: A set of members for replicas that do not fit elsewhere.
                            properties:
                              affinityName:
                                description: Its name.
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
                                          type: string
                                        operator:
                                          description: >-
                                            Represents a key's relationship to a set of values. Valid operators are In,
                                            NotIn, Exists, DoesNotExist. Gt, and Lt.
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
                                          type: string
                                        operator:
                                          description: >-
                                            operator represents a key's relationship to a set of values. Valid operators
                                            are In, NotIn, Exists and DoesNotExist.
                                          type: string
                                        values:
                                          description: values is an array of string values.
                                          items:
                                            type: string
                                          type: array
                                      required:
                                      - key
                                      - operator
                                      type: object
                                    type: array
                                  matchLabels:
                                    additionalProperties:
                                      type: string
                                    description: matchLabels is a map of {key,value} pairs.
                                    type: object
                                type: object
                            required:
                            - affinityName
                            type: object
                          type: array
                      required:
                      - affinityName
                      type: object
                    type: array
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
                                  type: string
                                operator:
                                  description: >-
                                    Represents a key's relationship to a set of values. Valid operators are In,
                                    NotIn, Exists, DoesNotExist. Gt, and Lt.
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
                                  type: string
                                operator:
                                  description: >-
                                    operator represents a key's relationship to a set of values. Valid operators
                                    are In, NotIn, Exists and DoesNotExist.
                                  type: string
                                values:
                                  description: values is an array of string values.
                                  items:
                                    type: string
                                  type: array
                              required:
                              - key
                              - operator
                              type: object
                            type: array
                          matchLabels:
                            additionalProperties:
                              type: string
                            description: matchLabels is a map of {key,value} pairs.
                            type: object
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
                          type: string
                        key:
                          description: Key is the taint key that the toleration applies to.
                          type: string
                        operator:
                          description: Operator represents a key's relationship to the value.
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
                                                type: string
                                              operator:
                                                description: >-
                                                  Represents a key's relationship to a set of values. Valid operators are In,
                                                  NotIn, Exists, DoesNotExist. Gt, and Lt.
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
                                                type: string
                                              operator:
                                                description: >-
                                                  operator represents a key's relationship to a set of values. Valid operators
                                                  are In, NotIn, Exists and DoesNotExist.
                                                type: string
                                              values:
                                                description: values is an array of string values.
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          description: matchLabels is a map of {key,value} pairs.
                                          type: object
                                      type: object
                                  type: object
                                weight:
                                  description: The weight of each.
                                  format: int64
                                  type: integer
                              required:
                              - targetCluster
                              - weight
                              type: object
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
                          type: integer
                        minGroups:
                          description: At least this many.
                          format: int64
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
                    type: array
                  workloadAffinity:
                    description: Other workloads to be with, or apart from.
                    properties:
                      affinity:
                        description: Those to be with.
                        properties:
                          groupByLabelKey:
                            description: The label's key.
                            type: string
                        required:
                        - groupByLabelKey
                        type: object
                      antiAffinity:
                        description: Those to be apart from.
                        properties:
                          groupByLabelKey:
                            description: The label's key.
                            type: string
                        required:
                        - groupByLabelKey
                        type: object
                    type: object
                type: object
              preserveResourcesOnDeletion:
                description: Leaves the object in a member when its Work is deleted.
                type: boolean
              propagateDeps:
                description: Whether what it needs goes with it.
                type: boolean
              replicaRequirements:
                description: What one replica needs.
                properties:
                  namespace:
                    description: The namespace whose quota it counts against.
                    type: string
                  nodeClaim:
                    description: The nodes that can run it.
                    properties:
                      hardNodeAffinity:
                        description: The required node affinity.
                        properties:
                          nodeSelectorTerms:
                            description: Required. A list of node selector terms. The terms are ORed.
                            items:
                              description: A null or empty node selector term matches no objects.
                              properties:
                                matchExpressions:
                                  description: A list of node selector requirements by node's labels.
                                  items:
                                    description: >-
                                      A node selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: The label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: >-
                                          Represents a key's relationship to a set of values. Valid operators are In,
                                          NotIn, Exists, DoesNotExist. Gt, and Lt.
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
                                matchFields:
                                  description: A list of node selector requirements by node's fields.
                                  items:
                                    description: >-
                                      A node selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: The label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: >-
                                          Represents a key's relationship to a set of values. Valid operators are In,
                                          NotIn, Exists, DoesNotExist. Gt, and Lt.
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
                            type: array
                        required:
                        - nodeSelectorTerms
                        type: object
                      nodeSelector:
                        additionalProperties:
                          type: string
                        description: Labels that a node must have.
                        type: object
                      tolerations:
                        description: Taints that a node may have.
                        items:
                          description: >-
                            The pod this Toleration is attached to tolerates any taint that matches the
                            triple <key,value,effect> using the matching operator <operator>.
                          properties:
                            effect:
                              description: Effect indicates the taint effect to match.
                              type: string
                            key:
                              description: Key is the taint key that the toleration applies to.
                              type: string
                            operator:
                              description: Operator represents a key's relationship to the value.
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
                    type: object
                  priorityClassName:
                    description: Its priority class.
                    type: string
                  resourceRequest:
                    additionalProperties:
                      pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                      x-kubernetes-int-or-string: true
                    description: The resources that it requests.
                    type: object
                type: object
              replicas:
                description: How many replicas it has, if its kind has any.
                format: int32
                type: integer
              requiredBy:
                description: The bindings that need it, with their members.
                items:
                  description: A binding that needs this one.
                  properties:
                    clusters:
                      description: Its members.
                      items:
                        description: A member, and its share.
                        properties:
                          name:
                            description: The member.
                            type: string
                          replicas:
                            description: Its replicas.
                            format: int32
                            type: integer
                        required:
                        - name
                        type: object
                      type: array
                    name:
                      description: Its name.
                      type: string
                    namespace:
                      description: Its namespace.
                      type: string
                  required:
                  - name
                  type: object
                type: array
              rescheduleTriggeredAt:
                description: If later than status.lastScheduledTime, the members are chosen afresh.
                format: date-time
                type: string
              resource:
                description: The object.
                properties:
                  apiVersion:
                    description: Its group and version.
                    type: string
                  kind:
                    description: Its kind.
                    type: string
                  name:
                    description: Its name.
                    type: string
                  namespace:
                    description: Its namespace.
                    type: string
                  replicas:
                    format: int32
                    type: integer
                  resourcePerReplicas:
                    additionalProperties:
                      pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                      x-kubernetes-int-or-string: true
                    type: object
                  resourceVersion:
                    description: Its version when its content last changed.
                    type: string
                  uid:
                    description: Its UID.
                    type: string
                required:
                - apiVersion
                - kind
                - name
                type: object
              schedulePriority:
                description: Its place in the order of scheduling.
                properties:
                  priority:
                    description: Higher goes first.
                    format: int32
                    type: integer
                type: object
              schedulerName:
                description: The scheduler that is to choose.
                type: string
              suspension:
                description: What is held back.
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
                  scheduling:
                    description: The choice of members.
                    type: boolean
                type: object
              workloadAffinityGroups:
                description: The groups of workloads that it is in.
                properties:
                  affinityGroup:
                    description: The one to be with.
                    type: string
                  antiAffinityGroup:
                    description: The one to be apart from.
                    type: string
                type: object
            required:
            - resource
            type: object
          status:
            description: How scheduling went, and what the members report.
            properties:
              aggregatedStatus:
                description: The report of each member, by name.
                items:
                  description: What one member reports of an object.
                  properties:
                    applied:
                      description: Whether the object was applied.
                      type: boolean
                    appliedMessage:
                      description: Why it was not.
                      type: string
                    clusterName:
                      description: The member.
                      type: string
                    health:
                      description: Whether an object works.
                      enum:
                      - Healthy
                      - Unhealthy
                      - Unknown
                      type: string
                    status:
                      description: The reflected status.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  type: object
                type: array
              conditions:
                description: Scheduled and FullyApplied.
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another.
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
                        set based upon.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition.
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
              lastScheduledTime:
                description: When scheduling last succeeded.
                format: date-time
                type: string
              schedulerObservedGeneration:
                description: The generation that was last scheduled.
                format: int64
                type: integer
              schedulerObservingAffinityName:
                description: The term of clusterAffinities that is in use.
                type: string
            type: object
        required:
        - spec
        title: ClusterResourceBinding
        type: object
    served: true
    storage: false
    subresources:
      status: {}
  - additionalPrinterColumns:
    - jsonPath: .status.conditions[?(@.type=="Scheduled")].status
      name: SCHEDULED
      type: string
    - jsonPath: .status.conditions[?(@.type=="FullyApplied")].status
      name: FULLYAPPLIED
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    name: v1alpha2
    schema:
      openAPIV3Schema:
        description: Where one object goes, and what the members report of it.
        properties:
          spec:
            description: An object, what its policy asks for, and the members that were chosen.
            properties:
              clusters:
                description: The members that were chosen.
                items:
                  description: A member, and its share.
                  properties:
                    name:
                      description: The member.
                      type: string
                    replicas:
                      description: Its replicas.
                      format: int32
                      type: integer
                  required:
                  - name
                  type: object
                type: array
              components:
                description: Its separately sized parts.
                items:
                  description: One of the separately sized parts of a workload.
                  properties:
                    name:
                      description: Its name within the workload.
                      type: string
                    replicaRequirements:
                      description: What each needs.
                      properties:
                        namespace:
                          description: The namespace whose quota it counts against.
                          type: string
                        nodeClaim:
                          description: The nodes that can run it.
                          properties:
                            hardNodeAffinity:
                              description: The required node affinity.
                              properties:
                                nodeSelectorTerms:
                                  description: Required. A list of node selector terms. The terms are ORed.
                                  items:
                                    description: A null or empty node selector term matches no objects.
                                    properties:
                                      matchExpressions:
                                        description: A list of node selector requirements by node's labels.
                                        items:
                                          description: >-
                                            A node selector requirement is a selector that contains values, a key, and an
                                            operator that relates the key and values.
                                          properties:
                                            key:
                                              description: The label key that the selector applies to.
                                              type: string
                                            operator:
                                              description: >-
                                                Represents a key's relationship to a set of values. Valid operators are In,
                                                NotIn, Exists, DoesNotExist. Gt, and Lt.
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
                                      matchFields:
                                        description: A list of node selector requirements by node's fields.
                                        items:
                                          description: >-
                                            A node selector requirement is a selector that contains values, a key, and an
                                            operator that relates the key and values.
                                          properties:
                                            key:
                                              description: The label key that the selector applies to.
                                              type: string
                                            operator:
                                              description: >-
                                                Represents a key's relationship to a set of values. Valid operators are In,
                                                NotIn, Exists, DoesNotExist. Gt, and Lt.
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
                                  type: array
                              required:
                              - nodeSelectorTerms
                              type: object
                            nodeSelector:
                              additionalProperties:
                                type: string
                              description: Labels that a node must have.
                              type: object
                            tolerations:
                              description: Taints that a node may have.
                              items:
                                description: >-
                                  The pod this Toleration is attached to tolerates any taint that matches the
                                  triple <key,value,effect> using the matching operator <operator>.
                                properties:
                                  effect:
                                    description: Effect indicates the taint effect to match.
                                    type: string
                                  key:
                                    description: Key is the taint key that the toleration applies to.
                                    type: string
                                  operator:
                                    description: Operator represents a key's relationship to the value.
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
                          type: object
                        priorityClassName:
                          description: Its priority class.
                          type: string
                        resourceRequest:
                          additionalProperties:
                            pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                            x-kubernetes-int-or-string: true
                          description: The resources that it requests.
                          type: object
                      type: object
                    replicas:
                      description: How many replicas it has.
                      format: int32
                      type: integer
                  type: object
                type: array
              conflictResolution:
                default: Abort
                description: What to do about an object that a member already has.
                enum:
                - Abort
                - Overwrite
                type: string
              failover:
                description: What happens after a failure.
                properties:
                  application:
                    description: When the workload is unhealthy.
                    properties:
                      decisionConditions:
                        description: When it is moved.
                        properties:
                          tolerationSeconds:
                            description: How long it may be unhealthy.
                            format: int32
                            type: integer
                        type: object
                      gracePeriodSeconds:
                        description: How long the old copy may stay.
                        format: int32
                        type: integer
                      purgeMode:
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
                  cluster:
                    description: When its member is tainted.
                    properties:
                      purgeMode:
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
              gracefulEvictionTasks:
                description: The members that it is leaving.
                items:
                  description: A member that an object is leaving.
                  properties:
                    clustersBeforeFailover:
                      description: The members before that.
                      items:
                        type: string
                      type: array
                    creationTimestamp:
                      description: When it was asked for.
                      format: date-time
                      type: string
                    fromCluster:
                      description: The member.
                      type: string
                    gracePeriodSeconds:
                      description: How long the copy may stay.
                      format: int32
                      type: integer
                    message:
                      description: Why, at length.
                      type: string
                    preservedLabelState:
                      additionalProperties:
                        type: string
                      description: Labels for the new copy.
                      type: object
                    producer:
                      description: Who asked for it.
                      type: string
                    purgeMode:
                      description: When the old copy of a moved workload goes.
                      enum:
                      - Gracefully
                      - Directly
                      - Never
                      - Graciously
                      - Immediately
                      type: string
                    reason:
                      description: Why, in one word.
                      type: string
                    replicas:
                      description: The replicas that it had.
                      format: int32
                      type: integer
                    suppressDeletion:
                      description: Keeps the copy.
                      type: boolean
                  required:
                  - fromCluster
                  - producer
                  - reason
                  type: object
                type: array
              placement:
                description: The policy's placement. Absent if the object only goes where it is needed.
                properties:
                  clusterAffinities:
                    description: "In its place: sets of members, of which the first that fits is used."
                    items:
                      description: One set of members to try.
                      properties:
                        affinityName:
                          description: Its name, by which a binding remembers it.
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
                                    type: string
                                  operator:
                                    description: >-
                                      Represents a key's relationship to a set of values. Valid operators are In,
                                      NotIn, Exists, DoesNotExist. Gt, and Lt.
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
                                    type: string
                                  operator:
                                    description: >-
                                      operator represents a key's relationship to a set of values. Valid operators
                                      are In, NotIn, Exists and DoesNotExist.
                                    type: string
                                  values:
                                    description: values is an array of string values.
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              description: matchLabels is a map of {key,value} pairs.
                              type: object
                          type: object
                        overflowAffinities:
                          description: Further sets, for the replicas that do not fit.
                          items:
                            description: A set of members for replicas that do not fit elsewhere.
                            properties:
                              affinityName:
                                description: Its name.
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
                                          type: string
                                        operator:
                                          description: >-
                                            Represents a key's relationship to a set of values. Valid operators are In,
                                            NotIn, Exists, DoesNotExist. Gt, and Lt.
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
                                          type: string
                                        operator:
                                          description: >-
                                            operator represents a key's relationship to a set of values. Valid operators
                                            are In, NotIn, Exists and DoesNotExist.
                                          type: string
                                        values:
                                          description: values is an array of string values.
                                          items:
                                            type: string
                                          type: array
                                      required:
                                      - key
                                      - operator
                                      type: object
                                    type: array
                                  matchLabels:
                                    additionalProperties:
                                      type: string
                                    description: matchLabels is a map of {key,value} pairs.
                                    type: object
                                type: object
                            required:
                            - affinityName
                            type: object
                          type: array
                      required:
                      - affinityName
                      type: object
                    type: array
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
                                  type: string
                                operator:
                                  description: >-
                                    Represents a key's relationship to a set of values. Valid operators are In,
                                    NotIn, Exists, DoesNotExist. Gt, and Lt.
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
                                  type: string
                                operator:
                                  description: >-
                                    operator represents a key's relationship to a set of values. Valid operators
                                    are In, NotIn, Exists and DoesNotExist.
                                  type: string
                                values:
                                  description: values is an array of string values.
                                  items:
                                    type: string
                                  type: array
                              required:
                              - key
                              - operator
                              type: object
                            type: array
                          matchLabels:
                            additionalProperties:
                              type: string
                            description: matchLabels is a map of {key,value} pairs.
                            type: object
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
                          type: string
                        key:
                          description: Key is the taint key that the toleration applies to.
                          type: string
                        operator:
                          description: Operator represents a key's relationship to the value.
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
                                                type: string
                                              operator:
                                                description: >-
                                                  Represents a key's relationship to a set of values. Valid operators are In,
                                                  NotIn, Exists, DoesNotExist. Gt, and Lt.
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
                                                type: string
                                              operator:
                                                description: >-
                                                  operator represents a key's relationship to a set of values. Valid operators
                                                  are In, NotIn, Exists and DoesNotExist.
                                                type: string
                                              values:
                                                description: values is an array of string values.
                                                items:
                                                  type: string
                                                type: array
                                            required:
                                            - key
                                            - operator
                                            type: object
                                          type: array
                                        matchLabels:
                                          additionalProperties:
                                            type: string
                                          description: matchLabels is a map of {key,value} pairs.
                                          type: object
                                      type: object
                                  type: object
                                weight:
                                  description: The weight of each.
                                  format: int64
                                  type: integer
                              required:
                              - targetCluster
                              - weight
                              type: object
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
                          type: integer
                        minGroups:
                          description: At least this many.
                          format: int64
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
                    type: array
                  workloadAffinity:
                    description: Other workloads to be with, or apart from.
                    properties:
                      affinity:
                        description: Those to be with.
                        properties:
                          groupByLabelKey:
                            description: The label's key.
                            type: string
                        required:
                        - groupByLabelKey
                        type: object
                      antiAffinity:
                        description: Those to be apart from.
                        properties:
                          groupByLabelKey:
                            description: The label's key.
                            type: string
                        required:
                        - groupByLabelKey
                        type: object
                    type: object
                type: object
              preserveResourcesOnDeletion:
                description: Leaves the object in a member when its Work is deleted.
                type: boolean
              propagateDeps:
                description: Whether what it needs goes with it.
                type: boolean
              replicaRequirements:
                description: What one replica needs.
                properties:
                  namespace:
                    description: The namespace whose quota it counts against.
                    type: string
                  nodeClaim:
                    description: The nodes that can run it.
                    properties:
                      hardNodeAffinity:
                        description: The required node affinity.
                        properties:
                          nodeSelectorTerms:
                            description: Required. A list of node selector terms. The terms are ORed.
                            items:
                              description: A null or empty node selector term matches no objects.
                              properties:
                                matchExpressions:
                                  description: A list of node selector requirements by node's labels.
                                  items:
                                    description: >-
                                      A node selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: The label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: >-
                                          Represents a key's relationship to a set of values. Valid operators are In,
                                          NotIn, Exists, DoesNotExist. Gt, and Lt.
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
                                matchFields:
                                  description: A list of node selector requirements by node's fields.
                                  items:
                                    description: >-
                                      A node selector requirement is a selector that contains values, a key, and an
                                      operator that relates the key and values.
                                    properties:
                                      key:
                                        description: The label key that the selector applies to.
                                        type: string
                                      operator:
                                        description: >-
                                          Represents a key's relationship to a set of values. Valid operators are In,
                                          NotIn, Exists, DoesNotExist. Gt, and Lt.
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
                            type: array
                        required:
                        - nodeSelectorTerms
                        type: object
                      nodeSelector:
                        additionalProperties:
                          type: string
                        description: Labels that a node must have.
                        type: object
                      tolerations:
                        description: Taints that a node may have.
                        items:
                          description: >-
                            The pod this Toleration is attached to tolerates any taint that matches the
                            triple <key,value,effect> using the matching operator <operator>.
                          properties:
                            effect:
                              description: Effect indicates the taint effect to match.
                              type: string
                            key:
                              description: Key is the taint key that the toleration applies to.
                              type: string
                            operator:
                              description: Operator represents a key's relationship to the value.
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
                    type: object
                  priorityClassName:
                    description: Its priority class.
                    type: string
                  resourceRequest:
                    additionalProperties:
                      pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                      x-kubernetes-int-or-string: true
                    description: The resources that it requests.
                    type: object
                type: object
              replicas:
                description: How many replicas it has, if its kind has any.
                format: int32
                type: integer
              requiredBy:
                description: The bindings that need it, with their members.
                items:
                  description: A binding that needs this one.
                  properties:
                    clusters:
                      description: Its members.
                      items:
                        description: A member, and its share.
                        properties:
                          name:
                            description: The member.
                            type: string
                          replicas:
                            description: Its replicas.
                            format: int32
                            type: integer
                        required:
                        - name
                        type: object
                      type: array
                    name:
                      description: Its name.
                      type: string
                    namespace:
                      description: Its namespace.
                      type: string
                  required:
                  - name
                  type: object
                type: array
              rescheduleTriggeredAt:
                description: If later than status.lastScheduledTime, the members are chosen afresh.
                format: date-time
                type: string
              resource:
                description: The object.
                properties:
                  apiVersion:
                    description: Its group and version.
                    type: string
                  kind:
                    description: Its kind.
                    type: string
                  name:
                    description: Its name.
                    type: string
                  namespace:
                    description: Its namespace.
                    type: string
                  replicas:
                    format: int32
                    type: integer
                  resourcePerReplicas:
                    additionalProperties:
                      pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                      x-kubernetes-int-or-string: true
                    type: object
                  resourceVersion:
                    description: Its version when its content last changed.
                    type: string
                  uid:
                    description: Its UID.
                    type: string
                required:
                - apiVersion
                - kind
                - name
                type: object
              schedulePriority:
                description: Its place in the order of scheduling.
                properties:
                  priority:
                    description: Higher goes first.
                    format: int32
                    type: integer
                type: object
              schedulerName:
                description: The scheduler that is to choose.
                type: string
              suspension:
                description: What is held back.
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
                  scheduling:
                    description: The choice of members.
                    type: boolean
                type: object
              workloadAffinityGroups:
                description: The groups of workloads that it is in.
                properties:
                  affinityGroup:
                    description: The one to be with.
                    type: string
                  antiAffinityGroup:
                    description: The one to be apart from.
                    type: string
                type: object
            required:
            - resource
            type: object
          status:
            description: How scheduling went, and what the members report.
            properties:
              aggregatedStatus:
                description: The report of each member, by name.
                items:
                  description: What one member reports of an object.
                  properties:
                    applied:
                      description: Whether the object was applied.
                      type: boolean
                    appliedMessage:
                      description: Why it was not.
                      type: string
                    clusterName:
                      description: The member.
                      type: string
                    health:
                      description: Whether an object works.
                      enum:
                      - Healthy
                      - Unhealthy
                      - Unknown
                      type: string
                    status:
                      description: The reflected status.
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  type: object
                type: array
              conditions:
                description: Scheduled and FullyApplied.
                items:
                  description: >-
                    Condition contains details for one aspect of the current state of this API
                    Resource.
                  properties:
                    lastTransitionTime:
                      description: >-
                        lastTransitionTime is the last time the condition transitioned from one status
                        to another.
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
                        set based upon.
                      format: int64
                      type: integer
                    reason:
                      description: >-
                        reason contains a programmatic identifier indicating the reason for the
                        condition's last transition.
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
              lastScheduledTime:
                description: When scheduling last succeeded.
                format: date-time
                type: string
              schedulerObservedGeneration:
                description: The generation that was last scheduled.
                format: int64
                type: integer
              schedulerObservingAffinityName:
                description: The term of clusterAffinities that is in use.
                type: string
            type: object
        required:
        - spec
        title: ClusterResourceBinding
        type: object
    served: true
    storage: true
    subresources:
      status: {}
