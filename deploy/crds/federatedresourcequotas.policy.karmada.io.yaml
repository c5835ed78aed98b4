# Generated from lib/api: BOTHY_WRITE_CRDS=1 cargo test --workspace --lib crds::
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: federatedresourcequotas.policy.karmada.io
spec:
  group: policy.karmada.io
  names:
    categories:
    - karmada-io
    kind: FederatedResourceQuota
    plural: federatedresourcequotas
    singular: federatedresourcequota
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .status.overall
      name: OVERALL
      type: string
    - jsonPath: .status.overallUsed
      name: OVERALL_USED
      type: string
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: What a namespace may use in all members together.
        properties:
          metadata:
            properties:
              name:
                maxLength: 63
                type: string
            type: object
          spec:
            description: The limits.
            properties:
              overall:
                additionalProperties:
                  maxLength: 32
                  minimum: 0.0
                  pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                  x-kubernetes-int-or-string: true
                description: The limits for all members together.
                maxProperties: 32
                type: object
                x-kubernetes-validations:
                - message: >-
                    a key is not a resource of a quota, such as cpu, limits.memory, pods or
                    DOMAIN/NAME
                  messageExpression: "'the key %s is not a resource of a quota, such as cpu, limits.memory, pods or DOMAIN/NAME'.format([self.filter(k, !(k.matches(r'^((requests\\.|limits\\.)?(cpu|memory|ephemeral-storage)|requests\\.storage|(requests\\.)?hugepages-\\w+|pods|services(\\.nodeports|\\.loadbalancers)?|secrets|configmaps|persistentvolumeclaims|replicationcontrollers|resourcequotas)$') || k.matches(r'^[a-z\\d]+((-+|\\.)[a-z\\d]+)*/[^\\W_]([\\w.-]{0,61}[^\\W_])?$')))[0]])"
                  rule: >-
                    self.all(k,
                    k.matches(r'^((requests\.|limits\.)?(cpu|memory|ephemeral-storage)|requests\.storage|(requests\.)?hugepages-\w+|pods|services(\.nodeports|\.loadbalancers)?|secrets|configmaps|persistentvolumeclaims|replicationcontrollers|resourcequotas)$') || k.matches(r'^[a-z\d]+((-+|\.)[a-z\d]+)*/[^\W_]([\w.-]{0,61}[^\W_])?$'))
              staticAssignments:
                description: Parts of them, each of which becomes a ResourceQuota in its member.
                items:
                  description: One member's part.
                  properties:
                    clusterName:
                      description: The member.
                      maxLength: 48
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                      type: string
                    hard:
                      additionalProperties:
                        maxLength: 32
                        minimum: 0.0
                        pattern: ^\+?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]{1,2})?$
                        x-kubernetes-int-or-string: true
                      description: Its limits.
                      maxProperties: 32
                      type: object
                  required:
                  - clusterName
                  - hard
                  type: object
                maxItems: 1000
                type: array
                x-kubernetes-list-map-keys:
                - clusterName
                x-kubernetes-list-type: map
            required:
            - overall
            type: object
            x-kubernetes-validations:
            - message: the resources times the assignments may be 16000 at most
              rule: "!has(self.staticAssignments) || size(self.overall) * size(self.staticAssignments) <= 16000"
            - message: an assignment has a resource that overall lacks
              messageExpression: "'the assignment of %s has a resource that overall lacks'.format([self.staticAssignments.filter(a, !a.hard.all(k, k in self.overall))[0].clusterName])"
              rule: "!has(self.staticAssignments) || self.staticAssignments.all(a, a.hard.all(k, k in self.overall))"
            - message: the assignments add up to more than overall
              messageExpression: "'the assignments of %s add up to more than overall'.format([self.overall.filter(k, !(self.staticAssignments.map(a, k in a.hard, a.hard[k]).map(q, type(q) == int ? double(q) : quantity(q).asApproximateFloat()).sum() <= [self.overall[k]].map(q, type(q) == int ? double(q) : quantity(q).asApproximateFloat())[0] * 1.000000000001))[0]])"
              rule: "!has(self.staticAssignments) || !(size(self.overall) * size(self.staticAssignments) <= 16000) || self.overall.all(k, self.staticAssignments.map(a, k in a.hard, a.hard[k]).map(q, type(q) == int ? double(q) : quantity(q).asApproximateFloat()).sum() <= [self.overall[k]].map(q, type(q) == int ? double(q) : quantity(q).asApproximateFloat())[0] * 1.000000000001)"
          status:
            description: The limits in force, and what is used of them.
            properties:
              aggregatedStatus:
                description: The report of each member that has an assignment, by name.
                items:
                  description: The status of one member's ResourceQuota.
                  properties:
                    clusterName:
                      description: The member.
                      type: string
                    hard:
                      additionalProperties:
                        pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                        x-kubernetes-int-or-string: true
                      description: The limits that it enforces.
                      type: object
                    used:
                      additionalProperties:
                        pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                        x-kubernetes-int-or-string: true
                      description: What is used of them.
                      type: object
                  required:
                  - clusterName
                  type: object
                type: array
              overall:
                additionalProperties:
                  pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                  x-kubernetes-int-or-string: true
                description: The limits for all members together.
                type: object
              overallUsed:
                additionalProperties:
                  pattern: ^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([KMGTPE]i|[numkMGTPE]|[eE][+-]?[0-9]+)?$
                  x-kubernetes-int-or-string: true
                description: What is used of them.
                type: object
            type: object
        required:
        - spec
        title: FederatedResourceQuota
        type: object
    served: true
    storage: true
    subresources:
      status: {}
