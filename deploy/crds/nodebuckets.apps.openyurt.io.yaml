# Generated from lib/api: BOTHY_WRITE_CRDS=1 cargo test --workspace --lib crds::
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: nodebuckets.apps.openyurt.io
spec:
  group: apps.openyurt.io
  names:
    categories:
    - yurt
    kind: NodeBucket
    plural: nodebuckets
    shortNames:
    - nb
    singular: nodebucket
  scope: Cluster
  versions:
  - additionalPrinterColumns:
    - jsonPath: .numNodes
      name: Num-Nodes
      type: integer
    - jsonPath: .metadata.creationTimestamp
      name: Age
      type: date
    name: v1alpha1
    schema:
      openAPIV3Schema:
        description: Some members of the pool that the label openyurt.io/pool-name names.
        properties:
          nodes:
            description: The members.
            items:
              description: A node.
              properties:
                name:
                  description: Its name.
                  type: string
              type: object
            type: array
          numNodes:
            description: How many there are.
            format: int32
            type: integer
        required:
        - nodes
        - numNodes
        type: object
    served: true
    storage: true
