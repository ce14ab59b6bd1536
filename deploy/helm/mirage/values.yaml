# The chart holds no secret: it names Secrets that you create. See docs/operations.md.

image:
  # Required. No image is published: build deploy/Dockerfile and push it.
  repository: ""
  # By default, the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
  pullSecrets: []

# single: one data plane on a volume, with no database.
# replicated: many data planes on PostgreSQL and a bucket.
mode: single

single:
  size: 100Gi
  storageClass: ""
  # A claim of your own, in place of the chart's.
  existingClaim: ""

replicated:
  # A Secret whose key `url` is postgres://USER:PASSWORD@HOST/DATABASE.
  metadataSecret: mirage-metadata
  # Required: s3://BUCKET/PREFIX for staged bytes.
  blobs: ""
  # The volume of each replica's cache. Keep it above --cache-disk, which is 4G.
  cacheSize: 10Gi

# A Secret with the keys `admin-token` and `service-token`. Authentication cannot be turned off.
authSecret: mirage-auth

tls:
  # Turn it off only where a mesh encrypts the traffic.
  enabled: true
  # Admit only clients with a certificate from `ca.crt`.
  mutual: false

# Serve /metrics for Prometheus, without TLS or authentication, to networkPolicy.monitors.
metrics: true

# "[::]" in an IPv6 cluster.
bindAddress: 0.0.0.0

# Whom the pods run as. Set each to null on OpenShift, which chooses them itself.
runAs:
  user: 65532
  group: 65532
  fsGroup: 65532

networkPolicy:
  enabled: true
  # Who may call the planes, and who may read their metrics. By default, this namespace's pods.
  clients:
    - podSelector: {}
  monitors:
    - podSelector: {}
  # Where the name servers are.
  dns:
    - namespaceSelector:
        matchLabels:
          kubernetes.io/metadata.name: kube-system
    # NodeLocal DNSCache and GKE's Cloud DNS answer on the node, where no selector reaches.
    - ipBlock: {cidr: 169.254.20.10/32}
    - ipBlock: {cidr: 169.254.169.254/32}
  # Only these ports of theirs are reached.
  dnsPorts: [53]
  # The command plane reaches only those and the data plane. Add rules for `curl` or a collector.
  commandPlaneEgress: []

dataPlane:
  # A Secret with `tls.crt`, `tls.key` and `ca.crt`, as cert-manager makes it.
  tlsSecret: mirage-data-tls
  # The file for --config: tenants, connections, allowed hosts and more credentials.
  config: {}
  # Claims that any caller may mount, as {claimName, mountPath}. Replicas must all see the same files.
  directories: []
  # More arguments, variables, sources of variables (such as a secretRef with AWS keys) and volumes.
  args: []
  env: []
  envFrom: []
  volumes: []
  volumeMounts: []
  # For a cloud role that reaches S3.
  serviceAccountAnnotations: {}
  # Gives the pods their service account's token, with which `auth.jwt` fetches the cluster's keys.
  automountServiceAccountToken: false
  # These two count only in the mode `replicated`.
  replicas: 3
  autoscaling: {enabled: true, maxReplicas: 10, cpuPercent: 70}
  drainSeconds: 60
  serviceType: ClusterIP
  resources:
    requests: {cpu: 500m, memory: 1Gi}
    limits: {memory: 2Gi}
  scratchSize: 4Gi
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []

commandPlane:
  tlsSecret: mirage-command-tls
  # The file for --config: limits. Keep max_total_memory under the limit on memory below.
  config:
    max_total_memory: 2G
  # Lets the pods make sandboxes for real programs. That loosens them: see docs/programs.md.
  programs:
    enabled: false
    # A runtime with a kernel of its own, such as gVisor or Kata. Use one if code may be hostile.
    runtimeClassName: ""
    # The resource by which a device plugin gives a pod /dev/fuse, unless the runtime has that.
    fuseResource: ""
    # Gives the pod a user namespace and an unmasked /proc. Turn it off if the runtime masks nothing.
    unmaskProc: true
    # The tag of an image built with `--target programs`. By default, image.tag.
    imageTag: ""
  args: []
  env: []
  envFrom: []
  volumes: []
  volumeMounts: []
  serviceAccountAnnotations: {}
  # With autoscaling, the least.
  replicas: 2
  autoscaling: {enabled: true, maxReplicas: 20, cpuPercent: 70}
  # How long a running script has once its pod is told to stop.
  drainSeconds: 300
  serviceType: ClusterIP
  resources:
    requests: {cpu: "1", memory: 1Gi}
    limits: {memory: 3Gi}
  # What sort and its like may spill.
  scratchSize: 20Gi
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []

# The review page, at which people sign in with their tokens. See docs/review-page.md.
review:
  enabled: false
  # Required: each URL at which browsers reach it, such as https://review.example.com.
  origins: []
  # Its own certificate, and the `ca.crt` of the planes. Under tls.mutual it must be good for a client too.
  tlsSecret: mirage-review-tls
  # Turn it off behind an ingress that ends TLS and speaks plain HTTP to the pods.
  serveTls: true
  # Who may reach the page, such as an ingress controller. By default, this namespace's pods.
  clients:
    - podSelector: {}
  replicas: 1
  serviceType: ClusterIP
  resources:
    requests: {cpu: 100m, memory: 128Mi}
    limits: {memory: 2Gi}
  podLabels: {}
  podAnnotations: {}
  nodeSelector: {}
  tolerations: []
