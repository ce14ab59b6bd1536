# Prometheus alert rules for Mirage. See "What to alert on" in docs/operations.md.
groups:
  - name: mirage
    rules:
      # This metric is kube-state-metrics'. All the others are Mirage's own.
      - alert: MirageNoDataPlaneReady
        expr: kube_deployment_status_replicas_ready{deployment=~".*mirage.*-data"} == 0
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No data plane is ready.
          description: Its store may not answer. Calls fail, and recover with it.

      - alert: MirageCallsFailing
        expr: |
          sum by (namespace) (rate(rpc_server_call_duration_seconds_count{
            rpc_method=~"mirage.+", rpc_response_status_code=~"UNAVAILABLE|INTERNAL"}[5m]))
          / sum by (namespace) (rate(rpc_server_call_duration_seconds_count{rpc_method=~"mirage.+"}[5m]))
          > 0.01
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Over 1% of calls fail.
          description: The store or a source is failing.

      - alert: MirageCallsTurnedAway
        expr: |
          sum by (namespace) (rate(rpc_server_call_duration_seconds_count{
            rpc_method=~"mirage.+", rpc_response_status_code="RESOURCE_EXHAUSTED"}[5m])) > 0
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Calls keep meeting a limit.
          description: A tenant is at a quota, or replicas are full.

      - alert: MirageStoreSlow
        expr: |
          histogram_quantile(0.99, sum by (namespace, le) (rate(rpc_server_call_duration_seconds_bucket{
            rpc_method=~"mirage.v1.(FileService/Stat|SessionService/BeginExec)"}[5m]))) > 0.5
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Over 1% of the cheapest calls take half a second.
          description: The store is saturated.

      # 80% of the chart's default volume. Set it to suit yours.
      - alert: MirageStagedBytesHigh
        expr: max by (namespace) (mirage_staged_bytes) > 80 * 2^30
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Over 80 GiB are staged.
          description: Agents are not syncing. A full volume fails their writes.

      - alert: MirageConflictsWaiting
        expr: max by (namespace) (mirage_conflicts) > 0
        for: 1h
        labels: {severity: info}
        annotations:
          summary: Changes have been in conflict for an hour.
          description: They are waiting for a person.
