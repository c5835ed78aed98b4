{{- $volume := .Values.persistence }}
{{- if and $volume.enabled (not $volume.existingClaim) -}}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: bothy-agent
  {{- include "agent.metadata" . | nindent 2 }}
  annotations:
    # It has the member's key, and the list of what the agent has delivered.
    helm.sh/resource-policy: keep
spec:
  accessModes: [ReadWriteOnce]
  resources:
    requests:
      storage: {{ $volume.size | quote }}
  {{- with $volume.storageClass }}
  storageClassName: {{ eq . "-" | ternary "" . | quote }}
  {{- end }}
{{- end }}
