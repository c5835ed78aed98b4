# Generated from lib/api: BOTHY_WRITE_CRDS=1 cargo test --workspace --lib crds::
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: yurtappsets.apps.openyurt.io
spec:
  conversion:
    strategy: None
  group: apps.openyurt.io
  names:
    categories:
    - yurt
    kind: YurtAppSet
    plural: yurtappsets
    shortNames:
    - yas
    singular: yurtappset
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.readyReplicas
      name: READY
      type: integer
    - jsonPath: .status.templateType
      name: WorkloadTemplate
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A Deployment or a StatefulSet in each of some pools.
        properties:
          metadata:
            properties:
              name:
                maxLength: 63
                type: string
            type: object
          spec:
            description: |-
              Either workload, with pools or nodepoolSelector; or v1alpha1's selector, workloadTemplate and
              topology.
            properties:
              nodepoolSelector:
                description: More of them, by their labels.
                properties:
                  matchExpressions:
                    items:
                      properties:
                        key:
                          type: string
                        operator:
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: In and NotIn need values, and the other operators take none
                        rule: >-
                          (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                          0)
                    maxItems: 32
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              pools:
                description: NodePools that get a workload, by name.
                items:
                  type: string
                type: array
              revisionHistoryLimit:
                default: 10
                description: How many ControllerRevisions are kept.
                format: int32
                minimum: 0.0
                nullable: true
                type: integer
              selector:
                description: "v1alpha1: selects the pods."
                properties:
                  matchExpressions:
                    items:
                      properties:
                        key:
                          type: string
                        operator:
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: In and NotIn need values, and the other operators take none
                        rule: >-
                          (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                          0)
                    maxItems: 32
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    type: object
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: cannot be empty
                  rule: >-
                    size(self.?matchLabels.orValue({})) + size(self.?matchExpressions.orValue([]))
                    > 0
              topology:
                description: "v1alpha1: where the workloads run."
                nullable: true
                properties:
                  pools:
                    description: Each gets a workload, whether or not a NodePool has its name.
                    items:
                      description: Some nodes, and how their workload differs.
                      properties:
                        name:
                          description: A DNS label.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        nodeSelectorTerm:
                          description: Added to each term of the pods' required node affinity.
                          properties:
                            matchExpressions:
                              items:
                                properties:
                                  key:
                                    type: string
                                  operator:
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    - Gt
                                    - Lt
                                    type: string
                                  values:
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchFields:
                              items:
                                properties:
                                  key:
                                    type: string
                                  operator:
                                    enum:
                                    - In
                                    - NotIn
                                    type: string
                                  values:
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                          type: object
                          x-kubernetes-map-type: atomic
                        patch:
                          description: A strategic merge patch of the workload.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        replicas:
                          description: How many pods.
                          format: int32
                          minimum: 0.0
                          nullable: true
                          type: integer
                        tolerations:
                          description: Added to the pods' own.
                          items:
                            properties:
                              effect:
                                type: string
                              key:
                                type: string
                              operator:
                                type: string
                              tolerationSeconds:
                                format: int64
                                type: integer
                              value:
                                type: string
                            type: object
                          type: array
                      required:
                      - name
                      type: object
                    maxItems: 5000
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                type: object
              workload:
                description: The template, and what differs between pools.
                nullable: true
                properties:
                  workloadTemplate:
                    description: The template, whose kind cannot be changed.
                    properties:
                      deploymentTemplate:
                        description: For Deployments.
                        nullable: true
                        properties:
                          metadata:
                            description: Its labels and annotations.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          spec:
                            description: Its spec.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        required:
                        - spec
                        type: object
                      statefulSetTemplate:
                        description: For StatefulSets.
                        nullable: true
                        properties:
                          metadata:
                            description: Its labels and annotations.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          spec:
                            description: Its spec.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        required:
                        - spec
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - message: give either deploymentTemplate or statefulSetTemplate
                      rule: has(self.deploymentTemplate) != has(self.statefulSetTemplate)
                  workloadTweaks:
                    description: "Applied in order: first all replicas and images, then all patches."
                    items:
                      description: Changes for some pools.
                      properties:
                        nodepoolSelector:
                          description: More of them, by their labels.
                          properties:
                            matchExpressions:
                              items:
                                properties:
                                  key:
                                    type: string
                                  operator:
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                                x-kubernetes-validations:
                                - message: In and NotIn need values, and the other operators take none
                                  rule: >-
                                    (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                                    0)
                              maxItems: 32
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                        pools:
                          description: The pools, by name.
                          items:
                            type: string
                          type: array
                        tweaks:
                          description: The changes.
                          properties:
                            containerImages:
                              description: Other images for containers and init containers.
                              items:
                                description: Another image for a container.
                                properties:
                                  name:
                                    description: The container.
                                    type: string
                                  targetImage:
                                    description: The image.
                                    type: string
                                required:
                                - name
                                - targetImage
                                type: object
                              type: array
                            patches:
                              description: Steps of a JSON Patch.
                              items:
                                description: A step of a JSON Patch.
                                properties:
                                  operation:
                                    description: What to do.
                                    enum:
                                    - add
                                    - remove
                                    - replace
                                    type: string
                                  path:
                                    description: A JSON Pointer into the workload.
                                    type: string
                                  value:
                                    description: What to put there. {{nodepool-name}} stands for the pool's name.
                                    x-kubernetes-preserve-unknown-fields: true
                                required:
                                - operation
                                - path
                                type: object
                              type: array
                            replicas:
                              description: How many pods.
                              format: int32
                              minimum: 0.0
                              nullable: true
                              type: integer
                          type: object
                      required:
                      - tweaks
                      type: object
                    maxItems: 5000
                    type: array
                required:
                - workloadTemplate
                type: object
                x-kubernetes-validations:
                - message: the kind of the template cannot be changed
                  rule: >-
                    has(self.workloadTemplate.deploymentTemplate) ==
                    has(oldSelf.workloadTemplate.deploymentTemplate)
              workloadTemplate:
                description: "v1alpha1: the template."
                nullable: true
                properties:
                  deploymentTemplate:
                    description: For Deployments.
                    nullable: true
                    properties:
                      metadata:
                        description: Its labels and annotations.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      spec:
                        description: Its spec.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    required:
                    - spec
                    type: object
                  statefulSetTemplate:
                    description: For StatefulSets.
                    nullable: true
                    properties:
                      metadata:
                        description: Its labels and annotations.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      spec:
                        description: Its spec.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    required:
                    - spec
                    type: object
                type: object
                x-kubernetes-validations:
                - message: give either deploymentTemplate or statefulSetTemplate
                  rule: has(self.deploymentTemplate) != has(self.statefulSetTemplate)
            type: object
            x-kubernetes-validations:
            - message: give workload, or else v1alpha1's workloadTemplate and selector
              rule: has(self.workload) || has(self.workloadTemplate) && has(self.selector)
            - message: >-
                workload, pools and nodepoolSelector cannot be mixed with v1alpha1's
                workloadTemplate, selector and topology
              rule: "has(self.workload) ? !has(self.workloadTemplate) && !has(self.selector) && !has(self.topology) : !has(self.pools) && !has(self.nodepoolSelector)"
          status:
            description: How the workloads fare.
            nullable: true
            properties:
              collisionCount:
                description: Raised only by yurt-manager.
                format: int32
                nullable: true
                type: integer
              conditions:
                description: What has been done, and what stands in the way.
                items:
                  description: Something that is or is not so of a pool.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      description: Why, for people.
                      type: string
                    reason:
                      description: Why, in a word.
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: What it is about.
                      type: string
                  type: object
                nullable: true
                type: array
              currentRevision:
                description: The ControllerRevision of the present spec.
                nullable: true
                type: string
              observedGeneration:
                description: The generation that this status is about.
                format: int64
                nullable: true
                type: integer
              overriderRef:
                description: Set only by yurt-manager.
                nullable: true
                type: string
              poolReplicas:
                additionalProperties:
                  format: int32
                  type: integer
                description: "v1alpha1: how many are wanted in each pool."
                nullable: true
                type: object
              readyReplicas:
                description: "v1alpha1: how many are ready."
                format: int32
                nullable: true
                type: integer
              readyWorkloads:
                description: How many have pods, all of them ready.
                format: int32
                nullable: true
                type: integer
              replicas:
                description: "v1alpha1: how many pods are wanted."
                format: int32
                nullable: true
                type: integer
              templateType:
                description: "v1alpha1: Deployment or StatefulSet."
                nullable: true
                type: string
              totalWorkloads:
                description: How many workloads there are.
                format: int32
                nullable: true
                type: integer
              updatedWorkloads:
                description: How many have only pods as the spec wants them.
                format: int32
                nullable: true
                type: integer
              workloadSummary:
                description: Set only by yurt-manager.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
            type: object
        required:
        - spec
        title: YurtAppSet
        type: object
    served: true
    storage: false
    subresources:
      status: {}
  - additionalPrinterColumns:
    - jsonPath: .status.totalWorkloads
      name: TOTAL
      type: integer
    - jsonPath: .status.readyWorkloads
      name: READY
      type: integer
    - jsonPath: .status.updatedWorkloads
      name: UPDATED
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: A Deployment or a StatefulSet in each of some pools.
        properties:
          metadata:
            properties:
              name:
                maxLength: 63
                type: string
            type: object
          spec:
            description: |-
              Either workload, with pools or nodepoolSelector; or v1alpha1's selector, workloadTemplate and
              topology.
            properties:
              nodepoolSelector:
                description: More of them, by their labels.
                properties:
                  matchExpressions:
                    items:
                      properties:
                        key:
                          type: string
                        operator:
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: In and NotIn need values, and the other operators take none
                        rule: >-
                          (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                          0)
                    maxItems: 32
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    type: object
                type: object
                x-kubernetes-map-type: atomic
              pools:
                description: NodePools that get a workload, by name.
                items:
                  type: string
                type: array
              revisionHistoryLimit:
                default: 10
                description: How many ControllerRevisions are kept.
                format: int32
                minimum: 0.0
                nullable: true
                type: integer
              selector:
                description: "v1alpha1: selects the pods."
                properties:
                  matchExpressions:
                    items:
                      properties:
                        key:
                          type: string
                        operator:
                          enum:
                          - In
                          - NotIn
                          - Exists
                          - DoesNotExist
                          type: string
                        values:
                          items:
                            type: string
                          type: array
                      required:
                      - key
                      - operator
                      type: object
                      x-kubernetes-validations:
                      - message: In and NotIn need values, and the other operators take none
                        rule: >-
                          (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                          0)
                    maxItems: 32
                    type: array
                  matchLabels:
                    additionalProperties:
                      type: string
                    type: object
                type: object
                x-kubernetes-map-type: atomic
                x-kubernetes-validations:
                - message: cannot be empty
                  rule: >-
                    size(self.?matchLabels.orValue({})) + size(self.?matchExpressions.orValue([]))
                    > 0
              topology:
                description: "v1alpha1: where the workloads run."
                nullable: true
                properties:
                  pools:
                    description: Each gets a workload, whether or not a NodePool has its name.
                    items:
                      description: Some nodes, and how their workload differs.
                      properties:
                        name:
                          description: A DNS label.
                          maxLength: 63
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                          type: string
                        nodeSelectorTerm:
                          description: Added to each term of the pods' required node affinity.
                          properties:
                            matchExpressions:
                              items:
                                properties:
                                  key:
                                    type: string
                                  operator:
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    - Gt
                                    - Lt
                                    type: string
                                  values:
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                            matchFields:
                              items:
                                properties:
                                  key:
                                    type: string
                                  operator:
                                    enum:
                                    - In
                                    - NotIn
                                    type: string
                                  values:
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                              type: array
                          type: object
                          x-kubernetes-map-type: atomic
                        patch:
                          description: A strategic merge patch of the workload.
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        replicas:
                          description: How many pods.
                          format: int32
                          minimum: 0.0
                          nullable: true
                          type: integer
                        tolerations:
                          description: Added to the pods' own.
                          items:
                            properties:
                              effect:
                                type: string
                              key:
                                type: string
                              operator:
                                type: string
                              tolerationSeconds:
                                format: int64
                                type: integer
                              value:
                                type: string
                            type: object
                          type: array
                      required:
                      - name
                      type: object
                    maxItems: 5000
                    type: array
                    x-kubernetes-list-map-keys:
                    - name
                    x-kubernetes-list-type: map
                type: object
              workload:
                description: The template, and what differs between pools.
                nullable: true
                properties:
                  workloadTemplate:
                    description: The template, whose kind cannot be changed.
                    properties:
                      deploymentTemplate:
                        description: For Deployments.
                        nullable: true
                        properties:
                          metadata:
                            description: Its labels and annotations.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          spec:
                            description: Its spec.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        required:
                        - spec
                        type: object
                      statefulSetTemplate:
                        description: For StatefulSets.
                        nullable: true
                        properties:
                          metadata:
                            description: Its labels and annotations.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                          spec:
                            description: Its spec.
                            type: object
                            x-kubernetes-preserve-unknown-fields: true
                        required:
                        - spec
                        type: object
                    type: object
                    x-kubernetes-validations:
                    - message: give either deploymentTemplate or statefulSetTemplate
                      rule: has(self.deploymentTemplate) != has(self.statefulSetTemplate)
                  workloadTweaks:
                    description: "Applied in order: first all replicas and images, then all patches."
                    items:
                      description: Changes for some pools.
                      properties:
                        nodepoolSelector:
                          description: More of them, by their labels.
                          properties:
                            matchExpressions:
                              items:
                                properties:
                                  key:
                                    type: string
                                  operator:
                                    enum:
                                    - In
                                    - NotIn
                                    - Exists
                                    - DoesNotExist
                                    type: string
                                  values:
                                    items:
                                      type: string
                                    type: array
                                required:
                                - key
                                - operator
                                type: object
                                x-kubernetes-validations:
                                - message: In and NotIn need values, and the other operators take none
                                  rule: >-
                                    (self.operator in ['In', 'NotIn']) == (has(self.values) && size(self.values) >
                                    0)
                              maxItems: 32
                              type: array
                            matchLabels:
                              additionalProperties:
                                type: string
                              type: object
                          type: object
                          x-kubernetes-map-type: atomic
                        pools:
                          description: The pools, by name.
                          items:
                            type: string
                          type: array
                        tweaks:
                          description: The changes.
                          properties:
                            containerImages:
                              description: Other images for containers and init containers.
                              items:
                                description: Another image for a container.
                                properties:
                                  name:
                                    description: The container.
                                    type: string
                                  targetImage:
                                    description: The image.
                                    type: string
                                required:
                                - name
                                - targetImage
                                type: object
                              type: array
                            patches:
                              description: Steps of a JSON Patch.
                              items:
                                description: A step of a JSON Patch.
                                properties:
                                  operation:
                                    description: What to do.
                                    enum:
                                    - add
                                    - remove
                                    - replace
                                    type: string
                                  path:
                                    description: A JSON Pointer into the workload.
                                    type: string
                                  value:
                                    description: What to put there. {{nodepool-name}} stands for the pool's name.
                                    x-kubernetes-preserve-unknown-fields: true
                                required:
                                - operation
                                - path
                                type: object
                              type: array
                            replicas:
                              description: How many pods.
                              format: int32
                              minimum: 0.0
                              nullable: true
                              type: integer
                          type: object
                      required:
                      - tweaks
                      type: object
                    maxItems: 5000
                    type: array
                required:
                - workloadTemplate
                type: object
                x-kubernetes-validations:
                - message: the kind of the template cannot be changed
                  rule: >-
                    has(self.workloadTemplate.deploymentTemplate) ==
                    has(oldSelf.workloadTemplate.deploymentTemplate)
              workloadTemplate:
                description: "v1alpha1: the template."
                nullable: true
                properties:
                  deploymentTemplate:
                    description: For Deployments.
                    nullable: true
                    properties:
                      metadata:
                        description: Its labels and annotations.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      spec:
                        description: Its spec.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    required:
                    - spec
                    type: object
                  statefulSetTemplate:
                    description: For StatefulSets.
                    nullable: true
                    properties:
                      metadata:
                        description: Its labels and annotations.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                      spec:
                        description: Its spec.
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                    required:
                    - spec
                    type: object
                type: object
                x-kubernetes-validations:
                - message: give either deploymentTemplate or statefulSetTemplate
                  rule: has(self.deploymentTemplate) != has(self.statefulSetTemplate)
            type: object
            x-kubernetes-validations:
            - message: give workload, or else v1alpha1's workloadTemplate and selector
              rule: has(self.workload) || has(self.workloadTemplate) && has(self.selector)
            - message: >-
                workload, pools and nodepoolSelector cannot be mixed with v1alpha1's
                workloadTemplate, selector and topology
              rule: "has(self.workload) ? !has(self.workloadTemplate) && !has(self.selector) && !has(self.topology) : !has(self.pools) && !has(self.nodepoolSelector)"
          status:
            description: How the workloads fare.
            nullable: true
            properties:
              collisionCount:
                description: Raised only by yurt-manager.
                format: int32
                nullable: true
                type: integer
              conditions:
                description: What has been done, and what stands in the way.
                items:
                  description: Something that is or is not so of a pool.
                  properties:
                    lastTransitionTime:
                      description: When the status last changed.
                      format: date-time
                      nullable: true
                      type: string
                    message:
                      description: Why, for people.
                      type: string
                    reason:
                      description: Why, in a word.
                      type: string
                    status:
                      description: True, False or Unknown.
                      type: string
                    type:
                      description: What it is about.
                      type: string
                  type: object
                nullable: true
                type: array
              currentRevision:
                description: The ControllerRevision of the present spec.
                nullable: true
                type: string
              observedGeneration:
                description: The generation that this status is about.
                format: int64
                nullable: true
                type: integer
              overriderRef:
                description: Set only by yurt-manager.
                nullable: true
                type: string
              poolReplicas:
                additionalProperties:
                  format: int32
                  type: integer
                description: "v1alpha1: how many are wanted in each pool."
                nullable: true
                type: object
              readyReplicas:
                description: "v1alpha1: how many are ready."
                format: int32
                nullable: true
                type: integer
              readyWorkloads:
                description: How many have pods, all of them ready.
                format: int32
                nullable: true
                type: integer
              replicas:
                description: "v1alpha1: how many pods are wanted."
                format: int32
                nullable: true
                type: integer
              templateType:
                description: "v1alpha1: Deployment or StatefulSet."
                nullable: true
                type: string
              totalWorkloads:
                description: How many workloads there are.
                format: int32
                nullable: true
                type: integer
              updatedWorkloads:
                description: How many have only pods as the spec wants them.
                format: int32
                nullable: true
                type: integer
              workloadSummary:
                description: Set only by yurt-manager.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
            type: object
        required:
        - spec
        title: YurtAppSet
        type: object
    served: true
    storage: true
    subresources:
      status: {}
