{{- range $name := list "manager" "bootstrap" "node" "pools" }}
{{- if or (eq $name "manager") (get $.Values.rbac $name) }}
{{- $path := printf "files/rbac/%s.yaml" $name }}
{{- $text := $.Files.Get $path | required (printf "the chart lacks %s: copy it with cp -rL or helm package, which follow its links" $path) }}
{{- if eq $name "manager" }}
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
