# shellcheck shell=bash
# The cluster: Kubernetes' own servers, containerd and CoreDNS, as processes on one node.

SERVICE_RANGE=10.96.0.0/24
POD_RANGE=10.244.0.0/24

isolate_node() {
    local directory
    for directory in /run /var/lib /var/log /var/tmp /var/cache; do
        mount -t tmpfs -o mode=755 none "$directory"
    done
    mount -t tmpfs none /dev/shm
    mkdir -p "$WORK"
    cd "$WORK" || exit
    hostname node

    # A bridge with no ports holds the node's address. There is no default route.
    ip link set lo up
    ip link add node0 type bridge
    ip address add "$NODE_ADDRESS/24" dev node0
    ip link set node0 up
    ip route add "$SERVICE_RANGE" dev node0

    # On a systemd machine this is a link into /run, which is empty now.
    local resolver
    resolver=$(realpath --canonicalize-missing /etc/resolv.conf)
    if [[ $resolver == /run/* ]]; then
        install -D /dev/null "$resolver"
    fi
    cover "$resolver" "nameserver $NODE_ADDRESS"$'\n'"search cluster.local"

    # The kubelet wants these values, which are the whole machine's. It is shown private files instead.
    cover /proc/sys/vm/overcommit_memory 1
    cover /proc/sys/vm/panic_on_oom 0
    cover /proc/sys/kernel/panic 10
    cover /proc/sys/kernel/panic_on_oops 1
    cover /proc/sys/kernel/keys/root_maxkeys 1000000
    cover /proc/sys/kernel/keys/root_maxbytes 25000000
}

# cover PATH TEXT: within this mount namespace, the file reads as that text.
cover() {
    local file
    file=$(mktemp -p "$WORK")
    echo "$2" >"$file"
    mount --bind "$file" "$1"
}

# make_authority NAME: writes NAME.crt and NAME.key.
make_authority() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 1 \
        -subj "/CN=$1" -keyout "$1.key" -out "$1.crt" 2>>/var/log/openssl.log
}

# issue_certificate AUTHORITY NAME ALTERNATIVE_NAMES: writes NAME.crt and NAME.key.
issue_certificate() {
    openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -noenc -days 1 \
        -CA "$1.crt" -CAkey "$1.key" -subj "/CN=$2" -keyout "$2.key" -out "$2.crt" \
        -addext basicConstraints=CA:FALSE -addext "subjectAltName=$3" 2>>/var/log/openssl.log
}

start_control_plane() {
    local token
    token=$(openssl rand -hex 32)
    echo "$token,admin,1,system:masters" >tokens.csv
    make_authority cluster-ca
    issue_certificate cluster-ca apiserver "IP:$NODE_ADDRESS,DNS:kubernetes.default.svc"
    openssl genrsa -out service-accounts.key 2048
    {
        kubectl config set-cluster local --server "https://$NODE_ADDRESS:6443" \
            --certificate-authority "$WORK/cluster-ca.crt"
        kubectl config set-credentials admin --token "$token"
        kubectl config set-context local --cluster local --user admin
        kubectl config use-context local
    } >/dev/null

    start etcd etcd --data-dir etcd --unsafe-no-fsync
    start apiserver kube-apiserver --etcd-servers http://127.0.0.1:2379 \
        --bind-address "$NODE_ADDRESS" --advertise-address "$NODE_ADDRESS" \
        --tls-cert-file apiserver.crt --tls-private-key-file apiserver.key \
        --token-auth-file tokens.csv --authorization-mode RBAC \
        --service-account-issuer https://kubernetes.default.svc.cluster.local \
        --service-account-key-file service-accounts.key \
        --service-account-signing-key-file service-accounts.key \
        --service-cluster-ip-range "$SERVICE_RANGE" --kubelet-preferred-address-types InternalIP
    eventually kubectl get --raw /readyz

    start controller-manager kube-controller-manager --kubeconfig "$KUBECONFIG" \
        --leader-elect=false --secure-port 0 --root-ca-file cluster-ca.crt \
        --flex-volume-plugin-dir "$WORK/volume-plugins"
    start scheduler kube-scheduler --kubeconfig "$KUBECONFIG" --leader-elect=false --secure-port 0
}

start_node() {
    local file
    mkdir cni
    for file in containerd.toml kubelet.yaml Corefile cni/pods.conflist; do
        sed -e "s|@TOOLS@|$TOOLS|; s|@WORK@|$WORK|" \
            -e "s|@NODE_ADDRESS@|$NODE_ADDRESS|; s|@POD_RANGE@|$POD_RANGE|" \
            "$DEPLOY/cluster/config/${file#cni/}" >"$file"
    done

    start containerd containerd --config containerd.toml
    eventually ctr version
    start kubelet kubelet --config kubelet.yaml --kubeconfig "$KUBECONFIG" --node-ip "$NODE_ADDRESS"
    # The zeros keep it from changing the machine's connection tracking.
    start proxy kube-proxy --kubeconfig "$KUBECONFIG" --cluster-cidr "$POD_RANGE" --oom-score-adj 0 \
        --conntrack-max-per-core 0 --conntrack-tcp-timeout-established 0 \
        --conntrack-tcp-timeout-close-wait 0 --iptables-localhost-nodeports=false
    start coredns coredns -conf Corefile
}

wait_for_node() {
    eventually kubectl wait --for condition=Ready node/node --timeout 5s
    eventually getent hosts kubernetes.default.svc
}
