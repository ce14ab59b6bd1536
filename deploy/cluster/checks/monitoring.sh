# shellcheck shell=bash
# The alert rules, and the dashboard's queries against the pods of the mode `replicated`.

PROMETHEUS=127.0.0.1:9090

check_monitoring() {
    step promtool test rules "$DEPLOY/monitoring/alerts.test.yaml"
    step start_prometheus
    step cause_a_conflict
    step eventually has_data 'ALERTS{alertname="MirageConflictsWaiting"}'
    step each_panel_has_data
}

# It scrapes the pods that ask for that in their annotations.
start_prometheus() {
    kubectl get pods --output json | jq --arg rules "$DEPLOY/monitoring/alerts.yaml" '{
        global: {scrape_interval: "2s", evaluation_interval: "2s"},
        rule_files: [$rules],
        scrape_configs: [{
            job_name: "pods",
            static_configs: [
                .items[]
                | select(.metadata.annotations["prometheus.io/scrape"] == "true")
                | {
                    targets: [.status.podIP + ":" + .metadata.annotations["prometheus.io/port"]],
                    labels: {namespace: .metadata.namespace}
                }
            ]
        }]
    }' >prometheus.json
    start prometheus prometheus --config.file prometheus.json --storage.tsdb.path prometheus \
        --web.listen-address "$PROMETHEUS"
}

# This also reads from the bucket and publishes to it, so that every metric exists.
cause_a_conflict() {
    in_client mirage mount connection:lake@write:/lake --name other
    in_client mirage exec job 'cat /lake/greeting; echo ours >> /lake/greeting'
    in_client mirage exec other 'cat /lake/greeting; echo theirs >> /lake/greeting'
    in_client mirage sync other
    is_refused conflict in_client mirage sync job
}

has_data() {
    curl --silent --fail "http://$PROMETHEUS/api/v1/query" --data-urlencode "query=$1" |
        jq --exit-status '.data.result | length > 0'
}

each_panel_has_data() {
    local queries query
    queries=$(jq --raw-output --exit-status '.panels[].targets[].expr' "$DEPLOY/monitoring/dashboard.json")
    while read -r query; do
        query=${query//\$namespace/replicated}
        query=${query//\$__rate_interval/1m}
        eventually has_data "$query"
    done <<<"$queries"
}
