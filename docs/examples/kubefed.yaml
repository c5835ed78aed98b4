apiVersion: types.kubefed.io/v1beta1
kind: FederatedNamespace
metadata: {name: shop, namespace: shop}
spec:
  placement:
    clusters: [{name: north}, {name: south}]
---
apiVersion: types.kubefed.io/v1beta1
kind: FederatedDeployment
metadata:
  name: shop
  namespace: shop
  annotations: {kubefed.io/orphan: "true"}
spec:
  template:
    spec:
      replicas: 2
      selector: {matchLabels: {app: shop}}
      template:
        metadata: {labels: {app: shop}}
        spec:
          containers: [{name: shop, image: "registry.example/shop:1.4"}]
  placement:
    clusterSelector: {}
  overrides:
  - clusterName: south
    clusterOverrides:
    - {path: /spec/replicas, value: 5}
