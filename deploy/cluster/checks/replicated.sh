# shellcheck shell=bash
# The mode `replicated`, under mutual TLS: no call may fail while pods come and go.

check_replicated_mode() {
    prepare_namespace replicated >/dev/null
    step start_postgres
    step start_minio
    step install_chart replicated.values.yaml
    step run_helm_test
    step pods_have_the_given_labels_and_user
    step a_change_is_published_to_the_bucket
    step a_client_needs_a_certificate
    step under_load upgrade_both_planes
    step under_load scale_to_three_replicas
    step under_load delete_pods
}

start_postgres() {
    local programs=(/usr/lib/postgresql/*/bin)
    local as_postgres=(setpriv --reuid postgres --regid postgres --clear-groups)
    local data=/var/lib/postgres
    install -d -o postgres "$data" /run/postgresql
    "${as_postgres[@]}" "${programs[-1]}/initdb" --no-sync --auth trust --encoding UTF8 "$data" >/dev/null
    echo "host all all $POD_RANGE trust" >>"$data/pg_hba.conf"
    start postgres "${as_postgres[@]}" "${programs[-1]}/postgres" -D "$data" -h "$NODE_ADDRESS"
    eventually "${programs[-1]}/pg_isready" --host "$NODE_ADDRESS"
    kubectl create secret generic mirage-metadata \
        --from-literal url="postgres://postgres@$NODE_ADDRESS/postgres?sslmode=disable"
}

start_minio() {
    S3_URL=http://$NODE_ADDRESS:9000
    S3_PASSWORD=$(openssl rand -hex 16)
    mkdir -p buckets/{staging,lake}
    start minio env MINIO_ROOT_USER=mirage MINIO_ROOT_PASSWORD="$S3_PASSWORD" MINIO_BROWSER=off MINIO_UPDATE=off \
        minio server --address "$NODE_ADDRESS:9000" buckets
    eventually curl --silent --fail "$S3_URL/minio/health/ready"
    kubectl create secret generic aws --from-literal AWS_ENDPOINT_URL="$S3_URL" \
        --from-literal AWS_ACCESS_KEY_ID=mirage --from-literal AWS_SECRET_ACCESS_KEY="$S3_PASSWORD" \
        --from-literal AWS_REGION=us-east-1 --from-literal AWS_EC2_METADATA_DISABLED=true
}

pods_have_the_given_labels_and_user() {
    prints 1000660000 kubectl get pods --selector example.com/team=agents \
        --output 'jsonpath={.items[*].spec.securityContext.runAsUser}'
}

a_change_is_published_to_the_bucket() {
    local url
    in_client mirage mount connection:lake@write:/lake --name job
    in_client mirage exec job 'echo hello > /lake/greeting'
    in_client mirage sync job
    url=$(in_client mirage presign job /lake/greeting)
    prints hello curl --silent --fail "$url"
}

a_client_needs_a_certificate() {
    is_refused CertificateRequired in_client /tools/busybox env -u MIRAGE_CLIENT_CERT -u MIRAGE_CLIENT_KEY \
        mirage exec job true
}

# under_load CHANGE: makes it while three clients run scripts. Each script must succeed, and count once.
under_load() {
    local change=$1
    local writers=("$change"-{a,b,c})
    local processes=()
    local writer process scripts
    in_client /tools/busybox rm -f /tools/stop
    for writer in "${writers[@]}"; do
        kubectl exec --stdin client --container client -- /tools/busybox sh -s "$writer" \
            <"$DEPLOY/cluster/checks/load.sh" &>"$writer.log" &
        processes+=($!)
        eventually test -s "$writer.log"
    done

    "$change"

    in_client /tools/busybox touch /tools/stop
    for process in "${processes[@]}"; do
        wait "$process"
    done
    for writer in "${writers[@]}"; do
        if grep -vx ok "$writer.log"; then
            fail "calls failed during $change"
        fi
        scripts=$(wc -l <"$writer.log")
        prints "$(seq "$scripts")" in_client mirage exec job "cat /lake/$writer"
    done
    echo "$(cat "$change"-*.log | wc -l) scripts ran, and none failed"
}

upgrade_chart() {
    helm upgrade mirage "$CHART" --reuse-values "$@" >/dev/null
    wait_for_rollout mirage-data
    wait_for_rollout mirage-command
}

upgrade_both_planes() {
    local old_pods
    mapfile -t old_pods < <(pods_of data-plane && pods_of command-plane)
    upgrade_chart --set dataPlane.podAnnotations.upgraded=once,commandPlane.podAnnotations.upgraded=once
    kubectl wait --for delete "${old_pods[@]}" --timeout 2m
}

scale_to_three_replicas() {
    local address
    upgrade_chart --set dataPlane.replicas=3,commandPlane.replicas=3
    prints '3 3' kubectl get deployments mirage-data mirage-command \
        --output 'jsonpath={.items[*].status.readyReplicas}'
    for address in $(addresses_of command-plane); do
        eventually has_run_scripts "$address"
    done
}

has_run_scripts() {
    curl --silent --fail "http://$1:7431/metrics" | grep 'ExecService/.*"OK"'
}

# A workspace prefers one data plane, so this deletes each of them in turn.
delete_pods() {
    local pod
    kubectl delete --wait=false "$(pods_of command-plane | sed -n 1p)"
    for pod in $(pods_of data-plane); do
        kubectl delete "$pod"
        wait_for_rollout mirage-data
    done
}
