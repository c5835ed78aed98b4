{{- /* Templates and not crds/, so that an upgrade renews ours and nothing touches OpenYurt's or Karmada's. */ -}}
{{- range include "manager.crds" . | splitList "," | compact }}
---
{{ include "manager.object" (dict "root" $ "object" ($.Files.Get (printf "files/crds/%s.yaml" .) | fromYaml) "keep" true) }}
{{- end }}
