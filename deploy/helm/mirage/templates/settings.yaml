{{- range include "mirage.planes" . | fromYaml }}
---
apiVersion: v1
kind: ConfigMap
metadata: {{- include "mirage.metadata" . | nindent 2 }}
data:
  config.yaml: | {{- .values.config | default dict | toYaml | nindent 4 }}
---
apiVersion: v1
kind: ServiceAccount
metadata: {{- include "mirage.metadata" . | nindent 2 }}
  annotations: {{ toJson .values.serviceAccountAnnotations }}
{{- end }}
