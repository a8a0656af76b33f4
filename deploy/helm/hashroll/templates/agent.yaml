{{- /* A DaemonSet for each pool of agents. */}}
{{- if ne .Values.agents "host" }}
{{- $mounted := eq .Values.agents "mount" }}
{{- $distribution := get (.Files.Get "distributions.yaml" | fromYaml) .Values.distribution }}
{{- $rootPaths := dict "containerd" "/etc/containerd" "sysctl" "/etc/sysctl.d" }}
{{- $resources := dict "requests" (dict "cpu" "10m" "memory" "80Mi") }}
{{- $pools := (include "hashroll.layout" . | fromJson).pools }}
{{- range $index, $pool := $pools }}
---
apiVersion: apps/v1
kind: DaemonSet
metadata:
  name: {{ $pool.name }}
  namespace: {{ quote $.Release.Namespace }}
  labels: { {{ include "hashroll.label" $ }} }
spec:
  # A broken image stops at one node in a hundred.
  minReadySeconds: 30
  updateStrategy:
    rollingUpdate: { maxUnavailable: 1% }
  selector:
    matchLabels:
      {{ include "hashroll.label" $ }}
      app.kubernetes.io/component: {{ $pool.name }}
  template:
    metadata:
      labels:
        {{ include "hashroll.label" $ }}
        app.kubernetes.io/component: {{ $pool.name }}
    spec:
      serviceAccountName: {{ $pool.name }}
      hostNetwork: true
      hostPID: true
      priorityClassName: system-node-critical
      # An agent that is stopped lets a reload finish.
      terminationGracePeriodSeconds: 90
      {{- with $.Values.imagePullSecrets }}
      imagePullSecrets: {{- toYaml . | nindent 8 }}
      {{- end }}
      tolerations:
        {{- if $.Values.agentTolerations }}
        {{- toYaml $.Values.agentTolerations | nindent 8 }}
        - { key: hashroll.io/unconfigured, operator: Exists }
        {{- else }}
        - { operator: Exists }
        {{- end }}
      affinity:
        nodeAffinity:
          requiredDuringSchedulingIgnoredDuringExecution:
            nodeSelectorTerms:
              - matchExpressions:
                  - { key: kubernetes.io/os, operator: In, values: [linux] }
                  {{- with $pool.label }}
                  - {{ include "hashroll.withLabel" . }}
                  {{- end }}
                  {{- /* A Node with the labels of two private pools belongs to the first, so it never runs two agents. */}}
                  {{- range $otherIndex, $other := $pools }}
                  {{- if and $other.label (or (not $pool.label) (lt $otherIndex $index)) }}
                  - {{ include "hashroll.withoutLabel" $other.label }}
                  {{- end }}
                  {{- end }}
      containers:
        - name: agent
          image: {{ include "hashroll.image" $ }}
          args:
            - agent
            - --preset=kubelet
            - --node=$(NODE_NAME)
            - --json
            {{- if ne $.Values.distribution "kubeadm" }}
            - --distribution={{ $.Values.distribution }}
            {{- end }}
            - --reload=nsenter --target 1 --mount -- {{ $distribution.reload }}
            - --idle-report-every=10m
            - --reboot=nsenter --target 1 --mount -- systemctl reboot
            - --reboot-guard=/etc/systemd/system
            - --listen=127.0.0.1:19464
            {{- if $mounted }}
            - --mount=/record
            - --namespace={{ dir $pool.record }}
            - --name={{ base $pool.record }}
            {{- end }}
            {{- range $.Values.roots }}
            - --root={{ . }}
            {{- end }}
            {{- if $.Values.startupTaint }}
            - --lift-taint
            {{- end }}
            {{- range $.Values.allowFields }}
            - {{ print "--allow-field=" . | quote }}
            {{- end }}
          env:
            - name: NODE_NAME
              valueFrom: { fieldRef: { fieldPath: spec.nodeName } }
          # No liveness probe: a slow agent may be rescuing its node, and must not be killed.
          readinessProbe:
            httpGet: { host: 127.0.0.1, port: 19464, path: /readyz }
            timeoutSeconds: 10
            failureThreshold: 6
          # Restarting the host's kubelet, and finding it in /proc, take root on the host.
          securityContext: { privileged: true, runAsUser: 0 }
          resources: {{- mergeOverwrite $resources ($.Values.agentResources | default dict) | toYaml | nindent 12 }}
          # The reboot guard runs on the host, so each directory has the same path there as in the pod.
          volumeMounts:
            - { name: drop-ins, mountPath: {{ $distribution.dropIns }} }
            - { name: state, mountPath: /var/lib/hashroll }
            - { name: units, mountPath: /etc/systemd/system }
            {{- range $.Values.roots }}
            - { name: {{ . }}, mountPath: {{ get $rootPaths . }} }
            {{- end }}
            {{- if $mounted }}
            - { name: record, mountPath: /record, readOnly: true }
            {{- end }}
      volumes:
        - name: drop-ins
          hostPath: { path: {{ $distribution.dropIns }}, type: DirectoryOrCreate }
        - name: state
          hostPath: { path: /var/lib/hashroll, type: DirectoryOrCreate }
        - name: units
          hostPath: { path: /etc/systemd/system, type: DirectoryOrCreate }
        {{- range $.Values.roots }}
        - name: {{ . }}
          hostPath: { path: {{ get $rootPaths . }}, type: DirectoryOrCreate }
        {{- end }}
        {{- if $mounted }}
        - name: record
          configMap: { name: {{ base $pool.record | quote }}, optional: true }
        {{- end }}
{{- end }}
{{- end }}
