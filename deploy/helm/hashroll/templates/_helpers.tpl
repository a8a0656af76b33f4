{{- define "hashroll.image" -}}
{{ .Values.image | default (print "hashroll:" .Chart.AppVersion) | quote }}
{{- end }}

{{/* `rollout uninstall` finds what to remove by this label, and by the objects' names. */}}
{{- define "hashroll.label" -}}
app.kubernetes.io/name: hashroll
{{- end }}

{{/*
Which agents read which records, as JSON. A record is written namespace/name.

  pools:       The agents that share one identity: the shared pool, and then one for each private group.
    name:        Of its service account, its roles and its DaemonSet.
    hostGroup:   The group of users that its agents on hosts belong to.
    record:      The record that it mounts. For a private pool, the one that no other may read.
    reads:       Every record that it may read.
    label:       Of its Nodes, with a key and perhaps a value. The shared pool has all other Nodes.
  records:     Every record.
  namespaces:  Their namespaces.
*/}}
{{- define "hashroll.layout" -}}
  {{- $default := print .Release.Namespace "/kubelet-default" }}
  {{- $shared := list $default }}
  {{- if ne .Values.agents "mount" }}
    {{- /* A Node that names no record follows this one. */}}
    {{- $shared = prepend $shared "kube-system/kubelet-default" }}
  {{- end }}
  {{- range .Values.records }}
    {{- $shared = append $shared (print $.Release.Namespace "/" .) }}
  {{- end }}
  {{- $shared = uniq $shared }}

  {{- $records := $shared }}
  {{- $pools := list (dict "name" "hashroll-agent" "hostGroup" "hashroll:agents" "record" $default "reads" $shared) }}
  {{- range .Values.privateGroups }}
    {{- $record := print (.namespace | default $.Release.Namespace) "/" .name }}
    {{- $label := dict "key" "node-restriction.kubernetes.io/hashroll" "value" .name }}
    {{- if .label }}
      {{- $label = merge (dict "key" .label) (pick . "value") }}
    {{- else if eq .name "control-plane" }}
      {{- $label = dict "key" "node-role.kubernetes.io/control-plane" }}
    {{- end }}
    {{- $records = append $records $record }}
    {{- $pools = append $pools (dict
      "name" (print "hashroll-agent-" .name)
      "hostGroup" (print "hashroll:agents:" .name)
      "record" $record
      "reads" (append $shared $record)
      "label" $label
    ) }}
  {{- end }}

  {{- $namespaces := include "hashroll.namespacesOf" $records | fromJsonArray }}
  {{- dict "pools" $pools "records" $records "namespaces" $namespaces | toJson }}
{{- end }}

{{/* Takes a list of records, and gives their namespaces as JSON. */}}
{{- define "hashroll.namespacesOf" -}}
  {{- $namespaces := list }}
  {{- range . }}
    {{- $namespaces = append $namespaces (dir .) }}
  {{- end }}
  {{- uniq $namespaces | toJson }}
{{- end }}

{{/* Takes `records` and a `namespace`, and gives the names of the records in it as JSON. */}}
{{- define "hashroll.namesIn" -}}
  {{- $names := list }}
  {{- range .records }}
    {{- if eq (dir .) $.namespace }}
      {{- $names = append $names (base .) }}
    {{- end }}
  {{- end }}
  {{- toJson $names }}
{{- end }}

{{/* Takes a `key` and perhaps a `value`, and gives the requirement that a Node has that label. */}}
{{- define "hashroll.withLabel" -}}
{{- if hasKey . "value" -}}
{ key: {{ quote .key }}, operator: In, values: [{{ quote .value }}] }
{{- else -}}
{ key: {{ quote .key }}, operator: Exists }
{{- end }}
{{- end }}

{{- define "hashroll.withoutLabel" -}}
{{- if hasKey . "value" -}}
{ key: {{ quote .key }}, operator: NotIn, values: [{{ quote .value }}] }
{{- else -}}
{ key: {{ quote .key }}, operator: DoesNotExist }
{{- end }}
{{- end }}
