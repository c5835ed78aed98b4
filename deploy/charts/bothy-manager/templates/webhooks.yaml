apiVersion: v1
kind: Service
metadata:
  name: bothy-manager
  namespace: {{ include "manager.namespace" . | quote }}
  labels: {{- include "bothy.labels" . | nindent 4 }}
spec:
  selector: {{- include "bothy.selector" . | nindent 4 }}
  ports:
  - name: webhooks
    port: 10273
---
# The manager registers its webhooks itself. As a hook, this empty namesake has Helm delete them once the manager is gone.
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata:
  name: bothy-manager
  annotations:
    helm.sh/hook: post-delete
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
