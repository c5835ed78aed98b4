# Generated from lib/api: BOTHY_WRITE_CRDS=1 cargo test --workspace --lib crds::
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: multiclusteringresses.networking.karmada.io
spec:
  group: networking.karmada.io
  names:
    categories:
    - karmada-io
    kind: MultiClusterIngress
    plural: multiclusteringresses
    shortNames:
    - mci
    singular: multiclusteringress
  scope: Namespaced
  versions:
  - additionalPrinterColumns: []
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: An Ingress whose backends are in every member that runs them.
        properties:
          spec:
            description: That of an Ingress. A backend names a Service of the members.
            properties:
              defaultBackend:
                description: >-
                  defaultBackend is the backend that should handle requests that don't match any
                  rule.
                properties:
                  resource:
                    description: >-
                      resource is an ObjectRef to another Kubernetes resource in the namespace of the
                      Ingress object.
                    properties:
                      apiGroup:
                        description: APIGroup is the group for the resource being referenced.
                        type: string
                      kind:
                        description: Kind is the type of resource being referenced
                        type: string
                      name:
                        description: Name is the name of resource being referenced
                        type: string
                    required:
                    - kind
                    - name
                    type: object
                  service:
                    description: >-
                      service references a service as a backend. This is a mutually exclusive setting
                      with "Resource".
                    properties:
                      name:
                        description: >-
                          name is the referenced service. The service must exist in the same namespace as
                          the Ingress object.
                        maxLength: 63
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                        type: string
                      port:
                        description: >-
                          port of the referenced service. A port name or port number is required for a
                          IngressServiceBackend.
                        properties:
                          name:
                            description: >-
                              name is the name of the port on the Service. This is a mutually exclusive
                              setting with "Number".
                            maxLength: 15
                            type: string
                          number:
                            description: >-
                              number is the numerical port number (e.g. 80) on the Service. This is a
                              mutually exclusive setting with "Name".
                            format: int32
                            maximum: 65535.0
                            minimum: 0.0
                            type: integer
                        type: object
                        x-kubernetes-validations:
                        - message: give either the port's name or its number
                          rule: (has(self.name) && self.name != '') != (has(self.number) && self.number != 0)
                    required:
                    - name
                    - port
                    type: object
                type: object
                x-kubernetes-validations:
                - message: give either service or resource
                  rule: has(self.service) != has(self.resource)
              ingressClassName:
                description: ingressClassName is the name of an IngressClass cluster resource.
                maxLength: 253
                pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)?$
                type: string
              rules:
                description: rules is a list of host rules used to configure the Ingress.
                items:
                  description: >-
                    IngressRule represents the rules mapping the paths under a specified host to
                    the related backend services.
                  properties:
                    host:
                      description: >-
                        host is the fully qualified domain name of a network host, as defined by RFC
                        3986.
                      maxLength: 253
                      pattern: ^((\*\.)?[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)?$
                      type: string
                    http:
                      description: HTTPIngressRuleValue is a list of http selectors pointing to backends.
                      properties:
                        paths:
                          description: paths is a collection of paths that map requests to backends.
                          items:
                            description: >-
                              HTTPIngressPath associates a path with a backend. Incoming urls matching the
                              path are forwarded to the backend.
                            properties:
                              backend:
                                description: >-
                                  backend defines the referenced service endpoint to which the traffic will be
                                  forwarded to.
                                properties:
                                  resource:
                                    description: >-
                                      resource is an ObjectRef to another Kubernetes resource in the namespace of the
                                      Ingress object.
                                    properties:
                                      apiGroup:
                                        description: APIGroup is the group for the resource being referenced.
                                        type: string
                                      kind:
                                        description: Kind is the type of resource being referenced
                                        type: string
                                      name:
                                        description: Name is the name of resource being referenced
                                        type: string
                                    required:
                                    - kind
                                    - name
                                    type: object
                                  service:
                                    description: >-
                                      service references a service as a backend. This is a mutually exclusive setting
                                      with "Resource".
                                    properties:
                                      name:
                                        description: >-
                                          name is the referenced service. The service must exist in the same namespace as
                                          the Ingress object.
                                        maxLength: 63
                                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?$
                                        type: string
                                      port:
                                        description: >-
                                          port of the referenced service. A port name or port number is required for a
                                          IngressServiceBackend.
                                        properties:
                                          name:
                                            description: >-
                                              name is the name of the port on the Service. This is a mutually exclusive
                                              setting with "Number".
                                            maxLength: 15
                                            type: string
                                          number:
                                            description: >-
                                              number is the numerical port number (e.g. 80) on the Service. This is a
                                              mutually exclusive setting with "Name".
                                            format: int32
                                            maximum: 65535.0
                                            minimum: 0.0
                                            type: integer
                                        type: object
                                        x-kubernetes-validations:
                                        - message: give either the port's name or its number
                                          rule: (has(self.name) && self.name != '') != (has(self.number) && self.number != 0)
                                    required:
                                    - name
                                    - port
                                    type: object
                                type: object
                                x-kubernetes-validations:
                                - message: give either service or resource
                                  rule: has(self.service) != has(self.resource)
                              path:
                                description: path is matched against the path of an incoming request.
                                maxLength: 4096
                                type: string
                              pathType:
                                description: pathType determines the interpretation of the path matching.
                                enum:
                                - Exact
                                - Prefix
                                - ImplementationSpecific
                                type: string
                            required:
                            - backend
                            - pathType
                            type: object
                            x-kubernetes-validations:
                            - message: path must begin with /
                              rule: "has(self.path) && size(self.path) > 0 ? self.path.startsWith('/') : self.pathType == 'ImplementationSpecific'"
                          maxItems: 1000
                          minItems: 1
                          type: array
                      required:
                      - paths
                      type: object
                  type: object
                maxItems: 1000
                type: array
              tls:
                description: tls represents the TLS configuration.
                items:
                  description: IngressTLS describes the transport layer security associated with an ingress.
                  properties:
                    hosts:
                      description: hosts is a list of hosts included in the TLS certificate.
                      items:
                        maxLength: 253
                        pattern: ^((\*\.)?[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)?$
                        type: string
                      type: array
                    secretName:
                      description: secretName is the name of the secret used to terminate TLS traffic on port 443.
                      maxLength: 253
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*)?$
                      type: string
                  type: object
                type: array
            type: object
            x-kubernetes-validations:
            - message: either defaultBackend or rules must be given
              rule: has(self.defaultBackend) || (has(self.rules) && size(self.rules) > 0)
          status:
            description: Where it is served, and from which members.
            properties:
              loadBalancer:
                description: The addresses of the rendered Ingress.
                properties:
                  ingress:
                    description: ingress is a list containing ingress points for the load-balancer.
                    items:
                      description: >-
                        IngressLoadBalancerIngress represents the status of a load-balancer ingress
                        point.
                      properties:
                        hostname:
                          description: hostname is set for load-balancer ingress points that are DNS based.
                          type: string
                        ip:
                          description: ip is set for load-balancer ingress points that are IP based.
                          type: string
                        ports:
                          description: ports provides information about the ports exposed by this LoadBalancer.
                          items:
                            description: IngressPortStatus represents the error condition of a service port
                            properties:
                              error:
                                description: |-
                                  error is to record the problem with the service port The format of the error shall comply with the following rules: - built-in error values shall be specified in this file and those shall use
                                    CamelCase names
                                  - cloud provider specific error values must have names that comply with the
                                    format foo.example.com/CamelCase.
                                type: string
                              port:
                                description: port is the port number of the ingress port.
                                format: int32
                                type: integer
                              protocol:
                                description: "protocol is the protocol of the ingress port. The supported values are: \"TCP\", \"UDP\", \"SCTP\""
                                type: string
                            required:
                            - port
                            - protocol
                            type: object
                          type: array
                      type: object
                    type: array
                type: object
              serviceLocations:
                description: The members of each backend.
                items:
                  description: The members that have a Service.
                  properties:
                    clusters:
                      description: The members.
                      items:
                        type: string
                      type: array
                    name:
                      description: The Service.
                      type: string
                  required:
                  - name
                  type: object
                type: array
              trafficBlockClusters:
                description: The members that some backend gets no traffic in.
                items:
                  type: string
                type: array
            type: object
        required:
        - spec
        title: MultiClusterIngress
        type: object
    served: true
    storage: true
    subresources:
      status: {}
