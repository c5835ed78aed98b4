# A workload with all that steers it. Try: bothy explain --offline -f shop.yaml -f shop.clusters.yaml
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shop
  labels: {app: shop}
spec:
  replicas: 6
  selector:
    matchLabels: {app: shop}
  template:
    metadata:
      labels: {app: shop}
    spec:
      containers:
        - name: shop
          image: registry.example/shop:1.4
          envFrom:
            - secretRef: {name: till}
---
apiVersion: v1
kind: Secret
metadata:
  name: till
stringData:
  pin: "4711"
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata:
  name: shop
spec:
  resourceSelectors:
    - {apiVersion: apps/v1, kind: Deployment, name: shop}
  propagateDeps: true
  placement:
    clusterAffinity:
      labelSelector:
        matchLabels: {role: store}
    replicaScheduling:
      replicaSchedulingType: Divided
      replicaDivisionPreference: Weighted
      weightPreference:
        staticWeightList:
          - {targetCluster: {clusterNames: [north]}, weight: 2}
          - {targetCluster: {clusterNames: [south]}, weight: 1}
---
apiVersion: policy.karmada.io/v1alpha1
kind: ClusterPropagationPolicy
metadata:
  name: everything
spec:
  resourceSelectors:
    - {apiVersion: apps/v1, kind: Deployment}
---
apiVersion: policy.karmada.io/v1alpha1
kind: OverridePolicy
metadata:
  name: mirror
spec:
  resourceSelectors:
    - {apiVersion: apps/v1, kind: Deployment}
  overrideRules:
    - targetCluster: {clusterNames: [south]}
      overriders:
        imageOverrider:
          - {component: Registry, operator: replace, value: mirror.south.example}
