{{- $namespace := include "manager.namespace" . }}
{{- $secret := include "manager.certificateSecret" . }}
{{- $args := list (print "--working-namespace=" $namespace) }}
{{- if $secret }}
{{- $args = append $args "--cert-dir=/etc/bothy/webhooks" }}
{{- end }}
{{- $refused := dict "working-namespace" "set namespace" "cert-dir" "set certManager.enabled or certificateSecret" }}
{{- range list "leader-elect-resource-name" "leader-elect-resource-namespace" }}
{{- $_ := set $refused . "the manager's Role is for its usual Lease" }}
{{- end }}
{{- range list "health-probe-addr" "health-probe-bind-address" "webhook-port" "webhook-service" }}
{{- $_ := set $refused . "the chart's probes and Service rely on the default" }}
{{- end -}}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: bothy-manager
  namespace: {{ quote $namespace }}
  labels: {{- include "bothy.labels" . | nindent 4 }}
spec:
  replicas: {{ .Values.replicas }}
  selector:
    matchLabels: {{- include "bothy.selector" . | nindent 6 }}
  template:
    metadata:
      labels: {{- include "bothy.podLabels" . | nindent 8 }}
      {{- with .Values.podAnnotations }}
      annotations: {{- toYaml . | nindent 8 }}
      {{- end }}
    spec:
      {{- include "bothy.pod" . | nindent 6 }}
      {{- if not .Values.affinity }}
      affinity:
        nodeAffinity:
          preferredDuringSchedulingIgnoredDuringExecution:
          - weight: 100
            preference:
              matchExpressions:
              - {key: node-role.kubernetes.io/control-plane, operator: Exists}
      topologySpreadConstraints:
      - maxSkew: 1
        topologyKey: kubernetes.io/hostname
        whenUnsatisfiable: ScheduleAnyway
        labelSelector:
          matchLabels: {{- include "bothy.selector" . | nindent 12 }}
      {{- end }}
      containers:
      - name: manager
        {{- include "bothy.container" . | nindent 8 }}
        args: {{- include "bothy.args" (dict "own" $args "extra" .Values.extraArgs "refused" $refused) | nindent 8 }}
        ports:
        - {name: metrics, containerPort: 10271}
        - {name: probes, containerPort: 10272}
        - {name: webhooks, containerPort: 10273}
        readinessProbe:
          httpGet: {path: /readyz, port: probes}
          periodSeconds: 3
          timeoutSeconds: 3
          failureThreshold: 5
      {{- with $secret }}
        volumeMounts:
        - {name: certificate, mountPath: /etc/bothy/webhooks, readOnly: true}
      volumes:
      - name: certificate
        secret:
          secretName: {{ quote . }}
          defaultMode: 288 # 0440
      {{- end }}
