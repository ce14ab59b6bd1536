# What both modes are installed with. No security setting is loosened.
image: {repository: localhost/mirage, tag: test, pullPolicy: Never}

dataPlane:
  # The set-up of docs/operations.md, for clients that sign in with their service account.
  automountServiceAccountToken: true
  config:
    auth:
      jwt:
        - issuer: https://kubernetes.default.svc.cluster.local
          audience: mirage
          jwks:
            url: https://kubernetes.default.svc/openid/v1/jwks
            ca_file: /var/run/secrets/kubernetes.io/serviceaccount/ca.crt
            token_file: /var/run/secrets/kubernetes.io/serviceaccount/token
          subjects:
            - {subject: "system:serviceaccount:single:agent", tenant: acme, rights: [read, write, exec]}
            - {subject: "system:serviceaccount:replicated:agent", tenant: acme, rights: [read, write, exec, publish]}
  # All the pods must fit on two cores, and the cluster has no metrics server.
  resources: &small
    requests: {cpu: 50m, memory: 256Mi}
  autoscaling: {enabled: false}

commandPlane:
  resources: *small
  autoscaling: {enabled: false}
