# How the API server reaches the webhooks of managers that run in pods with this label.
apiVersion: v1
kind: Service
metadata:
  name: bothy-manager
  namespace: kube-system
spec:
  selector:
    app.kubernetes.io/name: bothy-manager
  ports:
  - name: webhooks
    port: 10273
