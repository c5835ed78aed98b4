{{- define "agent.metadata" -}}
namespace: {{ .Values.namespace | default .Release.Namespace | quote }}
labels: {{- include "bothy.labels" . | nindent 2 }}
{{- end }}

{{- /* The Secret with the token, if there is one. */ -}}
{{- define "agent.tokenSecret" -}}
{{- .Values.controlPlane.token | empty | ternary .Values.controlPlane.tokenSecret "bothy-agent-token" }}
{{- end }}

{{- /* Refuses the values with which the pod could only fail, or which would have no effect. */ -}}
{{- define "agent.check" -}}
{{- $plane := .Values.controlPlane }}
{{- $volume := .Values.persistence }}
{{- $token := include "agent.tokenSecret" . }}
{{- if not .Values.clusterName }}
{{- fail "set clusterName to the member's name on the control plane" }}
{{- else if and $plane.token $plane.tokenSecret }}
{{- fail "set only one of controlPlane.token and controlPlane.tokenSecret" }}
{{- else if and $plane.token (not (regexMatch "^[a-z0-9]{6}\\.[a-z0-9]{16}$" $plane.token)) }}
{{- /* Not in the schema, whose message would show the token. */}}
{{- fail "controlPlane.token must look like abcdef.0123456789abcdef" }}
{{- else if and $plane.caCertHashes (not $token) }}
{{- fail "controlPlane.caCertHashes needs a token" }}
{{- end }}
{{- if not $plane.kubeconfig.secret }}
{{- if or $plane.kubeconfig.context $plane.kubeconfig.renew }}
{{- fail "controlPlane.kubeconfig.context and renew need controlPlane.kubeconfig.secret" }}
{{- else if and $token (not (and $plane.servers $plane.caCertHashes)) }}
{{- fail "a token needs controlPlane.servers and controlPlane.caCertHashes" }}
{{- else if not (or $token (and $plane.servers .Release.IsUpgrade)) }}
{{- /* A member that has enrolled needs only the servers. */}}
{{- fail "set controlPlane.token, controlPlane.tokenSecret or controlPlane.kubeconfig.secret" }}
{{- end }}
{{- end }}
{{- if and $volume.enabled (gt (int .Values.replicas) 1) }}
{{- fail "replicas cannot share a volume: set replicas=1, which is best for a site that is often offline, or persistence.enabled=false" }}
{{- else if and (not $volume.enabled) (or $volume.existingClaim $volume.storageClass) }}
{{- fail "persistence.existingClaim and storageClass need persistence.enabled=true" }}
{{- else if and $volume.existingClaim $volume.storageClass }}
{{- fail "set only one of persistence.existingClaim and persistence.storageClass" }}
{{- end }}
{{- end }}

{{- define "agent.args" -}}
{{- $plane := .Values.controlPlane }}
{{- $namespace := .Values.namespace | default .Release.Namespace }}
{{- $token := include "agent.tokenSecret" . }}
{{- $args := list (print "--cluster-name=" .Values.clusterName) (print "--leader-elect-resource-namespace=" $namespace) }}
{{- with $plane.servers }}
{{- $args = append $args (print "--karmada-server-addr=" (join "," .)) }}
{{- end }}
{{- if $token }}
{{- $args = append $args "--config=/etc/bothy/token/token.yaml" }}
{{- end }}
{{- with $plane.caCertHashes }}
{{- $args = append $args (print "--karmada-discovery-token-ca-cert-hash=" (join "," .)) }}
{{- end }}
{{- if $plane.kubeconfig.secret }}
{{- $args = append $args (print "--karmada-kubeconfig=/etc/bothy/kubeconfig/" $plane.kubeconfig.key) }}
{{- end }}
{{- with $plane.kubeconfig.context }}
{{- $args = append $args (print "--karmada-context=" .) }}
{{- end }}
{{- if $plane.kubeconfig.renew }}
{{- $args = append $args "--controllers=*,certRotation" }}
{{- end }}
{{- if or $token $plane.kubeconfig.renew (not $plane.kubeconfig.secret) }}
{{- $args = append $args (print "--karmada-kubeconfig-namespace=" $namespace) }}
{{- end }}
{{- if .Values.interpreterConfigMap }}
{{- $args = append $args "--interpreter-dir=/etc/bothy/interpreters" }}
{{- end }}
{{- $refused := dict
  "cluster-name" "set clusterName"
  "karmada-join-token" "whoever reads the pod would see it; set controlPlane.token"
  "karmada-kubeconfig" "set controlPlane.kubeconfig.secret"
  "config" "the chart uses it for the token"
  "root-dir" "the volume is at /var/lib/bothy"
  "health-probe-bind-address" "the chart's probes rely on the default" }}
{{- include "bothy.args" (dict "own" $args "extra" .Values.extraArgs "refused" $refused) }}
{{- end }}
