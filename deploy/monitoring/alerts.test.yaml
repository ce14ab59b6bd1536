# For `promtool test rules`. Each alert must fire in the namespace `bad`, and not in `good`.
rule_files: [alerts.yaml]
tests:
  - name: MirageNoDataPlaneReady
    interval: 1m
    input_series:
      - series: 'kube_deployment_status_replicas_ready{namespace="bad", deployment="mirage-data"}'
        values: 0x90
      - series: 'kube_deployment_status_replicas_ready{namespace="good", deployment="mirage-data"}'
        values: 1x90
    promql_expr_test:
      - expr: count by (namespace) (ALERTS{alertname="MirageNoDataPlaneReady", alertstate="firing"})
        eval_time: 80m
        exp_samples: [{labels: '{namespace="bad"}', value: 1}]
  - name: MirageCallsFailing
    interval: 1m
    input_series:
      - series: 'rpc_server_call_duration_seconds_count{namespace="bad", rpc_method="mirage.v1.FileService/Read", rpc_response_status_code="OK"}'
        values: 0+100x90
      - series: 'rpc_server_call_duration_seconds_count{namespace="bad", rpc_method="mirage.v1.FileService/Read", rpc_response_status_code="UNAVAILABLE"}'
        values: 0+2x90
      - series: 'rpc_server_call_duration_seconds_count{namespace="good", rpc_method="mirage.v1.FileService/Read", rpc_response_status_code="NOT_FOUND"}'
        values: 0+1000x90
      - series: 'rpc_server_call_duration_seconds_count{namespace="good", rpc_method="mirage.v1.FileService/Read", rpc_response_status_code="INTERNAL"}'
        values: 0+2x90
    promql_expr_test:
      - expr: count by (namespace) (ALERTS{alertname="MirageCallsFailing", alertstate="firing"})
        eval_time: 80m
        exp_samples: [{labels: '{namespace="bad"}', value: 1}]
  - name: MirageCallsTurnedAway
    interval: 1m
    input_series:
      - series: 'rpc_server_call_duration_seconds_count{namespace="bad", rpc_method="mirage.v1.FileService/Read", rpc_response_status_code="RESOURCE_EXHAUSTED"}'
        values: 0+1x90
      - series: 'rpc_server_call_duration_seconds_count{namespace="good", rpc_method="mirage.v1.FileService/Read", rpc_response_status_code="RESOURCE_EXHAUSTED"}'
        values: 7x90
    promql_expr_test:
      - expr: count by (namespace) (ALERTS{alertname="MirageCallsTurnedAway", alertstate="firing"})
        eval_time: 80m
        exp_samples: [{labels: '{namespace="bad"}', value: 1}]
  - name: MirageStoreSlow
    interval: 1m
    input_series:
      - series: 'rpc_server_call_duration_seconds_bucket{namespace="bad", rpc_method="mirage.v1.FileService/Stat", le="0.5"}'
        values: 0+90x90
      - series: 'rpc_server_call_duration_seconds_bucket{namespace="bad", rpc_method="mirage.v1.FileService/Stat", le="2.5"}'
        values: 0+100x90
      - series: 'rpc_server_call_duration_seconds_bucket{namespace="bad", rpc_method="mirage.v1.FileService/Stat", le="+Inf"}'
        values: 0+100x90
      - series: 'rpc_server_call_duration_seconds_bucket{namespace="good", rpc_method="mirage.v1.FileService/Stat", le="0.5"}'
        values: 0+100x90
      - series: 'rpc_server_call_duration_seconds_bucket{namespace="good", rpc_method="mirage.v1.FileService/Stat", le="2.5"}'
        values: 0+100x90
      - series: 'rpc_server_call_duration_seconds_bucket{namespace="good", rpc_method="mirage.v1.FileService/Stat", le="+Inf"}'
        values: 0+100x90
    promql_expr_test:
      - expr: count by (namespace) (ALERTS{alertname="MirageStoreSlow", alertstate="firing"})
        eval_time: 80m
        exp_samples: [{labels: '{namespace="bad"}', value: 1}]
  - name: MirageStagedBytesHigh
    interval: 1m
    input_series:
      - series: 'mirage_staged_bytes{namespace="bad"}'
        values: 90000000000x90
      - series: 'mirage_staged_bytes{namespace="good", pod="a"}'
        values: 50000000000x90
      - series: 'mirage_staged_bytes{namespace="good", pod="b"}'
        values: 50000000000x90
    promql_expr_test:
      - expr: count by (namespace) (ALERTS{alertname="MirageStagedBytesHigh", alertstate="firing"})
        eval_time: 80m
        exp_samples: [{labels: '{namespace="bad"}', value: 1}]
  - name: MirageConflictsWaiting
    interval: 1m
    input_series:
      - series: 'mirage_conflicts{namespace="bad"}'
        values: 1x90
      - series: 'mirage_conflicts{namespace="good"}'
        values: 0x60 1x30
    promql_expr_test:
      - expr: count by (namespace) (ALERTS{alertname="MirageConflictsWaiting", alertstate="firing"})
        eval_time: 80m
        exp_samples: [{labels: '{namespace="bad"}', value: 1}]
