{{- if .Values.certManager.enabled }}
{{- $namespace := include "manager.namespace" . -}}
apiVersion: cert-manager.io/v1
kind: Certificate
metadata:
  name: bothy-manager
  namespace: {{ quote $namespace }}
  labels: {{- include "bothy.labels" . | nindent 4 }}
spec:
  secretName: {{ include "manager.certificateSecret" . }}
  # A self-signed certificate needs a subject.
  subject:
    organizations: [bothy-manager]
  dnsNames:
  - bothy-manager.{{ $namespace }}.svc
  usages: [digital signature, server auth]
  privateKey:
    algorithm: ECDSA
    rotationPolicy: Always
  issuerRef: {{ .Values.certManager.issuerRef | default (dict "kind" "Issuer" "name" "bothy-manager") | toJson }}
{{- if not .Values.certManager.issuerRef }}
---
apiVersion: cert-manager.io/v1
kind: Issuer
metadata:
  name: bothy-manager
  namespace: {{ quote $namespace }}
  labels: {{- include "bothy.labels" . | nindent 4 }}
spec:
  selfSigned: {}
{{- end }}
{{- end }}
