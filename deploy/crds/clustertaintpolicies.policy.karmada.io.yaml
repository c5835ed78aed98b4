# Generated from lib/api: BOTHY_WRITE_CRDS=1 cargo test --workspace --lib crds::
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: clustertaintpolicies.policy.karmada.io
spec:
  group: policy.karmada.io
  names:
    kind: ClusterTaintPolicy
    plural: clustertaintpolicies
    singular: clustertaintpolicy
  scope: Cluster
  versions:
  - additionalPrinterColumns: []
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Taints member clusters by their conditions.
        properties:
          spec:
            description: Which taints the members get and lose, and when.
            properties:
              addOnConditions:
                description: The taints are added when all of these hold. Without any, never.
                items:
                  description: A test of one condition of a member. It fails if the member lacks that.
                  properties:
                    conditionType:
                      description: The condition, such as Ready.
                      minLength: 1
                      type: string
                    operator:
                      description: Whether its status must be among the values, or must not.
                      enum:
                      - In
                      - NotIn
                      type: string
                    statusValues:
                      description: The values.
                      items:
                        enum:
                        - "True"
                        - "False"
                        - Unknown
                        type: string
                      type: array
                  required:
                  - conditionType
                  - operator
                  - statusValues
                  type: object
                type: array
              removeOnConditions:
                description: They are then removed when all of these hold. Without any, never.
                items:
                  description: A test of one condition of a member. It fails if the member lacks that.
                  properties:
                    conditionType:
                      description: The condition, such as Ready.
                      minLength: 1
                      type: string
                    operator:
                      description: Whether its status must be among the values, or must not.
                      enum:
                      - In
                      - NotIn
                      type: string
                    statusValues:
                      description: The values.
                      items:
                        enum:
                        - "True"
                        - "False"
                        - Unknown
                        type: string
                      type: array
                  required:
                  - conditionType
                  - operator
                  - statusValues
                  type: object
                type: array
              taints:
                description: The taints. They outlive the policy.
                items:
                  description: A taint, which is known by its key and effect.
                  properties:
                    effect:
                      description: Its effect.
                      enum:
                      - NoSchedule
                      - NoExecute
                      type: string
                    key:
                      description: Its key.
                      maxLength: 317
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      type: string
                    value:
                      description: Its value.
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      type: string
                  required:
                  - effect
                  - key
                  type: object
                minItems: 1
                type: array
                x-kubernetes-list-map-keys:
                - key
                - effect
                x-kubernetes-list-type: map
              targetClusters:
                description: The members. Without it, all.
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
            required:
            - taints
            type: object
        required:
        - spec
        title: ClusterTaintPolicy
        type: object
    served: true
    storage: true
