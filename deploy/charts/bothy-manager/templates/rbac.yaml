{{- $names := list "manager" "bootstrap" "node" "pools" }}
{{- /* Under Karmada the manager leaves members alone. */}}
{{- if not (dig "spec" "service" "" (lookup "apiregistration.k8s.io/v1" "APIService" "" "v1alpha1.cluster.karmada.io")) }}
{{- $names = concat $names (list "templates" "confinement") }}
{{- end }}
{{- range $name := $names }}
{{- /* With --reuse-values, an older release's values lack the newer keys. */}}
{{- if dig $name true $.Values.rbac }}
{{- $path := printf "files/rbac/%s.yaml" $name }}
{{- $text := $.Files.Get $path | required (printf "the chart lacks %s: copy it with cp -rL or helm package, which follow its links" $path) }}
{{- if has $name (list "manager" "templates") }}
{{- $text = replace "namespace: kube-system" (print "namespace: " (include "manager.namespace" $ | quote)) $text }}
{{- end }}
{{- range regexSplit "(?m)^---\\s*$" $text -1 }}
{{- $object := fromYaml . }}
{{- if and (eq $name "manager") (eq $object.kind "ClusterRole") }}
{{- $_ := set $object.metadata "annotations" (dict "bothy.dev/chart-crds" (include "manager.crds" $)) }}
{{- end }}
---
{{- /* Without the nodes' rights, kube-proxy would stop following Services on every node with a hub. */}}
{{ include "manager.object" (dict "root" $ "object" $object "keep" (eq $name "node")) }}
{{- end }}
{{- end }}
{{- end }}
