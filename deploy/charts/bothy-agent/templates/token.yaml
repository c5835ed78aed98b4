{{- with .Values.controlPlane.token -}}
apiVersion: v1
kind: Secret
metadata:
  name: {{ include "agent.tokenSecret" $ }}
  {{- include "agent.metadata" $ | nindent 2 }}
data:
  token.yaml: {{ printf "karmada-join-token: %q\n" . | b64enc }}
{{- end }}
