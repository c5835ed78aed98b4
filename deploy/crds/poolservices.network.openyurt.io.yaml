# Generated from lib/api: BOTHY_WRITE_CRDS=1 cargo test --workspace --lib crds::
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: poolservices.network.openyurt.io
spec:
  group: network.openyurt.io
  names:
    categories:
    - yurt
    kind: PoolService
    plural: poolservices
    shortNames:
    - ps
    singular: poolservice
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.loadBalancerClass
      name: Class
      type: string
    - jsonPath: .status.loadBalancer.ingress[*].ip
      name: Address
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Asks for a load balancer for one Service in one node pool.
        properties:
          spec:
            description: Which implementation is to provide the load balancer.
            properties:
              loadBalancerClass:
                description: The same as the Service's.
                nullable: true
                type: string
            type: object
          status:
            description: What that implementation reports.
            nullable: true
            properties:
              aggregateToAnnotations:
                additionalProperties:
                  type: string
                description: >-
                  Annotations for the Service, likewise. Values that differ between pools are
                  joined by commas.
                type: object
              aggregateToLabels:
                additionalProperties:
                  type: string
                description: Labels for the Service, which gets each key behind "aggregated.".
                type: object
              conditions:
                description: The implementation's own conditions.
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
              loadBalancer:
                description: The addresses in this pool. The Service's status lists those of all pools.
                nullable: true
                properties:
                  ingress:
                    description: >-
                      Ingress is a list containing ingress points for the load-balancer. Traffic
                      intended for the service should be sent to these ingress points.
                    items:
                      description: "LoadBalancerIngress represents the status of a load-balancer ingress point: traffic intended for the service should be sent to an ingress point."
                      properties:
                        hostname:
                          description: >-
                            Hostname is set for load-balancer ingress points that are DNS based (typically
                            AWS load-balancers)
                          type: string
                        ip:
                          description: >-
                            IP is set for load-balancer ingress points that are IP based (typically GCE or
                            OpenStack load-balancers)
                          type: string
                        ipMode:
                          description: >-
                            IPMode specifies how the load-balancer IP behaves, and may only be specified
                            when the ip field is specified. Setting this to "VIP" indicates that traffic is
                            delivered to the node with the destination set to the load-balancer's IP and port.
                            Setting this to "Proxy" indicates that traffic is delivered to the node or pod
                            with the destination set to the node's IP and node port or the pod's IP and port.
                            Service implementations may use this information to adjust traffic routing.
                          type: string
                        ports:
                          description: >-
                            Ports is a list of records of service ports If used, every port defined in the
                            service should have an entry in it
                          items:
                            description: PortStatus represents the error condition of a service port
                            properties:
                              error:
                                description: |-
                                  Error is to record the problem with the service port The format of the error shall comply with the following rules: - built-in error values shall be specified in this file and those shall use
                                    CamelCase names
                                  - cloud provider specific error values must have names that comply with the
                                    format foo.example.com/CamelCase.
                                type: string
                              port:
                                description: Port is the port number of the service port of which status is recorded here
                                format: int32
                                type: integer
                              protocol:
                                description: "Protocol is the protocol of the service port of which status is recorded here The supported values are: \"TCP\", \"UDP\", \"SCTP\""
                                type: string
                            required:
                            - port
                            - protocol
                            type: object
                          type: array
                      type: object
                    type: array
                type: object
            type: object
        title: PoolService
        type: object
    served: true
    storage: true
    subresources:
      status: {}
