{{- $layout := include "hashroll.layout" . | fromJson }}
{{- $operators := dict "name" "hashroll-operator" "groups" .Values.operators }}

{{ include "hashroll.boundRole" $operators }}
rules:
  - { apiGroups: [""], resources: [nodes], verbs: [get, list, watch] }
  {{- include "hashroll.driverRules" . | nindent 2 }}
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicies]
    resourceNames: [hashroll-agents, hashroll-records]
    verbs: [get]
  - apiGroups: [admissionregistration.k8s.io]
    resources: [validatingadmissionpolicybindings]
    resourceNames:
      {{- range $layout.namespaces }}
      - hashroll-agents.{{ . }}
      - hashroll-records.{{ . }}
      {{- end }}
    verbs: [get]

{{- range $namespace := $layout.namespaces }}

{{ include "hashroll.boundRole" (merge (dict "namespace" $namespace) $operators) }}
rules:
  - { apiGroups: [""], resources: [configmaps], verbs: [get, list, watch, create, update, patch, delete] }
  - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [get, list, watch] }
  {{- include "hashroll.writerRules" (dict "namespace" $namespace "records" $layout.records "anyRecord" $.Values.anyRecord) | nindent 2 }}
{{- end }}

{{ include "hashroll.heartbeatsRole" $operators }}
{{ include "hashroll.testPodsRole" $operators }}
