{{- /* `helm test`: one script through both planes, in a workspace that is deleted afterwards. */}}
{{- $planes := include "mirage.planes" . | fromYaml }}
{{- $tls := .Values.tls }}
apiVersion: batch/v1
kind: Job
metadata:
  name: {{ include "mirage.name" . }}-test
  labels: {{- include "mirage.testLabels" . | nindent 4 }}
  annotations:
    helm.sh/hook: test
    # A job that has failed stays, for its log.
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  backoffLimit: 0
  activeDeadlineSeconds: 240
  template:
    metadata:
      labels: {{- include "mirage.testLabels" . | nindent 8 }}
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson .Values.commandPlane.nodeSelector }}
      tolerations: {{ toJson .Values.commandPlane.tolerations }}
      securityContext: {{- include "mirage.podSecurity" . | nindent 8 }}
      containers:
        - name: test
          image: "{{ required "set image.repository" .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [mirage, run]
          args:
            - --mount=memory@write:/test
            # The file is too large for the database, so it goes to the volume or the bucket.
            - seq 300000 > /test/numbers && grep -x 300000 /test/numbers
          env:
            - {name: MIRAGE_DATA_URL, value: {{ include "mirage.url" (list . $planes.data) | quote }}}
            - {name: MIRAGE_COMMAND_URL, value: {{ include "mirage.url" (list . $planes.command) | quote }}}
            - name: MIRAGE_TOKEN
              valueFrom:
                secretKeyRef: {name: {{ quote .Values.authSecret }}, key: admin-token}
            {{- if $tls.enabled }}
            - {name: MIRAGE_CA_CERT, value: /run/mirage/tls/ca.crt}
            {{- end }}
            {{- if $tls.mutual }}
            - {name: MIRAGE_CLIENT_CERT, value: /run/mirage/tls/tls.crt}
            - {name: MIRAGE_CLIENT_KEY, value: /run/mirage/tls/tls.key}
            {{- end }}
          resources:
            requests: {cpu: 100m, memory: 128Mi}
            limits: {memory: 512Mi}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          {{- if $tls.enabled }}
          volumeMounts:
            - {name: tls, mountPath: /run/mirage/tls, readOnly: true}
      volumes:
        - name: tls
          secret:
            secretName: {{ quote .Values.commandPlane.tlsSecret }}
            {{- if not $tls.mutual }}
            items: [{key: ca.crt, path: ca.crt}]
            {{- end }}
          {{- end }}
