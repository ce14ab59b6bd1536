#!/usr/bin/env bash
# Installs what the cluster needs from Debian and conda-forge, mostly into the directory $1.
set -euo pipefail
tools=$1

installed=(buildah conntrack curl iproute2 iptables jq libseccomp2 openssh-client openssl postgresql)
# These are only unpacked. Installing them would start services, or replace Docker's runtime.
unpacked=(busybox-static containerd containernetworking-plugins prometheus runc)
# From 1.35 on, the kubelet refuses cgroup v1 by default.
from_conda=(kubernetes-{client,node,server}'=1.34' kubernetes-helm coredns etcd minio-server)
conda_programs=(kube{ctl,let} kube-{apiserver,controller-manager,proxy,scheduler} helm coredns etcd minio)

if ! dpkg -s "${installed[@]}" &>/dev/null; then
    apt-get update -qq
    DEBIAN_FRONTEND=noninteractive apt-get install -qq -y --no-install-recommends "${installed[@]}" >/dev/null
fi

wanted="${unpacked[*]} ${from_conda[*]}"
if [[ -f $tools/contents && $(<"$tools/contents") == "$wanted" ]]; then
    exit
fi
rm -rf "$tools"
mkdir -p "$tools"/{bin,debian,downloads}

cd "$tools/downloads"
apt-get update -qq
apt-get download -qq -o APT::Sandbox::User=root "${unpacked[@]}"
for package in *.deb; do
    dpkg --extract "$package" "$tools/debian"
done
cd "$tools"
rm -r downloads

micromamba create -q -y -p "$tools/conda" -c conda-forge "${from_conda[@]}"
ln -s "${conda_programs[@]/#/$tools/conda/bin/}" bin
echo "$wanted" >contents
