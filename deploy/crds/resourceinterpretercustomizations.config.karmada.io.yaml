# Generated from lib/api: BOTHY_WRITE_CRDS=1 cargo test --workspace --lib crds::
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: resourceinterpretercustomizations.config.karmada.io
spec:
  group: config.karmada.io
  names:
    categories:
    - karmada-io
    kind: ResourceInterpreterCustomization
    plural: resourceinterpretercustomizations
    shortNames:
    - ric
    singular: resourceinterpretercustomization
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.target.apiVersion
      name: Target-API-Version
      type: string
    - jsonPath: .spec.target.kind
      name: Target-Kind
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Lua scripts that interpret one kind.
        properties:
          spec:
            description: The scripts, and the kind that they are for.
            properties:
              customizations:
                description: The scripts.
                properties:
                  componentResource:
                    description: Defines GetComponents(object).
                    nullable: true
                    properties:
                      luaScript:
                        description: Lua 5.1 source.
                        type: string
                    required:
                    - luaScript
                    type: object
                  dependencyInterpretation:
                    description: Defines GetDependencies(object).
                    nullable: true
                    properties:
                      luaScript:
                        description: Lua 5.1 source.
                        type: string
                    required:
                    - luaScript
                    type: object
                  healthInterpretation:
                    description: Defines InterpretHealth(object).
                    nullable: true
                    properties:
                      luaScript:
                        description: Lua 5.1 source.
                        type: string
                    required:
                    - luaScript
                    type: object
                  replicaResource:
                    description: Defines GetReplicas(object).
                    nullable: true
                    properties:
                      luaScript:
                        description: Lua 5.1 source.
                        type: string
                    required:
                    - luaScript
                    type: object
                  replicaRevision:
                    description: Defines ReviseReplica(object, replicas).
                    nullable: true
                    properties:
                      luaScript:
                        description: Lua 5.1 source.
                        type: string
                    required:
                    - luaScript
                    type: object
                  retention:
                    description: Defines Retain(desired, observed).
                    nullable: true
                    properties:
                      luaScript:
                        description: Lua 5.1 source.
                        type: string
                    required:
                    - luaScript
                    type: object
                  statusAggregation:
                    description: Defines AggregateStatus(object, items).
                    nullable: true
                    properties:
                      luaScript:
                        description: Lua 5.1 source.
                        type: string
                    required:
                    - luaScript
                    type: object
                  statusReflection:
                    description: Defines ReflectStatus(object).
                    nullable: true
                    properties:
                      luaScript:
                        description: Lua 5.1 source.
                        type: string
                    required:
                    - luaScript
                    type: object
                type: object
              target:
                description: The kind.
                properties:
                  apiVersion:
                    description: The group and version, as in a manifest.
                    type: string
                  kind:
                    description: The kind.
                    type: string
                required:
                - apiVersion
                - kind
                type: object
            required:
            - customizations
            - target
            type: object
        required:
        - spec
        title: ResourceInterpreterCustomization
        type: object
    served: true
    storage: true
