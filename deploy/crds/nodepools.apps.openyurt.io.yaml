# Generated from lib/api: BOTHY_WRITE_CRDS=1 cargo test --workspace --lib crds::
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodepools.apps.openyurt.io
spec:
  conversion:
    strategy: None
  group: apps.openyurt.io
  names:
    categories:
    - yurt
    kind: NodePool
    plural: nodepools
    shortNames:
    - np
    singular: nodepool
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.type
      name: Type
      type: string
    - jsonPath: .status.readyNodeNum
      name: ReadyNodes
      type: integer
    - jsonPath: .status.unreadyNodeNum
      name: NotReadyNodes
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Accepted")].status
      name: Accepted
      type: string
    - jsonPath: .status.leaderNum
      name: LeaderNodes
      priority: 1
      type: integer
    - jsonPath: .status.leaderLastElectedTime
      name: LeaderElectionAge
      priority: 1
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: The nodes of one site. A node joins by the label apps.openyurt.io/nodepool.
        properties:
          metadata:
            properties:
              name:
                maxLength: 63
                type: string
            type: object
          spec:
            default:
              type: Edge
            description: What a pool is, and what it puts on its nodes.
            properties:
              annotations:
                additionalProperties:
                  type: string
                description: Annotations that every member is to have.
                maxProperties: 256
                type: object
                x-kubernetes-validations:
                - message: a key is not a name of up to 63 characters, with or without DOMAIN/
                  messageExpression: "'the key %s is not a name of up to 63 characters, with or without DOMAIN/'.format([self.filter(k, !(k.lowerAscii().matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') && k.indexOf('/') <= 253))[0]])"
                  rule: >-
                    self.all(k,
                    k.lowerAscii().matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') &&
                    k.indexOf('/') <= 253)
                - message: a key is set by the manager or by Kubernetes, and not by a pool
                  messageExpression: "'the key %s is set by the manager or by Kubernetes, and not by a pool'.format([self.filter(k, !(!(k in [\"nodepool.openyurt.io/previous-attributes\",\"bothy.dev/nodepool-undo\",\"bothy.dev/nodepool-agreed\",\"node.alpha.kubernetes.io/ttl\",\"volumes.kubernetes.io/controller-managed-attach-detach\"])))[0]])"
                  rule: >-
                    self.all(k, !(k in
                    ["nodepool.openyurt.io/previous-attributes","bothy.dev/nodepool-undo","bothy.dev/nodepool-agreed","node.alpha.kubernetes.io/ttl","volumes.kubernetes.io/controller-managed-attach-detach"]))
              enableLeaderElection:
                description: Asks for hubs that read on behalf of the pool.
                type: boolean
              hostNetwork:
                description: Marks the members as having no pod network. Only for Edge. It cannot be changed.
                type: boolean
              interConnectivity:
                description: >-
                  Whether the members reach each other, so that their hubs work together. It
                  cannot be changed.
                type: boolean
              labels:
                additionalProperties:
                  maxLength: 63
                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                  type: string
                description: Labels that every member is to have.
                maxProperties: 256
                type: object
                x-kubernetes-validations:
                - message: a key is not a name of up to 63 characters, with or without DOMAIN/
                  messageExpression: "'the key %s is not a name of up to 63 characters, with or without DOMAIN/'.format([self.filter(k, !(k.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') && k.indexOf('/') <= 253))[0]])"
                  rule: >-
                    self.all(k,
                    k.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') && k.indexOf('/')
                    <= 253)
                - message: a key is set by the manager or by Kubernetes, and not by a pool
                  messageExpression: "'the key %s is set by the manager or by Kubernetes, and not by a pool'.format([self.filter(k, !(!(k in [\"apps.openyurt.io/nodepool\",\"apps.openyurt.io/desired-nodepool\",\"nodepool.openyurt.io/hostnetwork\",\"kubernetes.io/hostname\",\"kubernetes.io/os\",\"kubernetes.io/arch\",\"beta.kubernetes.io/os\",\"beta.kubernetes.io/arch\"])))[0]])"
                  rule: >-
                    self.all(k, !(k in
                    ["apps.openyurt.io/nodepool","apps.openyurt.io/desired-nodepool","nodepool.openyurt.io/hostnetwork","kubernetes.io/hostname","kubernetes.io/os","kubernetes.io/arch","beta.kubernetes.io/os","beta.kubernetes.io/arch"]))
              leaderElectionStrategy:
                default: random
                description: "Which members may lead: any (random), or those with certain labels (mark)."
                enum:
                - random
                - mark
                type: string
              leaderNodeLabelSelector:
                additionalProperties:
                  type: string
                description: Those labels.
                type: object
              leaderReplicas:
                default: 1
                description: How many members are to lead. 0 counts as 1.
                format: int32
                minimum: 0.0
                nullable: true
                type: integer
              poolScopeMetadata:
                default:
                - group: ""
                  resource: services
                  version: v1
                - group: discovery.k8s.io
                  resource: endpointslices
                  version: v1
                description: >-
                  The resources that leaders are to read for the pool, besides Services and
                  EndpointSlices.
                items:
                  description: A resource of the API.
                  properties:
                    group:
                      description: The API group, empty for the core group.
                      type: string
                    resource:
                      description: The plural name.
                      type: string
                    version:
                      description: The API version.
                      type: string
                  required:
                  - group
                  - resource
                  - version
                  type: object
                type: array
              selector:
                description: "Selects nothing: members are found by their label. Any selector but that one is reported."
                nullable: true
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
                          description: >-
                            values is an array of string values. If the operator is In or NotIn, the values
                            array must be non-empty. If the operator is Exists or DoesNotExist, the values
                            array must be empty. This array is replaced during a strategic merge patch.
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
                    description: >-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the
                      matchLabels map is equivalent to an element of matchExpressions, whose key field is
                      "key", the operator is "In", and the values array contains only "value". The
                      requirements are ANDed.
                    type: object
                type: object
              taints:
                description: Taints that every member is to have.
                items:
                  description: A taint of a node. Its key and effect identify it.
                  properties:
                    effect:
                      description: NoSchedule, PreferNoSchedule or NoExecute.
                      enum:
                      - NoSchedule
                      - PreferNoSchedule
                      - NoExecute
                      type: string
                    key:
                      description: What a toleration names.
                      maxLength: 317
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      type: string
                      x-kubernetes-validations:
                      - message: the domain may have 253 characters
                        rule: self.indexOf('/') <= 253
                      - message: this taint is set by Kubernetes, and not by a pool
                        rule: "!(self in [\"node.kubernetes.io/not-ready\",\"node.kubernetes.io/unreachable\",\"node.kubernetes.io/unschedulable\",\"node.kubernetes.io/memory-pressure\",\"node.kubernetes.io/disk-pressure\",\"node.kubernetes.io/pid-pressure\",\"node.kubernetes.io/network-unavailable\",\"node.cloudprovider.kubernetes.io/uninitialized\",\"node.cloudprovider.kubernetes.io/shutdown\"])"
                    timeAdded:
                      description: When it was put on the node.
                      format: date-time
                      nullable: true
                      type: string
                    value:
                      description: What a toleration may have to match.
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      type: string
                  required:
                  - effect
                  - key
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-list-map-keys:
                - key
                - effect
                x-kubernetes-list-type: map
              type:
                default: Edge
                description: Edge or Cloud. It cannot be changed.
                enum:
                - Edge
                - Cloud
                type: string
            type: object
            x-kubernetes-validations:
            - fieldPath: .type
              message: "type cannot be changed: make another pool, and move the nodes there"
              rule: self.type == oldSelf.type
            - fieldPath: .hostNetwork
              message: "hostNetwork cannot be changed: make another pool, and move the nodes there"
              rule: self.?hostNetwork.orValue(false) == oldSelf.?hostNetwork.orValue(false)
            - fieldPath: .interConnectivity
              message: "interConnectivity cannot be changed: make another pool, and move the nodes there"
              rule: >-
                self.?interConnectivity.orValue(false) ==
                oldSelf.?interConnectivity.orValue(false)
            - fieldPath: .hostNetwork
              message: a Cloud pool cannot have hostNetwork
              rule: "!self.?hostNetwork.orValue(false) || self.type != 'Cloud'"
          status:
            description: Who is in the pool.
            nullable: true
            properties:
              conditions:
                description: Accepted, LeaderReady, SharingForbidden, and whatever other controllers add.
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
                type: array
              leaderEndpoints:
                description: The members that lead.
                items:
                  description: A member whose hub leads.
                  properties:
                    address:
                      description: Where the others reach it.
                      type: string
                    nodeName:
                      description: The node.
                      type: string
                  required:
                  - address
                  - nodeName
                  type: object
                type: array
              leaderLastElectedTime:
                description: When they last changed.
                format: date-time
                nullable: true
                type: string
              leaderNum:
                description: How many lead.
                format: int32
                nullable: true
                type: integer
              nodes:
                description: The members' names, sorted.
                items:
                  type: string
                type: array
              readyNodeNum:
                description: How many of them are Ready.
                format: int32
                nullable: true
                type: integer
              unreadyNodeNum:
                description: How many are not.
                format: int32
                nullable: true
                type: integer
            type: object
        title: NodePool
        type: object
    served: true
    storage: false
    subresources:
      status: {}
  - additionalPrinterColumns:
    - jsonPath: .spec.type
      name: Type
      type: string
    - jsonPath: .status.readyNodeNum
      name: ReadyNodes
      type: integer
    - jsonPath: .status.unreadyNodeNum
      name: NotReadyNodes
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Accepted")].status
      name: Accepted
      type: string
    - jsonPath: .status.leaderNum
      name: LeaderNodes
      priority: 1
      type: integer
    - jsonPath: .status.leaderLastElectedTime
      name: LeaderElectionAge
      priority: 1
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta1
    schema:
      openAPIV3Schema:
        description: The nodes of one site. A node joins by the label apps.openyurt.io/nodepool.
        properties:
          metadata:
            properties:
              name:
                maxLength: 63
                type: string
            type: object
          spec:
            default:
              type: Edge
            description: What a pool is, and what it puts on its nodes.
            properties:
              annotations:
                additionalProperties:
                  type: string
                description: Annotations that every member is to have.
                maxProperties: 256
                type: object
                x-kubernetes-validations:
                - message: a key is not a name of up to 63 characters, with or without DOMAIN/
                  messageExpression: "'the key %s is not a name of up to 63 characters, with or without DOMAIN/'.format([self.filter(k, !(k.lowerAscii().matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') && k.indexOf('/') <= 253))[0]])"
                  rule: >-
                    self.all(k,
                    k.lowerAscii().matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') &&
                    k.indexOf('/') <= 253)
                - message: a key is set by the manager or by Kubernetes, and not by a pool
                  messageExpression: "'the key %s is set by the manager or by Kubernetes, and not by a pool'.format([self.filter(k, !(!(k in [\"nodepool.openyurt.io/previous-attributes\",\"bothy.dev/nodepool-undo\",\"bothy.dev/nodepool-agreed\",\"node.alpha.kubernetes.io/ttl\",\"volumes.kubernetes.io/controller-managed-attach-detach\"])))[0]])"
                  rule: >-
                    self.all(k, !(k in
                    ["nodepool.openyurt.io/previous-attributes","bothy.dev/nodepool-undo","bothy.dev/nodepool-agreed","node.alpha.kubernetes.io/ttl","volumes.kubernetes.io/controller-managed-attach-detach"]))
              enableLeaderElection:
                description: Asks for hubs that read on behalf of the pool.
                type: boolean
              hostNetwork:
                description: Marks the members as having no pod network. Only for Edge. It cannot be changed.
                type: boolean
              interConnectivity:
                description: >-
                  Whether the members reach each other, so that their hubs work together. It
                  cannot be changed.
                type: boolean
              labels:
                additionalProperties:
                  maxLength: 63
                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                  type: string
                description: Labels that every member is to have.
                maxProperties: 256
                type: object
                x-kubernetes-validations:
                - message: a key is not a name of up to 63 characters, with or without DOMAIN/
                  messageExpression: "'the key %s is not a name of up to 63 characters, with or without DOMAIN/'.format([self.filter(k, !(k.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') && k.indexOf('/') <= 253))[0]])"
                  rule: >-
                    self.all(k,
                    k.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') && k.indexOf('/')
                    <= 253)
                - message: a key is set by the manager or by Kubernetes, and not by a pool
                  messageExpression: "'the key %s is set by the manager or by Kubernetes, and not by a pool'.format([self.filter(k, !(!(k in [\"apps.openyurt.io/nodepool\",\"apps.openyurt.io/desired-nodepool\",\"nodepool.openyurt.io/hostnetwork\",\"kubernetes.io/hostname\",\"kubernetes.io/os\",\"kubernetes.io/arch\",\"beta.kubernetes.io/os\",\"beta.kubernetes.io/arch\"])))[0]])"
                  rule: >-
                    self.all(k, !(k in
                    ["apps.openyurt.io/nodepool","apps.openyurt.io/desired-nodepool","nodepool.openyurt.io/hostnetwork","kubernetes.io/hostname","kubernetes.io/os","kubernetes.io/arch","beta.kubernetes.io/os","beta.kubernetes.io/arch"]))
              leaderElectionStrategy:
                default: random
                description: "Which members may lead: any (random), or those with certain labels (mark)."
                enum:
                - random
                - mark
                type: string
              leaderNodeLabelSelector:
                additionalProperties:
                  type: string
                description: Those labels.
                type: object
              leaderReplicas:
                default: 1
                description: How many members are to lead. 0 counts as 1.
                format: int32
                minimum: 0.0
                nullable: true
                type: integer
              poolScopeMetadata:
                default:
                - group: ""
                  resource: services
                  version: v1
                - group: discovery.k8s.io
                  resource: endpointslices
                  version: v1
                description: >-
                  The resources that leaders are to read for the pool, besides Services and
                  EndpointSlices.
                items:
                  description: A resource of the API.
                  properties:
                    group:
                      description: The API group, empty for the core group.
                      type: string
                    resource:
                      description: The plural name.
                      type: string
                    version:
                      description: The API version.
                      type: string
                  required:
                  - group
                  - resource
                  - version
                  type: object
                type: array
              selector:
                description: "Selects nothing: members are found by their label. Any selector but that one is reported."
                nullable: true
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
                          description: >-
                            values is an array of string values. If the operator is In or NotIn, the values
                            array must be non-empty. If the operator is Exists or DoesNotExist, the values
                            array must be empty. This array is replaced during a strategic merge patch.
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
                    description: >-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the
                      matchLabels map is equivalent to an element of matchExpressions, whose key field is
                      "key", the operator is "In", and the values array contains only "value". The
                      requirements are ANDed.
                    type: object
                type: object
              taints:
                description: Taints that every member is to have.
                items:
                  description: A taint of a node. Its key and effect identify it.
                  properties:
                    effect:
                      description: NoSchedule, PreferNoSchedule or NoExecute.
                      enum:
                      - NoSchedule
                      - PreferNoSchedule
                      - NoExecute
                      type: string
                    key:
                      description: What a toleration names.
                      maxLength: 317
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      type: string
                      x-kubernetes-validations:
                      - message: the domain may have 253 characters
                        rule: self.indexOf('/') <= 253
                      - message: this taint is set by Kubernetes, and not by a pool
                        rule: "!(self in [\"node.kubernetes.io/not-ready\",\"node.kubernetes.io/unreachable\",\"node.kubernetes.io/unschedulable\",\"node.kubernetes.io/memory-pressure\",\"node.kubernetes.io/disk-pressure\",\"node.kubernetes.io/pid-pressure\",\"node.kubernetes.io/network-unavailable\",\"node.cloudprovider.kubernetes.io/uninitialized\",\"node.cloudprovider.kubernetes.io/shutdown\"])"
                    timeAdded:
                      description: When it was put on the node.
                      format: date-time
                      nullable: true
                      type: string
                    value:
                      description: What a toleration may have to match.
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      type: string
                  required:
                  - effect
                  - key
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-list-map-keys:
                - key
                - effect
                x-kubernetes-list-type: map
              type:
                default: Edge
                description: Edge or Cloud. It cannot be changed.
                enum:
                - Edge
                - Cloud
                type: string
            type: object
            x-kubernetes-validations:
            - fieldPath: .type
              message: "type cannot be changed: make another pool, and move the nodes there"
              rule: self.type == oldSelf.type
            - fieldPath: .hostNetwork
              message: "hostNetwork cannot be changed: make another pool, and move the nodes there"
              rule: self.?hostNetwork.orValue(false) == oldSelf.?hostNetwork.orValue(false)
            - fieldPath: .interConnectivity
              message: "interConnectivity cannot be changed: make another pool, and move the nodes there"
              rule: >-
                self.?interConnectivity.orValue(false) ==
                oldSelf.?interConnectivity.orValue(false)
            - fieldPath: .hostNetwork
              message: a Cloud pool cannot have hostNetwork
              rule: "!self.?hostNetwork.orValue(false) || self.type != 'Cloud'"
          status:
            description: Who is in the pool.
            nullable: true
            properties:
              conditions:
                description: Accepted, LeaderReady, SharingForbidden, and whatever other controllers add.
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
                type: array
              leaderEndpoints:
                description: The members that lead.
                items:
                  description: A member whose hub leads.
                  properties:
                    address:
                      description: Where the others reach it.
                      type: string
                    nodeName:
                      description: The node.
                      type: string
                  required:
                  - address
                  - nodeName
                  type: object
                type: array
              leaderLastElectedTime:
                description: When they last changed.
                format: date-time
                nullable: true
                type: string
              leaderNum:
                description: How many lead.
                format: int32
                nullable: true
                type: integer
              nodes:
                description: The members' names, sorted.
                items:
                  type: string
                type: array
              readyNodeNum:
                description: How many of them are Ready.
                format: int32
                nullable: true
                type: integer
              unreadyNodeNum:
                description: How many are not.
                format: int32
                nullable: true
                type: integer
            type: object
        title: NodePool
        type: object
    served: true
    storage: false
    subresources:
      status: {}
  - additionalPrinterColumns:
    - jsonPath: .spec.type
      name: Type
      type: string
    - jsonPath: .status.readyNodeNum
      name: ReadyNodes
      type: integer
    - jsonPath: .status.unreadyNodeNum
      name: NotReadyNodes
      type: integer
    - jsonPath: .status.conditions[?(@.type=="Accepted")].status
      name: Accepted
      type: string
    - jsonPath: .status.leaderNum
      name: LeaderNodes
      priority: 1
      type: integer
    - jsonPath: .status.leaderLastElectedTime
      name: LeaderElectionAge
      priority: 1
      type: date
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1beta2
    schema:
      openAPIV3Schema:
        description: The nodes of one site. A node joins by the label apps.openyurt.io/nodepool.
        properties:
          metadata:
            properties:
              name:
                maxLength: 63
                type: string
            type: object
          spec:
            default:
              type: Edge
            description: What a pool is, and what it puts on its nodes.
            properties:
              annotations:
                additionalProperties:
                  type: string
                description: Annotations that every member is to have.
                maxProperties: 256
                type: object
                x-kubernetes-validations:
                - message: a key is not a name of up to 63 characters, with or without DOMAIN/
                  messageExpression: "'the key %s is not a name of up to 63 characters, with or without DOMAIN/'.format([self.filter(k, !(k.lowerAscii().matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') && k.indexOf('/') <= 253))[0]])"
                  rule: >-
                    self.all(k,
                    k.lowerAscii().matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') &&
                    k.indexOf('/') <= 253)
                - message: a key is set by the manager or by Kubernetes, and not by a pool
                  messageExpression: "'the key %s is set by the manager or by Kubernetes, and not by a pool'.format([self.filter(k, !(!(k in [\"nodepool.openyurt.io/previous-attributes\",\"bothy.dev/nodepool-undo\",\"bothy.dev/nodepool-agreed\",\"node.alpha.kubernetes.io/ttl\",\"volumes.kubernetes.io/controller-managed-attach-detach\"])))[0]])"
                  rule: >-
                    self.all(k, !(k in
                    ["nodepool.openyurt.io/previous-attributes","bothy.dev/nodepool-undo","bothy.dev/nodepool-agreed","node.alpha.kubernetes.io/ttl","volumes.kubernetes.io/controller-managed-attach-detach"]))
              enableLeaderElection:
                description: Asks for hubs that read on behalf of the pool.
                type: boolean
              hostNetwork:
                description: Marks the members as having no pod network. Only for Edge. It cannot be changed.
                type: boolean
              interConnectivity:
                description: >-
                  Whether the members reach each other, so that their hubs work together. It
                  cannot be changed.
                type: boolean
              labels:
                additionalProperties:
                  maxLength: 63
                  pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                  type: string
                description: Labels that every member is to have.
                maxProperties: 256
                type: object
                x-kubernetes-validations:
                - message: a key is not a name of up to 63 characters, with or without DOMAIN/
                  messageExpression: "'the key %s is not a name of up to 63 characters, with or without DOMAIN/'.format([self.filter(k, !(k.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') && k.indexOf('/') <= 253))[0]])"
                  rule: >-
                    self.all(k,
                    k.matches('^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$') && k.indexOf('/')
                    <= 253)
                - message: a key is set by the manager or by Kubernetes, and not by a pool
                  messageExpression: "'the key %s is set by the manager or by Kubernetes, and not by a pool'.format([self.filter(k, !(!(k in [\"apps.openyurt.io/nodepool\",\"apps.openyurt.io/desired-nodepool\",\"nodepool.openyurt.io/hostnetwork\",\"kubernetes.io/hostname\",\"kubernetes.io/os\",\"kubernetes.io/arch\",\"beta.kubernetes.io/os\",\"beta.kubernetes.io/arch\"])))[0]])"
                  rule: >-
                    self.all(k, !(k in
                    ["apps.openyurt.io/nodepool","apps.openyurt.io/desired-nodepool","nodepool.openyurt.io/hostnetwork","kubernetes.io/hostname","kubernetes.io/os","kubernetes.io/arch","beta.kubernetes.io/os","beta.kubernetes.io/arch"]))
              leaderElectionStrategy:
                default: random
                description: "Which members may lead: any (random), or those with certain labels (mark)."
                enum:
                - random
                - mark
                type: string
              leaderNodeLabelSelector:
                additionalProperties:
                  type: string
                description: Those labels.
                type: object
              leaderReplicas:
                default: 1
                description: How many members are to lead. 0 counts as 1.
                format: int32
                minimum: 0.0
                nullable: true
                type: integer
              poolScopeMetadata:
                default:
                - group: ""
                  resource: services
                  version: v1
                - group: discovery.k8s.io
                  resource: endpointslices
                  version: v1
                description: >-
                  The resources that leaders are to read for the pool, besides Services and
                  EndpointSlices.
                items:
                  description: A resource of the API.
                  properties:
                    group:
                      description: The API group, empty for the core group.
                      type: string
                    resource:
                      description: The plural name.
                      type: string
                    version:
                      description: The API version.
                      type: string
                  required:
                  - group
                  - resource
                  - version
                  type: object
                type: array
              selector:
                description: "Selects nothing: members are found by their label. Any selector but that one is reported."
                nullable: true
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
                          description: >-
                            values is an array of string values. If the operator is In or NotIn, the values
                            array must be non-empty. If the operator is Exists or DoesNotExist, the values
                            array must be empty. This array is replaced during a strategic merge patch.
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
                    description: >-
                      matchLabels is a map of {key,value} pairs. A single {key,value} in the
                      matchLabels map is equivalent to an element of matchExpressions, whose key field is
                      "key", the operator is "In", and the values array contains only "value". The
                      requirements are ANDed.
                    type: object
                type: object
              taints:
                description: Taints that every member is to have.
                items:
                  description: A taint of a node. Its key and effect identify it.
                  properties:
                    effect:
                      description: NoSchedule, PreferNoSchedule or NoExecute.
                      enum:
                      - NoSchedule
                      - PreferNoSchedule
                      - NoExecute
                      type: string
                    key:
                      description: What a toleration names.
                      maxLength: 317
                      pattern: >-
                        ^([a-z0-9]([-a-z0-9]*[a-z0-9])?([.][a-z0-9]([-a-z0-9]*[a-z0-9])?)*/)?[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?$
                      type: string
                      x-kubernetes-validations:
                      - message: the domain may have 253 characters
                        rule: self.indexOf('/') <= 253
                      - message: this taint is set by Kubernetes, and not by a pool
                        rule: "!(self in [\"node.kubernetes.io/not-ready\",\"node.kubernetes.io/unreachable\",\"node.kubernetes.io/unschedulable\",\"node.kubernetes.io/memory-pressure\",\"node.kubernetes.io/disk-pressure\",\"node.kubernetes.io/pid-pressure\",\"node.kubernetes.io/network-unavailable\",\"node.cloudprovider.kubernetes.io/uninitialized\",\"node.cloudprovider.kubernetes.io/shutdown\"])"
                    timeAdded:
                      description: When it was put on the node.
                      format: date-time
                      nullable: true
                      type: string
                    value:
                      description: What a toleration may have to match.
                      maxLength: 63
                      pattern: ^([A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?)?$
                      type: string
                  required:
                  - effect
                  - key
                  type: object
                maxItems: 256
                type: array
                x-kubernetes-list-map-keys:
                - key
                - effect
                x-kubernetes-list-type: map
              type:
                default: Edge
                description: Edge or Cloud. It cannot be changed.
                enum:
                - Edge
                - Cloud
                type: string
            type: object
            x-kubernetes-validations:
            - fieldPath: .type
              message: "type cannot be changed: make another pool, and move the nodes there"
              rule: self.type == oldSelf.type
            - fieldPath: .hostNetwork
              message: "hostNetwork cannot be changed: make another pool, and move the nodes there"
              rule: self.?hostNetwork.orValue(false) == oldSelf.?hostNetwork.orValue(false)
            - fieldPath: .interConnectivity
              message: "interConnectivity cannot be changed: make another pool, and move the nodes there"
              rule: >-
                self.?interConnectivity.orValue(false) ==
                oldSelf.?interConnectivity.orValue(false)
            - fieldPath: .hostNetwork
              message: a Cloud pool cannot have hostNetwork
              rule: "!self.?hostNetwork.orValue(false) || self.type != 'Cloud'"
          status:
            description: Who is in the pool.
            nullable: true
            properties:
              conditions:
                description: Accepted, LeaderReady, SharingForbidden, and whatever other controllers add.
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
                type: array
              leaderEndpoints:
                description: The members that lead.
                items:
                  description: A member whose hub leads.
                  properties:
                    address:
                      description: Where the others reach it.
                      type: string
                    nodeName:
                      description: The node.
                      type: string
                  required:
                  - address
                  - nodeName
                  type: object
                type: array
              leaderLastElectedTime:
                description: When they last changed.
                format: date-time
                nullable: true
                type: string
              leaderNum:
                description: How many lead.
                format: int32
                nullable: true
                type: integer
              nodes:
                description: The members' names, sorted.
                items:
                  type: string
                type: array
              readyNodeNum:
                description: How many of them are Ready.
                format: int32
                nullable: true
                type: integer
              unreadyNodeNum:
                description: How many are not.
                format: int32
                nullable: true
                type: integer
            type: object
        title: NodePool
        type: object
    served: true
    storage: true
    subresources:
      status: {}
