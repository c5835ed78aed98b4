# Members for bothy explain --offline. `kubectl get clusters -o yaml` gives those of a real fleet.
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata:
  name: north
  labels: {role: store}
spec: {syncMode: Pull}
---
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata:
  name: south
  labels: {role: store}
spec: {syncMode: Pull}
---
apiVersion: cluster.karmada.io/v1alpha1
kind: Cluster
metadata:
  name: depot
spec: {syncMode: Pull}
