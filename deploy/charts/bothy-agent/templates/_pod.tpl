{{- /* The same in both charts, so that each can be packaged alone. A test compares the two. */ -}}

{{- define "bothy.selector" -}}
app.kubernetes.io/name: {{ .Chart.Name }}
{{- end }}

{{- define "bothy.labels" -}}
{{ include "bothy.selector" . }}
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "bothy.podLabels" -}}
{{ merge (include "bothy.labels" . | fromYaml) .Values.podLabels | toYaml }}
{{- end }}

{{- define "bothy.pod" -}}
serviceAccountName: {{ .Chart.Name }}
enableServiceLinks: false
securityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  # Otherwise every start would open the keys on a volume to the group.
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile:
    type: RuntimeDefault
{{- range $field := list "imagePullSecrets" "nodeSelector" "tolerations" "affinity" "priorityClassName" }}
{{- with get $.Values $field }}
{{ dict $field . | toYaml }}
{{- end }}
{{- end }}
{{- end }}

{{- define "bothy.container" -}}
{{- $image := .Values.image }}
{{- $registry := required "set image.registry to where you have pushed the image: none is published (docs/deploy.md)" $image.registry }}
{{- $name := printf "%s/%s:%s" (trimSuffix "/" $registry) $image.repository ($image.tag | default .Chart.AppVersion) -}}
image: {{ list $name $image.digest | compact | join "@" | quote }}
imagePullPolicy: {{ $image.pullPolicy }}
command: [/usr/local/bin/{{ .Chart.Name }}]
resources: {{ .Values.resources | default dict | toJson }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities:
    drop: [ALL]
# It answers while the process runs, whatever becomes of the link.
livenessProbe:
  httpGet: {path: /healthz, port: probes}
  timeoutSeconds: 5
  failureThreshold: 6
{{- end }}

{{- /* The chart's flags, then extraArgs. Those that the chart's objects depend on are refused, each with its reason. */ -}}
{{- define "bothy.args" -}}
{{- range .extra }}
{{- $flag := splitList "=" . | first | trimPrefix "--" | replace "_" "-" }}
{{- with get $.refused $flag }}
{{- fail (printf "extraArgs cannot have --%s: %s" $flag .) }}
{{- end }}
{{- end -}}
{{ concat .own .extra | toYaml }}
{{- end }}
