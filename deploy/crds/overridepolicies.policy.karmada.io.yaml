# Generated from lib/api: BOTHY_WRITE_CRDS=1 cargo test --workspace --lib crds::
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: overridepolicies.policy.karmada.io
spec:
  group: policy.karmada.io
  names:
    categories:
    - karmada-io
    kind: OverridePolicy
    plural: overridepolicies
    shortNames:
    - op
    singular: overridepolicy
  scope: Namespaced
  versions:
  - additionalPrinterColumns: []
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Changes objects on their way to member clusters.
        properties:
          spec:
            description: What changes on the way to a member.
            properties:
              overrideRules:
                description: The changes, in their order.
                items:
                  description: The changes for some members.
                  properties:
                    overriders:
                      description: The changes.
                      properties:
                        annotationsOverrider:
                          description: Changes to its annotations.
                          items:
                            description: A change to labels or annotations.
                            properties:
                              operator:
                                description: What is done. Only add makes a key that is absent.
                                enum:
                                - add
                                - remove
                                - replace
                                type: string
                              value:
                                additionalProperties:
                                  type: string
                                description: The keys and their values.
                                maxProperties: 64
                                type: object
                                x-kubernetes-validations:
                                - message: a key is not a name of up to 63 characters, with or without DOMAIN/
                                  messageExpression: "'the key %s is not a name of up to 63 characters, with or without DOMAIN/'.format([self.filter(k, !(k.matches(r'(^|/)[^\\W_]([\\w.-]{0,61}[^\\W_])?$')))[0]])"
                                  rule: self.all(k, k.matches(r'(^|/)[^\W_]([\w.-]{0,61}[^\W_])?$'))
                                - message: a key has something other than a domain before its slash
                                  messageExpression: "'the key %s has something other than a domain before its slash'.format([self.filter(k, !(k.matches(r'(?i)^([a-z\\d]+((-+|\\.)[a-z\\d]+)*/)?[^/]*$')))[0]])"
                                  rule: self.all(k, k.matches(r'(?i)^([a-z\d]+((-+|\.)[a-z\d]+)*/)?[^/]*$'))
                            required:
                            - operator
                            - value
                            type: object
                          maxItems: 16
                          type: array
                        argsOverrider:
                          description: Changes to a container's arguments.
                          items:
                            description: A change to a container's command or arguments.
                            properties:
                              containerName:
                                description: The container.
                                type: string
                              operator:
                                description: Whether the words are appended or removed.
                                enum:
                                - add
                                - remove
                                type: string
                              value:
                                description: The words.
                                items:
                                  type: string
                                type: array
                            required:
                            - containerName
                            - operator
                            type: object
                          type: array
                        commandOverrider:
                          description: Changes to a container's command.
                          items:
                            description: A change to a container's command or arguments.
                            properties:
                              containerName:
                                description: The container.
                                type: string
                              operator:
                                description: Whether the words are appended or removed.
                                enum:
                                - add
                                - remove
                                type: string
                              value:
                                description: The words.
                                items:
                                  type: string
                                type: array
                            required:
                            - containerName
                            - operator
                            type: object
                          type: array
                        fieldOverrider:
                          description: Changes inside a string that holds JSON or YAML.
                          items:
                            description: Changes inside a string.
                            properties:
                              fieldPath:
                                description: A JSON Pointer to the string.
                                type: string
                              json:
                                description: The changes, if it holds JSON.
                                items:
                                  anyOf:
                                  - properties:
                                      operator:
                                        enum:
                                        - add
                                        - replace
                                    required:
                                    - value
                                  - properties:
                                      operator:
                                        enum:
                                        - remove
                                  description: A JSON Patch operation inside a string.
                                  properties:
                                    operator:
                                      description: What is done there.
                                      enum:
                                      - add
                                      - remove
                                      - replace
                                      type: string
                                    subPath:
                                      description: A JSON Pointer.
                                      type: string
                                    value:
                                      description: What is put there.
                                      nullable: true
                                      x-kubernetes-preserve-unknown-fields: true
                                  required:
                                  - operator
                                  - subPath
                                  type: object
                                  x-kubernetes-validations:
                                  - fieldPath: .subPath
                                    message: must be a JSON Pointer, such as /spec/replicas
                                    rule: self.subPath == '' || self.subPath.startsWith('/')
                                type: array
                              yaml:
                                description: The changes, if it holds YAML.
                                items:
                                  anyOf:
                                  - properties:
                                      operator:
                                        enum:
                                        - add
                                        - replace
                                    required:
                                    - value
                                  - properties:
                                      operator:
                                        enum:
                                        - remove
                                  description: A JSON Patch operation inside a string.
                                  properties:
                                    operator:
                                      description: What is done there.
                                      enum:
                                      - add
                                      - remove
                                      - replace
                                      type: string
                                    subPath:
                                      description: A JSON Pointer.
                                      type: string
                                    value:
                                      description: What is put there.
                                      nullable: true
                                      x-kubernetes-preserve-unknown-fields: true
                                  required:
                                  - operator
                                  - subPath
                                  type: object
                                  x-kubernetes-validations:
                                  - fieldPath: .subPath
                                    message: must be a JSON Pointer, such as /spec/replicas
                                    rule: self.subPath == '' || self.subPath.startsWith('/')
                                type: array
                            required:
                            - fieldPath
                            type: object
                            x-kubernetes-validations:
                            - fieldPath: .fieldPath
                              message: must be a JSON Pointer, such as /spec/replicas
                              rule: self.fieldPath == '' || self.fieldPath.startsWith('/')
                            - message: give either json or yaml
                              rule: >-
                                (has(self.json) && size(self.json) > 0) != (has(self.yaml) && size(self.yaml) >
                                0)
                          type: array
                        imageOverrider:
                          description: Changes to containers' images.
                          items:
                            description: A change to one part of images.
                            properties:
                              component:
                                description: The part.
                                enum:
                                - Registry
                                - Repository
                                - Tag
                                type: string
                              operator:
                                description: What is done to it. To add is to append.
                                enum:
                                - add
                                - remove
                                - replace
                                type: string
                              predicate:
                                description: One image. Without it, those of all the workload's containers.
                                properties:
                                  path:
                                    description: A JSON Pointer.
                                    type: string
                                required:
                                - path
                                type: object
                                x-kubernetes-validations:
                                - fieldPath: .path
                                  message: must be a JSON Pointer, such as /spec/replicas
                                  rule: self.path == '' || self.path.startsWith('/')
                              value:
                                description: The text.
                                type: string
                            required:
                            - component
                            - operator
                            type: object
                          type: array
                        labelsOverrider:
                          description: Changes to the object's labels.
                          items:
                            description: A change to labels or annotations.
                            properties:
                              operator:
                                description: What is done. Only add makes a key that is absent.
                                enum:
                                - add
                                - remove
                                - replace
                                type: string
                              value:
                                additionalProperties:
                                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                                  type: string
                                description: The keys and their values.
                                maxProperties: 64
                                type: object
                                x-kubernetes-validations:
                                - message: a key is not a name of up to 63 characters, with or without DOMAIN/
                                  messageExpression: "'the key %s is not a name of up to 63 characters, with or without DOMAIN/'.format([self.filter(k, !(k.matches(r'(^|/)[^\\W_]([\\w.-]{0,61}[^\\W_])?$')))[0]])"
                                  rule: self.all(k, k.matches(r'(^|/)[^\W_]([\w.-]{0,61}[^\W_])?$'))
                                - message: a key has something other than a domain before its slash
                                  messageExpression: "'the key %s has something other than a domain before its slash'.format([self.filter(k, !(k.matches(r'^([a-z\\d]+((-+|\\.)[a-z\\d]+)*/)?[^/]*$')))[0]])"
                                  rule: self.all(k, k.matches(r'^([a-z\d]+((-+|\.)[a-z\d]+)*/)?[^/]*$'))
                            required:
                            - operator
                            - value
                            type: object
                          maxItems: 16
                          type: array
                        plaintext:
                          description: JSON Patch operations.
                          items:
                            description: A JSON Patch operation.
                            properties:
                              operator:
                                description: What is done there.
                                enum:
                                - add
                                - remove
                                - replace
                                type: string
                              path:
                                description: A JSON Pointer.
                                type: string
                              value:
                                description: What is put there.
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                            required:
                            - operator
                            - path
                            type: object
                            x-kubernetes-validations:
                            - fieldPath: .path
                              message: must be a JSON Pointer, such as /spec/replicas
                              rule: self.path == '' || self.path.startsWith('/')
                          type: array
                      type: object
                    targetCluster:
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
                  - overriders
                  type: object
                maxItems: 512
                type: array
              overriders:
                description: "The older form: the changes of the one rule."
                properties:
                  annotationsOverrider:
                    description: Changes to its annotations.
                    items:
                      description: A change to labels or annotations.
                      properties:
                        operator:
                          description: What is done. Only add makes a key that is absent.
                          enum:
                          - add
                          - remove
                          - replace
                          type: string
                        value:
                          additionalProperties:
                            type: string
                          description: The keys and their values.
                          type: object
                      required:
                      - operator
                      - value
                      type: object
                    type: array
                  argsOverrider:
                    description: Changes to a container's arguments.
                    items:
                      description: A change to a container's command or arguments.
                      properties:
                        containerName:
                          description: The container.
                          type: string
                        operator:
                          description: Whether the words are appended or removed.
                          enum:
                          - add
                          - remove
                          type: string
                        value:
                          description: The words.
                          items:
                            type: string
                          type: array
                      required:
                      - containerName
                      - operator
                      type: object
                    type: array
                  commandOverrider:
                    description: Changes to a container's command.
                    items:
                      description: A change to a container's command or arguments.
                      properties:
                        containerName:
                          description: The container.
                          type: string
                        operator:
                          description: Whether the words are appended or removed.
                          enum:
                          - add
                          - remove
                          type: string
                        value:
                          description: The words.
                          items:
                            type: string
                          type: array
                      required:
                      - containerName
                      - operator
                      type: object
                    type: array
                  fieldOverrider:
                    description: Changes inside a string that holds JSON or YAML.
                    items:
                      description: Changes inside a string.
                      properties:
                        fieldPath:
                          description: A JSON Pointer to the string.
                          type: string
                        json:
                          description: The changes, if it holds JSON.
                          items:
                            description: A JSON Patch operation inside a string.
                            properties:
                              operator:
                                description: What is done there.
                                enum:
                                - add
                                - remove
                                - replace
                                type: string
                              subPath:
                                description: A JSON Pointer.
                                type: string
                              value:
                                description: What is put there.
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                            required:
                            - operator
                            - subPath
                            type: object
                          type: array
                        yaml:
                          description: The changes, if it holds YAML.
                          items:
                            description: A JSON Patch operation inside a string.
                            properties:
                              operator:
                                description: What is done there.
                                enum:
                                - add
                                - remove
                                - replace
                                type: string
                              subPath:
                                description: A JSON Pointer.
                                type: string
                              value:
                                description: What is put there.
                                nullable: true
                                x-kubernetes-preserve-unknown-fields: true
                            required:
                            - operator
                            - subPath
                            type: object
                          type: array
                      required:
                      - fieldPath
                      type: object
                    type: array
                  imageOverrider:
                    description: Changes to containers' images.
                    items:
                      description: A change to one part of images.
                      properties:
                        component:
                          description: The part.
                          enum:
                          - Registry
                          - Repository
                          - Tag
                          type: string
                        operator:
                          description: What is done to it. To add is to append.
                          enum:
                          - add
                          - remove
                          - replace
                          type: string
                        predicate:
                          description: One image. Without it, those of all the workload's containers.
                          properties:
                            path:
                              description: A JSON Pointer.
                              type: string
                          required:
                          - path
                          type: object
                        value:
                          description: The text.
                          type: string
                      required:
                      - component
                      - operator
                      type: object
                    type: array
                  labelsOverrider:
                    description: Changes to the object's labels.
                    items:
                      description: A change to labels or annotations.
                      properties:
                        operator:
                          description: What is done. Only add makes a key that is absent.
                          enum:
                          - add
                          - remove
                          - replace
                          type: string
                        value:
                          additionalProperties:
                            type: string
                          description: The keys and their values.
                          type: object
                      required:
                      - operator
                      - value
                      type: object
                    type: array
                  plaintext:
                    description: JSON Patch operations.
                    items:
                      description: A JSON Patch operation.
                      properties:
                        operator:
                          description: What is done there.
                          enum:
                          - add
                          - remove
                          - replace
                          type: string
                        path:
                          description: A JSON Pointer.
                          type: string
                        value:
                          description: What is put there.
                          nullable: true
                          x-kubernetes-preserve-unknown-fields: true
                      required:
                      - operator
                      - path
                      type: object
                    type: array
                type: object
              resourceSelectors:
                description: The objects. Without any, all.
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
                type: array
              targetCluster:
                description: "The older form: the members of the one rule."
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
            type: object
            x-kubernetes-validations:
            - message: "targetCluster cannot stand beside overrideRules: move it into a rule"
              rule: "!(has(self.overrideRules) && size(self.overrideRules) > 0) || !has(self.targetCluster)"
            - message: "overriders cannot stand beside overrideRules: move them into a rule"
              rule: "!(has(self.overrideRules) && size(self.overrideRules) > 0) || !has(self.overriders) || !((has(self.overriders.plaintext) && size(self.overriders.plaintext) > 0) || (has(self.overriders.imageOverrider) && size(self.overriders.imageOverrider) > 0) || (has(self.overriders.commandOverrider) && size(self.overriders.commandOverrider) > 0) || (has(self.overriders.argsOverrider) && size(self.overriders.argsOverrider) > 0) || (has(self.overriders.labelsOverrider) && size(self.overriders.labelsOverrider) > 0) || (has(self.overriders.annotationsOverrider) && size(self.overriders.annotationsOverrider) > 0) || (has(self.overriders.fieldOverrider) && size(self.overriders.fieldOverrider) > 0))"
        required:
        - spec
        title: OverridePolicy
        type: object
    served: true
    storage: true
