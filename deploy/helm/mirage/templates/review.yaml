{{- /* The review page. It holds no token: each call is made with that of the person who has signed in. */}}
{{- if .Values.review.enabled }}
{{- $page := include "mirage.review" . | fromYaml }}
{{- $planes := include "mirage.planes" . | fromYaml }}
{{- $review := .Values.review }}
{{- $tls := .Values.tls }}
{{- if not $review.origins }}
{{- fail "set review.origins to the URLs at which browsers reach the page" }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "mirage.metadata" $page | nindent 2 }}
spec:
  replicas: {{ $review.replicas }}
  selector:
    matchLabels: {{- toYaml $page.selector | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (dict) $page.labels ($review.podLabels | default dict) | toYaml | nindent 8 }}
      annotations: {{ toJson $review.podAnnotations }}
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      imagePullSecrets: {{ toJson .Values.image.pullSecrets }}
      nodeSelector: {{ toJson $review.nodeSelector }}
      tolerations: {{ toJson $review.tolerations }}
      securityContext: {{- include "mirage.podSecurity" $ | nindent 8 }}
      containers:
        - name: review
          image: "{{ required "set image.repository" .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}"
          imagePullPolicy: {{ .Values.image.pullPolicy }}
          command: [mirage]
          args:
            - review
            - --auth
            - --listen={{ .Values.bindAddress }}:{{ $page.port }}
            {{- range $review.origins }}
            - {{ printf "--origin=%s" . | quote }}
            {{- end }}
            {{- if and $tls.enabled $review.serveTls }}
            - --tls-cert=/run/mirage/tls/tls.crt
            - --tls-key=/run/mirage/tls/tls.key
            {{- end }}
          env:
            - {name: MIRAGE_DATA_URL, value: {{ include "mirage.url" (list . $planes.data) | quote }}}
            - {name: MIRAGE_COMMAND_URL, value: {{ include "mirage.url" (list . $planes.command) | quote }}}
            {{- if $tls.enabled }}
            - {name: MIRAGE_CA_CERT, value: /run/mirage/tls/ca.crt}
            {{- end }}
            {{- if $tls.mutual }}
            - {name: MIRAGE_CLIENT_CERT, value: /run/mirage/tls/tls.crt}
            - {name: MIRAGE_CLIENT_KEY, value: /run/mirage/tls/tls.key}
            {{- end }}
          ports:
            - {name: http, containerPort: {{ $page.port }}}
          # A probe over HTTP would name the pod as its host, which the page refuses.
          readinessProbe:
            tcpSocket: {port: http}
            periodSeconds: 2
          resources: {{ toJson $review.resources }}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
          {{- if $tls.enabled }}
          volumeMounts:
            - {name: tls, mountPath: /run/mirage/tls, readOnly: true}
      volumes:
        - name: tls
          secret: {secretName: {{ quote $review.tlsSecret }}}
      {{- end }}
---
apiVersion: v1
kind: Service
metadata: {{- include "mirage.metadata" $page | nindent 2 }}
spec:
  type: {{ $review.serviceType }}
  selector: {{- toYaml $page.selector | nindent 4 }}
  ports:
    - {name: http, port: {{ $page.port }}, targetPort: http}
{{- if .Values.networkPolicy.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "mirage.metadata" $page | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- toYaml $page.selector | nindent 6 }}
  ingress:
    - from: {{ toJson $review.clients }}
      ports: [{port: {{ $page.port }}}]
  egress:
    {{- range $planes }}
    - to:
        - podSelector:
            matchLabels: {{- toYaml .selector | nindent 14 }}
      ports: [{port: {{ .port }}}]
    {{- end }}
    {{- include "mirage.dnsRule" $ | nindent 4 }}
  policyTypes: [Ingress, Egress]
{{- end }}
{{- end }}
