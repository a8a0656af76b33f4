{{/*
A binding, and the head of the role that it binds, which the caller follows with `rules`. It takes:

  name:              Of both.
  namespace:         Without one, the role is a ClusterRole.
  groups:            Groups of users who get the role.
  accountNamespace:  If given, the service account of that name in this namespace gets it too.

No server serves the API group hashroll.io. The admission policies recognise a role by its rules for that group.
*/}}
{{- define "hashroll.boundRole" -}}
{{- $kind := ternary "Role" "ClusterRole" (hasKey . "namespace") -}}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: { {{ include "hashroll.label" . }} }
roleRef: { apiGroup: rbac.authorization.k8s.io, kind: {{ $kind }}, name: {{ .name }} }
subjects:
  {{- with .accountNamespace }}
  - { kind: ServiceAccount, name: {{ $.name }}, namespace: {{ quote . }} }
  {{- end }}
  {{- range .groups }}
  - { apiGroup: rbac.authorization.k8s.io, kind: Group, name: {{ quote . }} }
  {{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata:
  name: {{ .name }}
  {{- with .namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: { {{ include "hashroll.label" . }} }
{{- end }}

{{/* What operators and the controller need on the whole cluster, to judge pods and to drain. */}}
{{- define "hashroll.driverRules" -}}
- { apiGroups: [""], resources: [pods], verbs: [list, watch] }
- { apiGroups: [""], resources: [nodes], verbs: [patch] }
- { apiGroups: [hashroll.io], resources: [records], verbs: [write-only] }
- { apiGroups: [""], resources: [pods/eviction], verbs: [create] }
{{- end }}

{{/* The records that a driver may write in a `namespace`. Takes that, `records` and `anyRecord`. */}}
{{- define "hashroll.writerRules" -}}
- { apiGroups: [hashroll.io], resources: [records], verbs: [write-only] }
- apiGroups: [hashroll.io]
  resources: [records]
  {{- if not .anyRecord }}
  resourceNames: {{ include "hashroll.namesIn" . }}
  {{- end }}
  verbs: [write]
{{- end }}

{{/* The role that reads kubelets' Leases. Takes what hashroll.boundRole takes, but for the namespace. */}}
{{- define "hashroll.heartbeatsRole" -}}
{{ include "hashroll.boundRole" (merge (dict "namespace" "kube-node-lease") .) }}
rules:
  - { apiGroups: [coordination.k8s.io], resources: [leases], verbs: [list, watch] }
{{- end }}

{{/* The role that starts test pods. Takes the same. */}}
{{- define "hashroll.testPodsRole" -}}
{{ include "hashroll.boundRole" (merge (dict "namespace" "hashroll-test") .) }}
rules:
  - { apiGroups: [""], resources: [pods], verbs: [create, delete] }
  - { apiGroups: [""], resources: [pods/log], verbs: [get] }
  - { apiGroups: [""], resources: [events], verbs: [list] }
{{- end }}
