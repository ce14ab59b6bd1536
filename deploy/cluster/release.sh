# shellcheck shell=bash
# Installing a release as docs/operations.md says, and calling it from a pod.

CHART=$DEPLOY/helm/mirage
MANIFESTS=$DEPLOY/cluster/manifests

# prepare_namespace NAME: makes it the current one, with the chart's Secrets and the pod `client`.
prepare_namespace() {
    local namespace=$1
    local part names
    kubectl create namespace "$namespace"
    kubectl label namespace "$namespace" pod-security.kubernetes.io/enforce=restricted
    kubectl config set-context --current --namespace "$namespace"

    ADMIN_TOKEN=$(openssl rand -hex 32)
    kubectl create secret generic mirage-auth \
        --from-literal admin-token="$ADMIN_TOKEN" --from-literal service-token="$(openssl rand -hex 32)"

    make_authority mirage-ca
    for part in data command review client; do
        names=DNS:mirage-$part.$namespace.svc,DNS:mirage-$part-replicas.$namespace.svc
        issue_certificate mirage-ca "$part" "$names"
        kubectl create secret generic "mirage-$part-tls" \
            --from-file tls.crt="$part.crt" --from-file tls.key="$part.key" --from-file ca.crt=mirage-ca.crt
    done
}

# install_chart VALUES: also starts the pod `client`, with the URLs that Helm prints.
install_chart() {
    helm install mirage "$CHART" --values "$MANIFESTS/common.values.yaml" --values "$MANIFESTS/$1" \
        --wait --timeout 5m >notes
    grep -oE 'MIRAGE_[A-Z]+_URL=\S+' notes >urls
    kubectl create configmap mirage-urls --from-env-file urls
    kubectl apply --filename "$MANIFESTS/client.yaml"
    kubectl wait --for condition=Ready pod/client --timeout 2m
}

run_helm_test() {
    helm test mirage --timeout 2m >/dev/null
}

# in_client COMMAND...: there, `mirage` signs in with the pod's service account.
in_client() {
    timeout 2m kubectl exec client --container client -- "$@"
}

# with_token TOKEN COMMAND...
with_token() {
    in_client /tools/busybox env -u MIRAGE_TOKEN_FILE MIRAGE_TOKEN="$1" "${@:2}"
}

as_admin() {
    with_token "$ADMIN_TOKEN" "$@"
}

# pods_of COMPONENT: the names of its pods.
pods_of() {
    kubectl get pods --selector "app.kubernetes.io/component=$1" --output name
}

wait_for_rollout() {
    kubectl rollout status "deployment/$1" --timeout 5m >/dev/null
}

# addresses_of COMPONENT: the addresses of its pods.
addresses_of() {
    kubectl get pods --selector "app.kubernetes.io/component=$1" --output 'jsonpath={.items[*].status.podIP}'
}
