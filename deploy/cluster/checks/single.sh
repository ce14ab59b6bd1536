# shellcheck shell=bash
# The mode `single`: signing in, TLS, the review page, and the volume.

check_single_mode() {
    prepare_namespace single >/dev/null
    mkdir /var/lib/state-volume
    kubectl apply --filename "$MANIFESTS/volume.yaml"
    step install_chart single.values.yaml
    step run_helm_test
    step a_pod_signs_in_with_its_service_account
    step tokens_are_checked
    step the_servers_certificate_is_checked
    step the_review_page_lists_workspaces
    step the_images_ssh_starts
    step staged_changes_outlast_the_data_planes_pod
    step helm_test_fails_without_a_data_plane
    helm uninstall mirage
}

a_pod_signs_in_with_its_service_account() {
    in_client mirage mount memory@write:/work --name job
    prints hello in_client mirage exec job 'echo hello | tee /work/greeting'
    in_client mirage observe log job --json >journal
    grep -q system:serviceaccount:single:agent journal || fail "the journal does not name the account"

    local token
    token=$(kubectl create token default --audience mirage)
    is_refused 'is granted nothing' with_token "$token" mirage exec job true
    token=$(kubectl create token agent --audience other)
    is_refused 'another audience' with_token "$token" mirage exec job true
}

tokens_are_checked() {
    local token
    token=$(as_admin mirage token create --tenant acme --rights read,exec)
    prints hello with_token "$token" mirage exec job 'cat /work/greeting'
    is_refused "lacks the right 'write'" with_token "$token" mirage exec job 'rm /work/greeting'
    is_refused 'does not know this credential' with_token mistaken mirage exec job true
}

the_servers_certificate_is_checked() {
    local other_authority=/var/run/secrets/kubernetes.io/serviceaccount/ca.crt
    is_refused UnknownIssuer in_client /tools/busybox env MIRAGE_CA_CERT=$other_authority mirage exec job true
}

the_review_page_lists_workspaces() {
    local page=https://mirage-review.single.svc:7415
    local curl=(curl --silent --show-error --max-time 30 --cacert mirage-ca.crt)
    local token reply
    reply=$("${curl[@]}" --fail "$page/")
    [[ $reply == *"<title>"* ]] || fail "the page is: $reply"

    token=$(as_admin mirage token create --tenant acme --rights read)
    reply=$("${curl[@]}" --request POST --oauth2-bearer "$token" "$page/api/workspaces")
    [[ $reply == *'"name":"job"'* ]] || fail "the page lists: $reply"
    reply=$("${curl[@]}" --request POST --oauth2-bearer mistaken "$page/api/workspaces")
    [[ $reply == *EKEYREJECTED* ]] || fail "a mistaken token got: $reply"
}

# So the Dockerfile has copied each library that it needs.
the_images_ssh_starts() {
    kubectl exec deployment/mirage-data -- ssh -V
}

staged_changes_outlast_the_data_planes_pod() {
    in_client mirage exec job 'seq 300000 > /work/numbers'
    kubectl delete "$(pods_of data-plane)"
    wait_for_rollout mirage-data
    prints 300000 in_client mirage exec job 'wc -l < /work/numbers'
}

helm_test_fails_without_a_data_plane() {
    local pod
    pod=$(pods_of data-plane)
    kubectl scale deployment/mirage-data --replicas 0
    kubectl wait --for delete "$pod" --timeout 2m
    is_refused Failed helm test mirage --timeout 2m
}
