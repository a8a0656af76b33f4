{{- if .Values.controller }}
{{- $resources := dict "requests" (dict "cpu" "50m" "memory" "256Mi") }}
{{- $tokenFile := .Values.prometheusTokenSecret | empty | ternary .Values.prometheusTokenFile "/prometheus/token" }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: hashroll-controller
  namespace: {{ quote .Release.Namespace }}
  labels: { {{ include "hashroll.label" . }} }
spec:
  replicas: 2
  selector:
    matchLabels:
      {{ include "hashroll.label" . }}
      app.kubernetes.io/component: hashroll-controller
  template:
    metadata:
      labels:
        {{ include "hashroll.label" . }}
        app.kubernetes.io/component: hashroll-controller
    spec:
      serviceAccountName: hashroll-controller
      priorityClassName: system-cluster-critical
      nodeSelector: { kubernetes.io/os: linux }
      {{- with .Values.imagePullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      {{- with .Values.controllerTolerations }}
      tolerations: {{- toYaml . | nindent 8 }}
      {{- end }}
      # On two nodes, so that one bad canary cannot take away the driver that would roll it back.
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/component: hashroll-controller }
      containers:
        - name: controller
          image: {{ include "hashroll.image" . }}
          args:
            - controller
            - --namespace={{ .Release.Namespace }}
            - --listen=:9464
            {{- range (include "hashroll.layout" . | fromJson).namespaces }}
            - --watch-namespace={{ . }}
            {{- end }}
            - --require=workload
            {{- /* Kubernetes reads $(NAME) in an argument as a variable, and one of this pod's holds a secret. */}}
            {{- with .Values.testImage }}
            - {{ print "--test-image=" . | replace "$" "$$" | quote }}
            {{- end }}
            {{- with .Values.prometheus }}
            - {{ print "--prometheus=" . | replace "$" "$$" | quote }}
            {{- end }}
            {{- with $tokenFile }}
            - {{ print "--prometheus-token-file=" . | replace "$" "$$" | quote }}
            {{- end }}
            {{- with .Values.clusterName }}
            - {{ print "--cluster-name=" . | replace "$" "$$" | quote }}
            {{- end }}
          {{- with .Values.webhookSecret }}
          {{- $secret := split ":" . }}
          env:
            - name: ROLLOUT_NOTIFY_WEBHOOK
              valueFrom:
                secretKeyRef: { name: {{ quote $secret._0 }}, key: {{ $secret._1 | default "url" | quote }} }
          {{- end }}
          ports:
            - { name: metrics, containerPort: 9464 }
          # On a starved node it can take minutes to start, and a restart would only begin that again.
          startupProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 5
            failureThreshold: 30
          livenessProbe:
            httpGet: { path: /healthz, port: metrics }
            timeoutSeconds: 5
          securityContext:
            runAsNonRoot: true
            runAsUser: 65532
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: { drop: [ALL] }
            seccompProfile: { type: RuntimeDefault }
          resources: {{- mergeOverwrite $resources (.Values.controllerResources | default dict) | toYaml | nindent 12 }}
      {{- with .Values.prometheusTokenSecret }}
      {{- $secret := split ":" . }}
          # A volume and not a variable, so that a token which is rotated needs no restart.
          volumeMounts:
            - { name: prometheus-token, mountPath: /prometheus, readOnly: true }
      volumes:
        - name: prometheus-token
          secret:
            secretName: {{ quote $secret._0 }}
            items:
              - { key: {{ $secret._1 | default "token" | quote }}, path: token }
      {{- end }}
{{- end }}
