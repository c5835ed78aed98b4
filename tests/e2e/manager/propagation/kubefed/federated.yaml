# What the host cluster has. cluster1.yaml and cluster2.yaml have what KubeFed makes of it.
---
apiVersion: core.kubefed.io/v1beta1
kind: KubeFedCluster
metadata: {name: cluster1, namespace: kube-federation-system, labels: {coast: east}}
spec: {apiEndpoint: "https://cluster1.example", secretRef: {name: cluster1}}
---
apiVersion: core.kubefed.io/v1beta1
kind: KubeFedCluster
metadata: {name: cluster2, namespace: kube-federation-system, labels: {coast: west}}
spec: {apiEndpoint: "https://cluster2.example", secretRef: {name: cluster2}}
---
apiVersion: v1
kind: Namespace
metadata: {name: chandlery}
---
apiVersion: types.kubefed.io/v1beta1
kind: FederatedNamespace
metadata: {name: chandlery, namespace: chandlery}
spec:
  template: {metadata: {labels: {trade: ropes}}}
  placement: {clusterSelector: {matchExpressions: [{key: coast, operator: Exists}]}}
  overrides:
  - clusterName: cluster2
    clusterOverrides: [{path: /metadata/labels, value: {trade: sails}}]
---
apiVersion: types.kubefed.io/v1beta1
kind: FederatedDeployment
metadata: {name: till, namespace: chandlery}
spec:
  template:
    metadata: {labels: {app: till}, annotations: {discarded: "yes"}}
    spec:
      replicas: 2
      selector: {matchLabels: {app: till}}
      strategy: {type: RollingUpdate}
      template:
        metadata: {creationTimestamp: null, labels: {app: till}}
        spec:
          serviceAccountName: clerk
          hostNetwork: false
          containers: [{name: main, image: till, env: []}]
  placement: {clusters: [{name: cluster1}, {name: cluster2}]}
  overrides:
  - clusterName: cluster1
    clusterOverrides:
    - {path: /spec/replicas, value: 4}
    - {path: /spec/template/spec/containers/0/image, value: "till:2"}
    - {path: /metadata/annotations, op: add, value: {berth: "7", tide: low}}
    - {path: /metadata/annotations/tide, op: remove}
  - clusterName: cluster2
    clusterOverrides:
    - {path: /spec/strategy/type, value: Recreate}
    - {path: /spec/minReadySeconds, value: 5}
    - {path: /spec/template/spec/containers/-1/env/-, op: add, value: {name: COAST, value: west}}
    - {path: /spec/template/spec/serviceAccountName, op: remove}
    - {path: /spec/template/spec/hostNetwork, op: remove}
---
apiVersion: types.kubefed.io/v1beta1
kind: FederatedDeployment
metadata: {name: winch, namespace: chandlery}
spec:
  template:
    spec:
      selector: {matchLabels: {app: winch}}
      template:
        metadata: {labels: {app: winch}}
        spec: {containers: [{name: main, image: "winch:1"}]}
  placement: {clusters: []}
---
apiVersion: scheduling.kubefed.io/v1alpha1
kind: ReplicaSchedulingPreference
metadata: {name: winch, namespace: chandlery}
spec:
  targetKind: FederatedDeployment
  totalReplicas: 9
  rebalance: true
  clusters:
    cluster1: {weight: 5, maxReplicas: 3}
    "*": {weight: 1, minReplicas: 1}
---
apiVersion: types.kubefed.io/v1beta1
kind: FederatedDeployment
metadata: {name: crane, namespace: chandlery}
spec:
  # It has no image but by an override, and no replicas either.
  template:
    spec:
      replicas: 0
      selector: {matchLabels: {app: crane}}
      template:
        metadata: {labels: {app: crane}}
        spec: {containers: [{name: main, resources: {requests: {cpu: 100m}}}]}
  placement: {clusterSelector: {}}
  overrides:
  - clusterName: cluster2
    clusterOverrides: [{path: /spec/template/spec/containers/0/image, value: "crane:3"}]
---
apiVersion: types.kubefed.io/v1beta1
kind: FederatedService
metadata: {name: till, namespace: chandlery}
spec:
  template:
    spec: {type: NodePort, selector: {app: till}, ports: [{name: web, port: 80}]}
  placement: {clusterSelector: {}}
  overrides:
  - clusterName: cluster2
    clusterOverrides:
    - {path: /spec/type, value: ClusterIP}
    - {path: /spec/clusterIP, value: None}
    - {path: /spec/ports/0/port, value: 8080}
---
apiVersion: types.kubefed.io/v1beta1
kind: FederatedConfigMap
metadata: {name: till, namespace: chandlery}
spec:
  template:
    data: {a: "on", b: "0644", c: "1e3", d: "y", e: "2026-01-01", f: "1_000", g: "<<", h: "~", i: "1:30", j: " x\n\ny ", k: "0x1F", "no": "="}
  placement: {clusterSelector: {matchLabels: {coast: east}}}
---
apiVersion: types.kubefed.io/v1beta1
kind: FederatedConfigMap
metadata: {name: unplaced, namespace: chandlery}
spec:
  template: {data: {a: b}}
  placement: {clusters: [], clusterSelector: {}}
---
apiVersion: types.kubefed.io/v1beta1
kind: FederatedSecret
metadata: {name: till, namespace: chandlery}
spec:
  template: {stringData: {pin: "1234", spare: "0"}}
  placement: {clusterSelector: {}}
  overrides:
  - clusterName: cluster2
    clusterOverrides: [{path: /stringData, value: {pin: "9999"}}]
---
apiVersion: types.kubefed.io/v1beta1
kind: FederatedServiceAccount
metadata: {name: clerk, namespace: chandlery, annotations: {kubefed.io/orphan: "true", kubefed.io/deleteoption: '{"propagationPolicy": "Orphan"}'}}
spec:
  placement: {clusterSelector: {}}
---
apiVersion: types.kubefed.io/v1beta1
kind: FederatedJob
metadata: {name: stocktake, namespace: chandlery}
spec:
  template:
    spec:
      manualSelector: true
      selector: {matchLabels: {app: stocktake}}
      template:
        metadata: {labels: {app: stocktake}}
        spec: {restartPolicy: Never, containers: [{name: main, image: "count:1"}]}
  placement: {clusterSelector: {}}
  overrides:
  - clusterName: cluster2
    clusterOverrides: [{path: /spec/parallelism, value: 3}]
---
apiVersion: types.kubefed.io/v1beta1
kind: FederatedClusterRole
metadata: {name: chandlery-reader}
spec:
  template: {rules: [{apiGroups: [""], resources: [pods], verbs: [get]}]}
  placement: {clusters: [{name: cluster2}]}
  overrides:
  - clusterName: cluster2
    clusterOverrides: [{path: /rules/0/verbs/-, op: add, value: list}]
