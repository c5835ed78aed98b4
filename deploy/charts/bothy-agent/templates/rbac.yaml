apiVersion: v1
kind: ServiceAccount
metadata:
  name: bothy-agent
  {{- include "agent.metadata" . | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRoleBinding
metadata:
  name: bothy:member
  labels: {{- include "bothy.labels" . | nindent 4 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: ClusterRole
  name: {{ .Values.clusterRole | quote }}
subjects:
- kind: ServiceAccount
  name: bothy-agent
  namespace: {{ .Values.namespace | default .Release.Namespace | quote }}
