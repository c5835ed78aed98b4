apiVersion: v1
kind: ConfigMap
metadata: {name: prices}
data: {tea: "2.00"}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: till}
spec:
  replicas: 3
  selector: {matchLabels: {app: till}}
  template:
    metadata: {labels: {app: till}}
    spec:
      containers: [{name: till, image: "till:1", envFrom: [{configMapRef: {name: prices}}]}]
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: tills}
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: till}]
  propagateDeps: true
  placement:
    replicaScheduling:
      replicaSchedulingType: Divided
      replicaDivisionPreference: Weighted
      weightPreference:
        staticWeightList:
        - {targetCluster: {clusterNames: [member1]}, weight: 2}
        - {targetCluster: {clusterNames: [member2]}, weight: 1}
