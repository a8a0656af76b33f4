{{- /* Pod Security keeps the right to create pods here from being a way onto a node. */}}
apiVersion: v1
kind: Namespace
metadata:
  name: hashroll-test
  labels:
    {{ include "hashroll.label" . }}
    pod-security.kubernetes.io/enforce: restricted
