---
apiVersion: v1
kind: Namespace
metadata: {name: chandlery, labels: {trade: ropes}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: till, labels: {app: till}, annotations: {berth: "7"}}
spec:
  replicas: 4
  selector: {matchLabels: {app: till}}
  template:
    metadata: {labels: {app: till}}
    spec: {serviceAccountName: clerk, containers: [{name: main, image: "till:2"}]}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: winch}
spec:
  replicas: 3
  selector: {matchLabels: {app: winch}}
  template:
    metadata: {labels: {app: winch}}
    spec: {containers: [{name: main, image: "winch:1"}]}
---
apiVersion: v1
kind: Service
metadata: {name: till}
spec: {type: NodePort, selector: {app: till}, ports: [{name: web, port: 80}]}
---
apiVersion: v1
kind: ConfigMap
metadata: {name: till}
data: {a: "on", b: "0644", c: "1e3", d: "y", e: "2026-01-01", f: "1_000", g: "<<", h: "~", i: "1:30", j: " x\n\ny ", k: "0x1F", "no": "="}
---
apiVersion: v1
kind: Secret
metadata: {name: till}
stringData: {pin: "1234", spare: "0"}
---
apiVersion: v1
kind: ServiceAccount
metadata: {name: clerk}
---
apiVersion: batch/v1
kind: Job
metadata: {name: stocktake}
spec:
  manualSelector: true
  selector: {matchLabels: {app: stocktake}}
  template:
    metadata: {labels: {app: stocktake}}
    spec: {restartPolicy: Never, containers: [{name: main, image: "count:1"}]}
