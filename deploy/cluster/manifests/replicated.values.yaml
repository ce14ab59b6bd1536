mode: replicated
replicated: {blobs: "s3://staging/blobs"}
tls: {mutual: true}
# Ids that the image does not know, as OpenShift would choose.
runAs: {user: 1000660000, group: null, fsGroup: 1000660000}
dataPlane:
  replicas: 1
  podLabels: {example.com/team: agents}
  envFrom: [{secretRef: {name: aws}}]
  config:
    connections:
      lake: {source: "s3://lake", mode: write, tenants: [acme]}
commandPlane:
  replicas: 1
