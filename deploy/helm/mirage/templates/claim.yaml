{{- $data := (include "mirage.planes" . | fromYaml).data }}
{{- if and $data.alone (not .Values.single.existingClaim) }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata: {{- include "mirage.metadata" $data | nindent 2 }}
  # It holds unsynced changes, so it outlasts the release.
  annotations: {helm.sh/resource-policy: keep}
spec:
  accessModes: [ReadWriteOnce]
  {{- with .Values.single.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ .Values.single.size }}}
{{- end }}
