#!/usr/bin/env bash
# The first process in the namespaces that `run` makes. It starts the cluster, and runs the checks.
set -euo pipefail
shopt -s inherit_errexit

if (($$ != 1)); then
    echo "start this with deploy/cluster/run, which makes its namespaces" >&2
    exit 2
fi

DEPLOY=$(realpath "$(dirname "$0")/..")
export DEPLOY
export WORK=/var/lib/cluster
export HOME=$WORK
export KUBECONFIG=$WORK/kubeconfig
export NODE_ADDRESS=10.200.0.1

source "$DEPLOY/cluster/steps.sh"
source "$DEPLOY/cluster/node.sh"
source "$DEPLOY/cluster/images.sh"
source "$DEPLOY/cluster/release.sh"
source "$DEPLOY/cluster/checks/single.sh"
source "$DEPLOY/cluster/checks/replicated.sh"
source "$DEPLOY/cluster/checks/monitoring.sh"

step isolate_node
trap explain_failure EXIT
step start_control_plane
step start_node
step build_images
step wait_for_node

if (($#)); then
    "$@"
    exit
fi
check_single_mode
check_replicated_mode
check_monitoring
step echo passed
