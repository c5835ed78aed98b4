{{- define "manager.namespace" -}}
{{- $namespace := .Values.namespace | default (eq .Release.Namespace "default" | ternary "kube-system" .Release.Namespace) }}
{{- if has $namespace (list "default" "kube-public" "kube-node-lease") }}
{{- fail (printf "the manager cannot run in %s, where it has another Role of the same name: choose another namespace" $namespace) }}
{{- end }}
{{- $namespace }}
{{- end }}

{{- /* The Secret with the webhooks' certificate, if there is one. */ -}}
{{- define "manager.certificateSecret" -}}
{{- if and .Values.certManager.enabled .Values.certificateSecret }}
{{- fail "set only one of certManager.enabled and certificateSecret" }}
{{- end }}
{{- if and .Values.certManager.issuerRef (not .Values.certManager.enabled) }}
{{- fail "certManager.issuerRef needs certManager.enabled=true" }}
{{- end }}
{{- .Values.certManager.enabled | ternary "bothy-manager-webhooks" .Values.certificateSecret }}
{{- end }}

{{- /* An object from deploy/crds or deploy/rbac, with the release's labels. With keep, it outlasts the release. */ -}}
{{- define "manager.object" -}}
{{- $metadata := dict "labels" (include "bothy.labels" .root | fromYaml) }}
{{- if .keep }}
{{- $_ := set $metadata "annotations" (dict "helm.sh/resource-policy" "keep") }}
{{- end }}
{{- $_ := merge .object.metadata $metadata }}
{{- toYaml .object }}
{{- end }}

{{- /* The names of the CRDs that this release installs, as a comma list: those that are missing, and its own. */ -}}
{{- define "manager.crds" -}}
{{- $role := lookup "rbac.authorization.k8s.io/v1" "ClusterRole" "" "bothy:manager" }}
{{- $before := dig "metadata" "annotations" "bothy.dev/chart-crds" "" $role | splitList "," }}
{{- $names := list }}
{{- range $path, $_ := .Files.Glob "files/crds/*.yaml" }}
{{- $name := base $path | trimSuffix ".yaml" }}
{{- $wanted := hasSuffix ".openyurt.io" $name | ternary $.Values.crds.openyurt $.Values.crds.karmada }}
{{- $present := lookup "apiextensions.k8s.io/v1" "CustomResourceDefinition" "" $name }}
{{- $notes := dig "metadata" "annotations" dict $present }}
{{- $owner := list (get $notes "meta.helm.sh/release-namespace") (get $notes "meta.helm.sh/release-name") }}
{{- if and $wanted (or (not $present) (deepEqual $owner (list $.Release.Namespace $.Release.Name))) }}
{{- $names = append $names $name }}
{{- else if and $present $.Release.IsUpgrade (has $name $before) (ne (get $notes "helm.sh/resource-policy") "keep") }}
{{- /* An upgrade deletes what leaves the release, unless the live object says to keep it. */}}
{{- fail (printf "the CRD %s has been replaced, and Helm would delete it with all its objects. First run: kubectl annotate crd %s helm.sh/resource-policy=keep" $name $name) }}
{{- end }}
{{- end }}
{{- join "," $names }}
{{- end }}
