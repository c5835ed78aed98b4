---
apiVersion: v1
kind: Namespace
metadata: {name: chandlery, labels: {trade: sails}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: till, labels: {app: till}}
spec:
  replicas: 2
  minReadySeconds: 5
  strategy: {type: Recreate}
  selector: {matchLabels: {app: till}}
  template:
    metadata: {labels: {app: till}}
    spec: {containers: [{name: main, image: till, env: [{name: COAST, value: west}]}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: winch}
spec:
  replicas: 6
  selector: {matchLabels: {app: winch}}
  template:
    metadata: {labels: {app: winch}}
    spec: {containers: [{name: main, image: "winch:1"}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: crane}
spec:
  replicas: 0
  selector: {matchLabels: {app: crane}}
  template:
    metadata: {labels: {app: crane}}
    spec: {containers: [{name: main, image: "crane:3", resources: {requests: {cpu: 100m}}}]}
---
apiVersion: v1
kind: Service
metadata: {name: till}
spec: {clusterIP: None, selector: {app: till}, ports: [{name: web, port: 8080}]}
---
apiVersion: v1
kind: Secret
metadata: {name: till}
stringData: {pin: "9999"}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: clerk}
---
apiVersion: batch/v1
kind: Job
metadata: {name: stocktake}
spec:
  parallelism: 3
  manualSelector: true
  selector: {matchLabels: {app: stocktake}}
  template:
    metadata: {labels: {app: stocktake}}
    spec: {restartPolicy: Never, containers: [{name: main, image: "count:1"}]}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata: {name: chandlery-reader}
rules: [{apiGroups: [""], resources: [pods], verbs: [get, list]}]
