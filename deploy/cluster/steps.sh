# shellcheck shell=bash
# Running steps, asserting, and explaining a failure.

step() {
    printf '== [%d s] %s\n' "$SECONDS" "$*"
    "$@"
}

fail() {
    echo "FAILED: $*" >&2
    exit 1
}

# start NAME COMMAND...: runs a server until the cluster ends.
start() {
    local name=$1
    shift
    "$@" &>"/var/log/$name.log" &
}

# eventually COMMAND...: repeats it until it succeeds, for up to two minutes.
eventually() {
    local deadline=$((SECONDS + 120))
    local output
    until output=$("$@" 2>&1); do
        ((SECONDS < deadline)) || fail "$* never succeeded: $output"
        sleep 1
    done
}

# prints TEXT COMMAND...: it must succeed, and print exactly that.
prints() {
    local expected=$1
    local output
    shift
    output=$("$@") || fail "$* failed: $output"
    [[ $output == "$expected" ]] || fail "$* printed '$output', not '$expected'"
}

# is_refused REASON COMMAND...: it must fail, and give that reason.
is_refused() {
    local reason=$1
    local output
    shift
    if output=$("$@" 2>&1); then
        fail "$* succeeded"
    fi
    [[ $output == *"$reason"* ]] || fail "$* said '$output', not '$reason'"
}

# The logs end with the cluster, so this prints their last lines.
explain_failure() {
    local status=$?
    ((status != 0)) || return 0
    set +e
    tail -n 8 /var/log/*.log /var/log/pods/*/*/*.log | cut -c 1-300
    kubectl get events --all-namespaces --field-selector type=Warning --request-timeout 5s
    kubectl get pods --all-namespaces --request-timeout 5s
    exit "$status"
}
