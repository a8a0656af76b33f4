{{- /* Outside kube-system, GKE admits a pod of a system priority class only where a quota covers that class. */}}
{{- if ne .Release.Namespace "kube-system" }}
apiVersion: v1
kind: ResourceQuota
metadata:
  name: hashroll-critical-pods
  namespace: {{ quote .Release.Namespace }}
  labels: { {{ include "hashroll.label" . }} }
spec:
  hard: { pods: 1M }
  scopeSelector:
    matchExpressions:
      - { scopeName: PriorityClass, operator: In, values: [system-node-critical, system-cluster-critical] }
{{- end }}
