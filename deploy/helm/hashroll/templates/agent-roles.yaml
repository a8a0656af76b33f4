{{- $mounted := eq .Values.agents "mount" }}
{{- range $pool := (include "hashroll.layout" . | fromJson).pools }}
{{- $agents := dict "name" $pool.name "accountNamespace" $.Release.Namespace "groups" (list $pool.hostGroup) }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $pool.name }}
  namespace: {{ quote $.Release.Namespace }}
  labels: { {{ include "hashroll.label" $ }} }

{{ include "hashroll.boundRole" $agents }}
rules:
  - { apiGroups: [""], resources: [nodes], verbs: {{ ternary "[get]" "[get, list, watch]" $mounted }} }
  - { apiGroups: [""], resources: [nodes/configz], verbs: [get] }
  {{- if $.Values.startupTaint }}
  - { apiGroups: [""], resources: [nodes], verbs: [patch] }
  - { apiGroups: [hashroll.io], resources: [reports], verbs: [write-own] }
  {{- end }}

{{- $followed := ternary (list $pool.record) $pool.reads $mounted }}
{{- range $namespace := include "hashroll.namespacesOf" $followed | fromJsonArray }}

{{ include "hashroll.boundRole" (merge (dict "namespace" $namespace) $agents) }}
rules:
  {{- if not $mounted }}
  - apiGroups: [""]
    resources: [configmaps]
    {{- if not $.Values.anyRecord }}
    resourceNames: {{ include "hashroll.namesIn" (dict "namespace" $namespace "records" $pool.reads) }}
    {{- end }}
    verbs: [get, list, watch]
  {{- end }}
  - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create, patch] }
  - { apiGroups: [hashroll.io], resources: [reports], verbs: [write-own] }
{{- end }}
{{- end }}
