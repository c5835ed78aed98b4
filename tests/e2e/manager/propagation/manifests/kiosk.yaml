apiVersion: apps/v1
kind: Deployment
metadata: {name: kiosk}
spec:
  replicas: 4
  selector: {matchLabels: {app: kiosk}}
  template:
    metadata: {labels: {app: kiosk}}
    spec:
      containers: [{name: kiosk, image: "kiosk:1"}]
---
apiVersion: policy.karmada.io/v1alpha1
kind: PropagationPolicy
metadata: {name: kiosk}
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: kiosk}]
  placement:
    clusterAffinity: {clusterNames: [member1, member2]}
    replicaScheduling:
      replicaSchedulingType: Divided
      replicaDivisionPreference: Weighted
      weightPreference:
        staticWeightList:
        - {targetCluster: {clusterNames: [member1]}, weight: 3}
        - {targetCluster: {clusterNames: [member2]}, weight: 1}
---
apiVersion: policy.karmada.io/v1alpha1
kind: OverridePolicy
metadata: {name: kiosk}
spec:
  resourceSelectors: [{apiVersion: apps/v1, kind: Deployment, name: kiosk}]
  overrideRules:
  - targetCluster: {clusterNames: [member1]}
    overriders:
      annotationsOverrider:
      - {operator: add, value: {env: harbour}}
      - {operator: remove, value: {absent: ""}}
  - targetCluster: {clusterNames: [member2]}
    overriders:
      labelsOverrider:
      - {operator: add, value: {env: glen}}
      - {operator: replace, value: {absent: still}}
