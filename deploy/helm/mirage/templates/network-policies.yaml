{{- $planes := include "mirage.planes" . | fromYaml }}
{{- $policy := .Values.networkPolicy }}
{{- if $policy.enabled }}
{{- range $planes }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata: {{- include "mirage.metadata" . | nindent 2 }}
spec:
  podSelector:
    matchLabels: {{- toYaml .selector | nindent 6 }}
  ingress:
    - from: {{ toJson $policy.monitors }}
      ports: [{port: {{ .metricsPort }}}]
    - from: {{ toJson $policy.clients }}
      ports: [{port: {{ .port }}}]
    - from:
        - podSelector:
            matchLabels: {{- include "mirage.testLabels" $ | nindent 14 }}
      ports: [{port: {{ .port }}}]
  {{- if $.Values.review.enabled }}
    - from:
        - podSelector:
            matchLabels: {{- toYaml (include "mirage.review" $ | fromYaml).selector | nindent 14 }}
      ports: [{port: {{ .port }}}]
  {{- end }}
  {{- if eq .role "data" }}
    - from:
        - podSelector:
            matchLabels: {{- toYaml $planes.command.selector | nindent 14 }}
      ports: [{port: {{ .port }}}]
  policyTypes: [Ingress]
  {{- else }}
  # Scripts run here, so it gets no route to PostgreSQL or to the buckets.
  egress:
    - to:
        - podSelector:
            matchLabels: {{- toYaml $planes.data.selector | nindent 14 }}
      ports: [{port: {{ $planes.data.port }}}]
    {{- include "mirage.dnsRule" $ | nindent 4 }}
    {{- range $policy.commandPlaneEgress }}
    - {{ toJson . }}
    {{- end }}
  policyTypes: [Ingress, Egress]
  {{- end }}
{{- end }}
{{- end }}
