{{/* The start of every name. It leaves room for "-command-replicas". */}}
{{- define "mirage.name" -}}
{{- ternary .Release.Name (printf "%s-mirage" .Release.Name) (contains "mirage" .Release.Name) | trunc 46 | trimSuffix "-" -}}
{{- end -}}

{{/* The two planes, as YAML. Each has its own values, and what the chart derives for it. */}}
{{- define "mirage.planes" -}}
{{- range $role, $port := dict "data" 7410 "command" 7411 }}
{{ $role }}:
  role: {{ $role }}
  name: {{ include "mirage.name" $ }}-{{ $role }}
  port: {{ $port }}
  healthPort: {{ add $port 10 }}
  metricsPort: {{ add $port 20 }}
  alone: {{ and (eq $role "data") (eq $.Values.mode "single") }}
  values: {{ get $.Values (printf "%sPlane" $role) | toJson }}
  selector: &{{ $role }}
    app.kubernetes.io/name: mirage
    app.kubernetes.io/instance: {{ $.Release.Name | quote }}
    app.kubernetes.io/component: {{ $role }}-plane
  labels:
    <<: *{{ $role }}
    app.kubernetes.io/version: {{ $.Chart.AppVersion | quote }}
    app.kubernetes.io/managed-by: {{ $.Release.Service }}
{{- end }}
{{- end -}}

{{/* The review page, as YAML: its name, its port and its labels. */}}
{{- define "mirage.review" -}}
name: {{ include "mirage.name" . }}-review
port: 7415
selector: &review
  app.kubernetes.io/name: mirage
  app.kubernetes.io/instance: {{ .Release.Name | quote }}
  app.kubernetes.io/component: review
labels:
  <<: *review
  app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
  app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "mirage.metadata" -}}
name: {{ .name }}
labels: {{- toYaml .labels | nindent 2 }}
{{- end -}}

{{/* The URL of a plane, given as (list $ PLANE). A lone pod is best found by its service's steady address. */}}
{{- define "mirage.url" -}}
{{- $root := first . }}{{ $plane := last . -}}
{{ ternary "https" "http" $root.Values.tls.enabled }}://{{ $plane.name }}{{ ternary "" "-replicas" $plane.alone }}.{{ $root.Release.Namespace }}.svc:{{ $plane.port }}
{{- end -}}
