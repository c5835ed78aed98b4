# Generated from lib/api: BOTHY_WRITE_CRDS=1 cargo test --workspace --lib crds::
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: serviceimports.multicluster.x-k8s.io
spec:
  group: multicluster.x-k8s.io
  names:
    kind: ServiceImport
    plural: serviceimports
    shortNames:
    - svcim
    singular: serviceimport
  scope: Namespaced
  versions:
  - additionalPrinterColumns:
    - jsonPath: .spec.type
      name: Type
      type: string
    - jsonPath: .spec.ips
      name: IP
      type: string
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: >-
          Asks for the Service derived-NAME, with the endpoints of every member that
          exports NAME.
        properties:
          spec:
            description: How the Service is reached.
            properties:
              ips:
                description: "Has no effect: each member gives the derived Service an address."
                items:
                  type: string
                maxItems: 1
                type: array
              ports:
                description: >-
                  The ports of the derived Service. Their names are those of the exported
                  Service's.
                items:
                  description: A port of a derived Service.
                  properties:
                    appProtocol:
                      description: What is spoken over that.
                      type: string
                    name:
                      description: Its name.
                      maxLength: 63
                      pattern: ^([a-z0-9]([-a-z0-9]*[a-z0-9])?)?$
                      type: string
                    port:
                      description: Its number.
                      format: int32
                      maximum: 65535.0
                      minimum: 1.0
                      type: integer
                    protocol:
                      description: TCP, UDP or SCTP. The default is TCP.
                      enum:
                      - ""
                      - TCP
                      - UDP
                      - SCTP
                      type: string
                  required:
                  - port
                  type: object
                type: array
              sessionAffinity:
                description: None or ClientIP.
                enum:
                - ""
                - None
                - ClientIP
                type: string
              sessionAffinityConfig:
                description: How long ClientIP holds.
                properties:
                  clientIP:
                    description: clientIP contains the configurations of Client IP based session affinity.
                    properties:
                      timeoutSeconds:
                        description: timeoutSeconds specifies the seconds of ClientIP type session sticky time.
                        format: int32
                        type: integer
                    type: object
                type: object
              type:
                description: Only ClusterSetIP gets a derived Service.
                enum:
                - ClusterSetIP
                - Headless
                type: string
            required:
            - ports
            - type
            type: object
          status:
            description: What other implementations report.
            properties:
              clusters:
                description: The clusters that export the Service.
                items:
                  description: A cluster that exports a Service.
                  properties:
                    cluster:
                      description: Its name.
                      type: string
                  required:
                  - cluster
                  type: object
                type: array
                x-kubernetes-list-map-keys:
                - cluster
                x-kubernetes-list-type: map
            type: object
        required:
        - spec
        title: ServiceImport
        type: object
    served: true
    storage: true
    subresources:
      status: {}
