# An agent's pod. It holds no token of Mirage's, only those of its service account.
apiVersion: v1
kind: ServiceAccount
metadata: {name: agent}
---
apiVersion: v1
kind: Pod
metadata: {name: client}
spec:
  serviceAccountName: agent
  enableServiceLinks: false
  terminationGracePeriodSeconds: 1
  securityContext:
    runAsNonRoot: true
    seccompProfile: {type: RuntimeDefault}
  initContainers:
    # Mirage's image has no shell.
    - name: tools
      image: localhost/busybox:latest
      imagePullPolicy: Never
      command: [cp, /bin/busybox, /tools]
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      volumeMounts: [{name: tools, mountPath: /tools}]
  containers:
    - name: client
      image: localhost/mirage:test
      imagePullPolicy: Never
      command: [/tools/busybox, sleep, "86400"]
      envFrom: [{configMapRef: {name: mirage-urls}}]
      env:
        - {name: MIRAGE_TOKEN_FILE, value: /run/identity/token}
        - {name: MIRAGE_CA_CERT, value: /run/tls/ca.crt}
        - {name: MIRAGE_CLIENT_CERT, value: /run/tls/tls.crt}
        - {name: MIRAGE_CLIENT_KEY, value: /run/tls/tls.key}
      securityContext:
        allowPrivilegeEscalation: false
        capabilities: {drop: [ALL]}
      volumeMounts:
        - {name: tools, mountPath: /tools}
        - {name: identity, mountPath: /run/identity}
        - {name: tls, mountPath: /run/tls}
  volumes:
    - {name: tools, emptyDir: {}}
    - name: identity
      projected:
        sources: [{serviceAccountToken: {audience: mirage, path: token}}]
    - name: tls
      secret: {secretName: mirage-client-tls}
