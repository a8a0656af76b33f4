{{- if .Values.controller }}
{{- $layout := include "hashroll.layout" . | fromJson }}
{{- $controller := dict "name" "hashroll-controller" "accountNamespace" .Release.Namespace }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: hashroll-controller
  namespace: {{ quote .Release.Namespace }}
  labels: { {{ include "hashroll.label" . }} }

{{ include "hashroll.boundRole" $controller }}
rules:
  - { apiGroups: [""], resources: [nodes], verbs: [list, watch] }
  {{- include "hashroll.driverRules" . | nindent 2 }}
  - { apiGroups: [hashroll.io], resources: [nodes], verbs: [drain-only] }

{{- range $namespace := $layout.namespaces }}

{{ include "hashroll.boundRole" (merge (dict "namespace" $namespace) $controller) }}
rules:
  - { apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create, update, delete] }
  - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch] }
  {{- include "hashroll.writerRules" (dict "namespace" $namespace "records" $layout.records "anyRecord" $.Values.anyRecord) | nindent 2 }}
  - { apiGroups: [""], resources: [events], verbs: [create] }
  {{- if eq $namespace $.Release.Namespace }}
  - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [create] }
  - { apiGroups: [coordination.k8s.io], resources: [leases], resourceNames: [hashroll.controller], verbs: [get, update] }
  {{- end }}
{{- end }}

{{ include "hashroll.heartbeatsRole" $controller }}
{{ include "hashroll.testPodsRole" $controller }}
{{- end }}
