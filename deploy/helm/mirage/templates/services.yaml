{{- range $plane := include "mirage.planes" . | fromYaml }}
{{- range $suffix := list "" "-replicas" }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $plane.name }}{{ $suffix }}
  labels: {{- toYaml $plane.labels | nindent 4 }}
spec:
  {{- if $suffix }}
  # Its name resolves to every ready pod, and clients choose among them.
  clusterIP: None
  {{- else }}
  type: {{ $plane.values.serviceType }}
  {{- end }}
  selector: {{- toYaml $plane.selector | nindent 4 }}
  ports:
    - {name: grpc, port: {{ $plane.port }}, targetPort: grpc}
{{- end }}
{{- end }}
