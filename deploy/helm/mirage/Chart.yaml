apiVersion: v2
name: mirage
description: One filesystem and one shell over S3 and directories, for fleets of agents
type: application
version: 0.1.0
appVersion: 0.1.0
# gRPC probes are stable from here on.
kubeVersion: ">=1.27.0-0"
