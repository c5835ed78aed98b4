# Generated from lib/api: BOTHY_WRITE_CRDS=1 cargo test --workspace --lib crds::
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: resourceinterpreterwebhookconfigurations.config.karmada.io
spec:
  group: config.karmada.io
  names:
    categories:
    - karmada-io
    kind: ResourceInterpreterWebhookConfiguration
    plural: resourceinterpreterwebhookconfigurations
    singular: resourceinterpreterwebhookconfiguration
  scope: Cluster
  versions:
  - name: v1alpha1
    schema:
      openAPIV3Schema:
        description: HTTPS endpoints that interpret kinds.
        properties:
          webhooks:
            description: The endpoints. The first whose rules match is called.
            items:
              description: One endpoint, and what it is asked.
              properties:
                clientConfig:
                  description: Its URL or Service, and the authorities that sign its certificate.
                  properties:
                    caBundle:
                      description: "`caBundle` is a PEM encoded CA bundle which will be used to validate the webhook's server certificate. If unspecified, system trust roots on the apiserver are used."
                      format: byte
                      type: string
                    service:
                      description: |-
                        `service` is a reference to the service for this webhook. Either `service` or `url` must be specified.

                        If the webhook is running within the cluster, then you should use `service`.
                      properties:
                        name:
                          description: "`name` is the name of the service. Required"
                          type: string
                        namespace:
                          description: "`namespace` is the namespace of the service. Required"
                          type: string
                        path:
                          description: "`path` is an optional URL path which will be sent in any request to this service."
                          type: string
                        port:
                          description: >-
                            If specified, the port on the service that hosting webhook. Default to 443 for
                            backward compatibility. `port` should be a valid port number (1-65535, inclusive).
                          format: int32
                          type: integer
                      required:
                      - name
                      - namespace
                      type: object
                    url:
                      description: |-
                        `url` gives the location of the webhook, in standard URL form (`scheme://host:port/path`). Exactly one of `url` or `service` must be specified.

                        The `host` should not refer to a service running in the cluster; use the `service` field instead. The host might be resolved via external DNS in some apiservers (e.g., `kube-apiserver` cannot resolve in-cluster DNS as that would be a layering violation). `host` may also be an IP address.

                        Please note that using `localhost` or `127.0.0.1` as a `host` is risky unless you take great care to run this webhook on all hosts which run an apiserver which might need to make calls to this webhook. Such installs are likely to be non-portable, i.e., not easy to turn up in a new cluster.

                        The scheme must be "https"; the URL must begin with "https://".

                        A path is optional, and if present may be any string permissible in a URL. You may use the path to pass an arbitrary string to the webhook, for example, a cluster identifier.

                        Attempting to use a user or basic auth e.g. "user:password@" is not allowed. Fragments ("#...") and query parameters ("?...") are not allowed, either.
                      type: string
                  type: object
                interpreterContextVersions:
                  description: >-
                    The versions of ResourceInterpreterContext that it speaks, which must include
                    v1alpha1.
                  items:
                    type: string
                  type: array
                name:
                  description: Names the webhook in messages.
                  type: string
                rules:
                  description: The operations and kinds that it answers.
                  items:
                    description: Operations on kinds. In each list, `*` matches everything.
                    properties:
                      apiGroups:
                        description: The API groups. The core group is the empty string.
                        items:
                          type: string
                        type: array
                      apiVersions:
                        description: The API versions.
                        items:
                          type: string
                        type: array
                      kinds:
                        description: The kinds.
                        items:
                          type: string
                        type: array
                      operations:
                        description: The operations, such as InterpretHealth.
                        items:
                          type: string
                        type: array
                    required:
                    - apiGroups
                    - apiVersions
                    - kinds
                    - operations
                    type: object
                  type: array
                timeoutSeconds:
                  description: "How long a call may take: 1 to 30, by default 10."
                  format: int32
                  nullable: true
                  type: integer
              required:
              - clientConfig
              - interpreterContextVersions
              - name
              type: object
            type: array
        required:
        - webhooks
        type: object
    served: true
    storage: true
