{{- /* Refuses values that do not go together. values.schema.json checks each value by itself. */}}
{{- $hasToken := or .Values.prometheusTokenSecret .Values.prometheusTokenFile }}
{{- if and .Values.prometheusTokenSecret .Values.prometheusTokenFile }}
  {{- fail "Set prometheusTokenSecret or prometheusTokenFile, not both." }}
{{- end }}
{{- if and $hasToken (not .Values.prometheus) }}
  {{- fail "A token for Prometheus needs its address too: set prometheus." }}
{{- end }}
{{- if and (not .Values.controller) (or $hasToken .Values.webhookSecret) }}
  {{- fail "The webhook and the token are the controller's, and controller=false leaves it out." }}
{{- end }}

{{- $mounted := eq .Values.agents "mount" }}
{{- $pools := (include "hashroll.layout" . | fromJson).pools }}
{{- range $index, $pool := $pools }}
  {{- if $pool.label }}
    {{- $group := print "The private group " $pool.record }}
    {{- if and $mounted (ne (dir $pool.record) $.Release.Namespace) }}
      {{- fail (print $group " must be in the release's namespace, where the pods that mount it run.") }}
    {{- end }}
    {{- range $otherIndex, $other := $pools }}
      {{- if ne $otherIndex $index }}
        {{- $coversOther := and $other.label (deepEqual $pool.label (pick $other.label "key")) }}
        {{- if or (eq $pool.name $other.name) (deepEqual $pool.label $other.label) $coversOther }}
          {{- fail (print $group " shares its name or its Nodes with another.") }}
        {{- end }}
        {{- if has $pool.record $other.reads }}
          {{- fail (print $group " is also a record that every agent reads.") }}
        {{- end }}
        {{- $readable := include "hashroll.namespacesOf" $other.reads | fromJsonArray }}
        {{- if and $.Values.anyRecord (not $mounted) (has (dir $pool.record) $readable) }}
          {{- fail (print $group " would not be private with anyRecord. Give it a namespace of its own.") }}
        {{- end }}
      {{- end }}
    {{- end }}
  {{- end }}
{{- end }}
