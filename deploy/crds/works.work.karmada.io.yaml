# Generated from lib/api: BOTHY_WRITE_CRDS=1 cargo test --workspace --lib crds::
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: works.work.karmada.io
spec:
  group: work.karmada.io
  names:
    categories:
    - karmada-io
    kind: Work
    plural: works
    shortNames:
    - wk
    singular: work
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.workload.manifests[*].kind
      name: Workload-Kind
      type: string
    - jsonPath: .status.conditions[?(@.type=="Applied")].status
      name: Applied
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: A set of objects that one member cluster is to run.
        properties:
          spec:
            description: The objects to keep in the member, and how to treat them.
            properties:
              preserveResourcesOnDeletion:
                description: Leaves the objects in the member when the Work is deleted.
                nullable: true
                type: boolean
              suspendDispatching:
                description: >-
                  Stops applying, repairing and pruning. Deleting the Work still deletes its
                  objects.
                nullable: true
                type: boolean
              workload:
                description: The objects.
                properties:
                  manifests:
                    description: Whole Kubernetes objects, each with apiVersion, kind and name.
                    items:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                    type: array
                type: object
            type: object
          status:
            description: What the member reports.
            nullable: true
            properties:
              conditions:
                description: Applied and Dispatching.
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
              manifestStatuses:
                description: The state of each object.
                items:
                  description: The state of one object in the member.
                  properties:
                    health:
                      description: Whether an object works.
                      enum:
                      - Healthy
                      - Unhealthy
                      - Unknown
                      nullable: true
                      type: string
                    identifier:
                      description: Which object.
                      properties:
                        group:
                          description: The API group, absent for the core group.
                          nullable: true
                          type: string
                        kind:
                          description: The kind.
                          type: string
                        name:
                          description: The name.
                          type: string
                        namespace:
                          description: The namespace, absent for a cluster-scoped object.
                          nullable: true
                          type: string
                        ordinal:
                          description: The manifest's index in the Work.
                          format: int64
                          type: integer
                        resource:
                          description: The plural resource name, which may be empty.
                          type: string
                        version:
                          description: The API version.
                          type: string
                      required:
                      - kind
                      - name
                      - ordinal
                      - resource
                      - version
                      type: object
                    status:
                      description: The part of the object's status that is reported.
                      nullable: true
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                  required:
                  - identifier
                  type: object
                type: array
            type: object
        required:
        - spec
        title: Work
        type: object
    served: true
    storage: true
    subresources:
      status: {}
