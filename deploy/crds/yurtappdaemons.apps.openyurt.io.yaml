# Generated from lib/api: BOTHY_WRITE_CRDS=1 cargo test --workspace --lib crds::
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: yurtappdaemons.apps.openyurt.io
spec:
  group: apps.openyurt.io
  names:
    categories:
    - all
    - yurt
    kind: YurtAppDaemon
    plural: yurtappdaemons
    shortNames:
    - yad
    singular: yurtappdaemon
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.templateType
      name: WorkloadTemplate
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: AGE
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: The same Deployment or StatefulSet in every pool that has some labels.
        properties:
          spec:
            description: The workload, and its pools.
            properties:
              nodepoolSelector:
                description: Selects the NodePools.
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
              revisionHistoryLimit:
                default: 10
                description: How many ControllerRevisions are kept.
                format: int32
                minimum: 0.0
                nullable: true
                type: integer
              selector:
                description: Selects the pods.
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
              workloadTemplate:
                description: The template. Its pods tolerate their pool's taints.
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
            required:
            - nodepoolSelector
            - selector
            - workloadTemplate
            type: object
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
              nodepools:
                description: The selected pools, sorted.
                items:
                  type: string
                nullable: true
                type: array
              observedGeneration:
                description: The generation that this status is about.
                format: int64
                nullable: true
                type: integer
              overriderRef:
                description: Set only by yurt-manager.
                nullable: true
                type: string
              templateType:
                description: "v1alpha1: Deployment or StatefulSet."
                nullable: true
                type: string
              workloadSummary:
                description: Set only by yurt-manager.
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                type: array
            type: object
        required:
        - spec
        title: YurtAppDaemon
        type: object
    served: true
    storage: true
    subresources:
      status: {}
