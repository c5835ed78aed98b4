{{- include "agent.check" . }}
{{- $plane := .Values.controlPlane }}
{{- $secrets := dict "token" (include "agent.tokenSecret" .) "kubeconfig" $plane.kubeconfig.secret }}
{{- $annotations := .Values.podAnnotations | default dict }}
{{- with $plane.token }}
{{- /* The token is read at the start, so a new one must replace the pod. Its ID is public. */}}
{{- $annotations = merge (dict "bothy.dev/token-id" (trunc 6 .)) $annotations }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: bothy-agent
  {{- include "agent.metadata" . | nindent 2 }}
spec:
  replicas: {{ .Values.replicas }}
  strategy:
    {{- if .Values.persistence.enabled }}
    # The store takes one process, so a new pod would wait for ever beside the old one.
    type: Recreate
    {{- else }}
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- end }}
  selector:
    matchLabels: {{- include "bothy.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "bothy.podLabels" . | nindent 8 }}
      {{- with $annotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "bothy.pod" . | nindent 6 }}
      containers:
      - name: agent
        {{- include "bothy.container" . | nindent 8 }}
        args: {{- include "agent.args" . | nindent 8 }}
        ports:
        - {name: metrics, containerPort: 8080}
        - {name: probes, containerPort: 10357}
        # Without the link, so that a rollout can finish while the site is offline.
        readinessProbe:
          httpGet: {path: "/readyz?exclude=link", port: probes}
          periodSeconds: 3
          timeoutSeconds: 3
          failureThreshold: 5
        volumeMounts:
        - {name: state, mountPath: /var/lib/bothy}
        # For the store's temporary copies, while its volume is full.
        - {name: tmp, mountPath: /tmp}
        {{- range $name, $secret := $secrets }}
        {{- if $secret }}
        - {name: {{ $name }}, mountPath: /etc/bothy/{{ $name }}, readOnly: true}
        {{- end }}
        {{- end }}
        {{- if .Values.interpreterConfigMap }}
        - {name: interpreters, mountPath: /etc/bothy/interpreters, readOnly: true}
        {{- end }}
      volumes:
      - name: state
        {{- if .Values.persistence.enabled }}
        persistentVolumeClaim:
          claimName: {{ .Values.persistence.existingClaim | default "bothy-agent" | quote }}
        {{- else }}
        emptyDir: {}
        {{- end }}
      - name: tmp
        emptyDir: {}
      {{- range $name, $secret := $secrets }}
      {{- if $secret }}
      - name: {{ $name }}
        secret:
          secretName: {{ quote $secret }}
          defaultMode: 288 # 0440
      {{- end }}
      {{- end }}
      {{- with .Values.interpreterConfigMap }}
      - name: interpreters
        configMap:
          name: {{ quote . }}
      {{- end }}
