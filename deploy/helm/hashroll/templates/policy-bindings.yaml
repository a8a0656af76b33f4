{{- range $namespace := (include "hashroll.layout" . | fromJson).namespaces }}
{{- range $policy := list "hashroll-agents" "hashroll-records" }}
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $policy }}.{{ $namespace }}
  labels: { {{ include "hashroll.label" $ }} }
spec:
  policyName: {{ $policy }}
  validationActions: [Deny]
  matchResources:
    namespaceSelector:
      matchLabels:
        kubernetes.io/metadata.name: {{ quote $namespace }}
{{- end }}
{{- end }}
