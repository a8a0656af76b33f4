# Alerts on the metrics of hashroll's controller. docs/monitoring.md says how to load them.
# Only the leader serves a record's metrics, so each rule drops the pod's labels: a new leader restarts no timer.
groups:
  - name: hashroll
    rules:
      # A record stays rolled back until someone starts another attempt, so this ends by itself after an hour.
      - alert: HashrollRolledBack
        expr: |
          max by (cluster, record) (hashroll_rollout_phase{phase="rolled-back"}) == 1
          and time() - max by (cluster, record) (hashroll_rollout_rollback_timestamp_seconds) < 3600
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.record }} was rolled back. For the nodes that failed: rollout status"

      # A rollback in slices has the phase "paused" too, and so has a cluster whose wave has not begun.
      - alert: HashrollPaused
        expr: |
          max by (cluster, record) (hashroll_rollout_phase{phase="paused"}) == 1
          unless max by (cluster, record) (hashroll_rollout_waiting{reason=~"rollback|wave"})
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.record }} is paused, and waits for a person. For why: rollout status"

      # It should be moving, and neither a bake, a closed window nor the lack of a driver explains why it is not.
      - alert: HashrollStuck
        expr: |
          (
            max by (cluster, record) (hashroll_rollout_phase{phase="progressing"}) == 1
            or max by (cluster, record) (hashroll_rollout_waiting{reason="rollback"})
          )
          unless max by (cluster, record) (hashroll_rollout_waiting{reason=~"bake|window|driver"})
          unless max by (cluster, record) (changes(hashroll_rollout_percent[5m])) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: "{{ $labels.record }} has not moved for half an hour. For what it waits for: rollout status"

      - alert: HashrollNoDriver
        expr: max by (cluster, record) (hashroll_rollout_waiting{reason="driver"})
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Nothing drives {{ $labels.record }}, so no gate would roll it back. Read the controller's log, or: rollout run"

      # Without a leader, no other alert here can fire.
      - alert: HashrollNoController
        expr: max by (cluster) (hashroll_controller_leader) == 0 or absent(hashroll_controller_leader)
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: "No hashroll controller is leading, or none is scraped. See: rollout doctor"

      # Each node has its own timer. A count of nodes would never reach 0 in a fleet where some node is always booting.
      - alert: HashrollNodeUnhealthy
        expr: max by (cluster, record, agent_node) (hashroll_rollout_problem_node{state=~"failed|unhealthy|silent"})
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "Node {{ $labels.agent_node }} of {{ $labels.record }} is failing, or its agent is silent. For why: rollout status"

      - alert: HashrollNodesHolding
        expr: max by (cluster, record) (hashroll_rollout_nodes{state="holding"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} nodes do not follow {{ $labels.record }}. For why: rollout status"

      - alert: HashrollNodesDrifted
        expr: max by (cluster, record) (hashroll_rollout_nodes{state="drifted"}) > 0
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "{{ $value }} nodes of {{ $labels.record }} have files that were edited locally. For which: rollout status"

      - alert: HashrollGitRefused
        expr: max by (cluster, record) (hashroll_rollout_git_refused) == 1
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: "What Git has for {{ $labels.record }} was refused. For why: rollout status"

      - alert: HashrollRecordMissing
        expr: max by (cluster, record) (hashroll_rollout_missing) == 1
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: "The record {{ $labels.record }} was deleted, so its nodes hold. To bring it back: rollout restore"

      - alert: HashrollWebhookFailing
        expr: max by (cluster) (hashroll_controller_webhook_failing) == 1
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: "hashroll's events are not reaching the webhook. Read the controller's log."
