# Generated from lib/api: BOTHY_WRITE_CRDS=1 cargo test --workspace --lib crds::
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: yurtstaticsets.apps.openyurt.io
spec:
  group: apps.openyurt.io
  names:
    categories:
    - yurt
    kind: YurtStaticSet
    plural: yurtstaticsets
    shortNames:
    - yss
    singular: yurtstaticset
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    - jsonPath: .status.totalNumber
      name: Total
      type: integer
    - jsonPath: .status.readyNumber
      name: Ready
      type: integer
    - jsonPath: .status.upgradedNumber
      name: Upgraded
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Complete")].reason
      name: State
      type: string
    - jsonPath: .status.hash
      name: Hash
      priority: 1
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Upgrades a static pod on the nodes that run it. It installs the pod on none.
        properties:
          spec:
            description: The pod, and how a change to it reaches the nodes.
            properties:
              revisionHistoryLimit:
                default: 10
                description: How many earlier templates are kept as ControllerRevisions.
                format: int32
                minimum: 0.0
                nullable: true
                type: integer
              staticPodManifest:
                description: >-
                  The manifest's file name on the nodes, without its directory and without
                  ".yaml".
                maxLength: 250
                type: string
                x-kubernetes-validations:
                - message: "must be a bare file name: letters, digits, '-', '_' and '.', with no '.' first"
                  rule: self.matches('^[-_A-Za-z0-9][-_.A-Za-z0-9]*$')
              template:
                description: The pod's metadata and spec. Its name and namespace are always the set's.
                properties:
                  spec:
                    properties:
                      containers:
                        items:
                          properties:
                            image:
                              minLength: 1
                              type: string
                            name:
                              minLength: 1
                              type: string
                          required:
                          - image
                          - name
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                        minItems: 1
                        type: array
                    required:
                    - containers
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                required:
                - spec
                type: object
                x-kubernetes-preserve-unknown-fields: true
              upgradeStrategy:
                default:
                  maxUnavailable: 10%
                  type: AdvancedRollingUpdate
                description: Who decides when a node upgrades.
                properties:
                  maxUnavailable:
                    default: 10%
                    description: |-
                      How many members a rolling update may have down at once: a number, or a percentage that is
                      rounded up.
                    nullable: true
                    x-kubernetes-int-or-string: true
                    x-kubernetes-validations:
                    - message: must be a number from 0, or a percentage from 0% to 100%
                      rule: "type(self) == int ? self >= 0 && self <= 2147483647 : self.matches('^(100|[0-9]{1,2})%$')"
                  type:
                    default: AdvancedRollingUpdate
                    description: AdvancedRollingUpdate for the manager, or OTA for each node's owner.
                    maxLength: 32
                    type: string
                    x-kubernetes-validations:
                    - message: must be AdvancedRollingUpdate or OTA
                      rule: self.lowerAscii() in ["advancedrollingupdate","ota"]
                type: object
            required:
            - staticPodManifest
            - template
            type: object
          status:
            description: How far the template has come.
            nullable: true
            properties:
              conditions:
                description: Complete, Halted, Skipping and Guarded.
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
              hash:
                description: The template's hash, which upgraded pods have in openyurt.io/static-pod-hash.
                type: string
              observedGeneration:
                default: 0
                description: The generation that this status is about.
                format: int64
                type: integer
              readyNumber:
                default: 0
                description: On how many it is Ready.
                format: int32
                type: integer
              totalNumber:
                default: 0
                description: How many nodes have the pod.
                format: int32
                type: integer
              upgradedNumber:
                default: 0
                description: On how many it is that of the template.
                format: int32
                type: integer
            type: object
        required:
        - spec
        title: YurtStaticSet
        type: object
    served: true
    storage: true
    subresources:
      status: {}
