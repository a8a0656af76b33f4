{{- $viewers := dict "name" "hashroll-viewer" "groups" .Values.viewers }}

{{ include "hashroll.boundRole" $viewers }}
rules:
  - { apiGroups: [""], resources: [nodes], verbs: [get, list, watch] }

{{- range $namespace := (include "hashroll.layout" . | fromJson).namespaces }}

{{ include "hashroll.boundRole" (merge (dict "namespace" $namespace) $viewers) }}
rules:
  - { apiGroups: [""], resources: [configmaps], verbs: [get, list, watch] }
  - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch] }
{{- end }}

{{ include "hashroll.heartbeatsRole" $viewers }}
