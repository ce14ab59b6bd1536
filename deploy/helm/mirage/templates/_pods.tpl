{{/* The security context of every pod. An id that is null is left for the cluster to choose. */}}
{{- define "mirage.podSecurity" -}}
runAsNonRoot: true
{{- with (.Values.runAs).user }}
runAsUser: {{ int64 . }}
{{- end }}
{{- with (.Values.runAs).group }}
runAsGroup: {{ int64 . }}
{{- end }}
{{- with (.Values.runAs).fsGroup }}
fsGroup: {{ int64 . }}
{{- end }}
fsGroupChangePolicy: OnRootMismatch
seccompProfile: {type: RuntimeDefault}
{{- end -}}

{{/* The egress rule that lets a pod look names up. */}}
{{- define "mirage.dnsRule" -}}
- to: {{ toJson .Values.networkPolicy.dns }}
  ports:
    {{- range .Values.networkPolicy.dnsPorts }}
    - {port: {{ . }}, protocol: UDP}
    - {port: {{ . }}, protocol: TCP}
    {{- end }}
{{- end -}}

{{/* The labels of the pod that `helm test` runs. */}}
{{- define "mirage.testLabels" -}}
app.kubernetes.io/name: mirage
app.kubernetes.io/instance: {{ .Release.Name | quote }}
app.kubernetes.io/component: test
{{- end -}}
