{{- $planes := include "mirage.planes" . | fromYaml }}
{{- $tls := .Values.tls }}
{{- $drainDelay := 5 }}
{{- range $plane := $planes }}
{{- $isData := eq .role "data" }}
{{- $programs := dict }}
{{- if (.values.programs).enabled }}
{{- $programs = .values.programs }}
{{- if not (or $programs.fuseResource $programs.runtimeClassName) }}
{{- fail "programs need /dev/fuse: set commandPlane.programs.fuseResource or runtimeClassName" }}
{{- end }}
{{- end }}
{{- $resources := deepCopy .values.resources }}
{{- with $programs.fuseResource }}
{{- $resources = merge $resources (dict "limits" (dict . 1)) }}
{{- end }}
---
apiVersion: apps/v1
kind: Deployment
metadata: {{- include "mirage.metadata" . | nindent 2 }}
spec:
  {{- if .alone }}
  replicas: 1
  strategy: {type: Recreate}
  {{- else }}
  {{- if not .values.autoscaling.enabled }}
  replicas: {{ .values.replicas }}
  {{- end }}
  strategy:
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  # Clients must learn of a new pod before an old one goes, and cluster DNS caches for 30 seconds.
  minReadySeconds: 40
  {{- end }}
  selector:
    matchLabels: {{- toYaml .selector | nindent 6 }}
  template:
    metadata:
      labels: {{- merge (dict) .labels (.values.podLabels | default dict) | toYaml | nindent 8 }}
      annotations:
        checksum/config: {{ toYaml .values.config | sha256sum | quote }}
        prometheus.io/scrape: {{ quote $.Values.metrics }}
        prometheus.io/port: {{ .metricsPort | quote }}
        {{- with .values.podAnnotations }}
        {{- toYaml . | nindent 8 }}
        {{- end }}
    spec:
      serviceAccountName: {{ .name }}
      {{- with $programs.runtimeClassName }}
      runtimeClassName: {{ quote . }}
      {{- end }}
      {{- if $programs.unmaskProc }}
      hostUsers: false
      {{- end }}
      automountServiceAccountToken: {{ .values.automountServiceAccountToken | default false }}
      # Their variables would start with MIRAGE_, like the servers' own.
      enableServiceLinks: false
      terminationGracePeriodSeconds: {{ add $drainDelay .values.drainSeconds 10 }}
      imagePullSecrets: {{ toJson $.Values.image.pullSecrets }}
      nodeSelector: {{ toJson .values.nodeSelector }}
      tolerations: {{ toJson .values.tolerations }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- toYaml .selector | nindent 14 }}
      securityContext: {{- include "mirage.podSecurity" $ | nindent 8 }}
      containers:
        - name: {{ .role }}-plane
          image: "{{ required "set image.repository" $.Values.image.repository }}:{{ $programs.imageTag | default $.Values.image.tag | default $.Chart.AppVersion }}"
          imagePullPolicy: {{ $.Values.image.pullPolicy }}
          command: [mirage-{{ .role }}-plane]
          args:
            - --listen={{ $.Values.bindAddress }}:{{ .port }}
            - --health-listen={{ $.Values.bindAddress }}:{{ .healthPort }}
            {{- if $.Values.metrics }}
            - --metrics-listen={{ $.Values.bindAddress }}:{{ .metricsPort }}
            {{- end }}
            - --drain-delay={{ $drainDelay }}
            - --drain-deadline={{ .values.drainSeconds }}
            - --config=/run/mirage/config/config.yaml
            - --service-token-file=/run/mirage/auth/service-token
            {{- if $tls.enabled }}
            - --tls-cert=/run/mirage/tls/tls.crt
            - --tls-key=/run/mirage/tls/tls.key
            {{- end }}
            {{- if $tls.mutual }}
            - --tls-client-ca=/run/mirage/tls/ca.crt
            {{- end }}
            {{- if $isData }}
            - --admin-token-file=/run/mirage/auth/admin-token
            - --state=/var/lib/mirage
            {{- if not .alone }}
            - --blobs={{ required "set replicated.blobs" $.Values.replicated.blobs }}
            {{- end }}
            {{- range .values.directories }}
            - --allow-local={{ .mountPath }}
            {{- if not $plane.alone }}
            - --shared-volume={{ .mountPath }}
            {{- end }}
            {{- end }}
            {{- else }}
            - --data-plane={{ include "mirage.url" (list $ $planes.data) }}
            {{- if $tls.enabled }}
            - --ca-cert=/run/mirage/tls/ca.crt
            {{- end }}
            {{- if $tls.mutual }}
            - --client-cert=/run/mirage/tls/tls.crt
            - --client-key=/run/mirage/tls/tls.key
            {{- end }}
            {{- end }}
            {{- range .values.args }}
            - {{ quote . }}
            {{- end }}
          env:
            - {name: TMPDIR, value: /var/tmp}
            {{- if and $isData (not .alone) }}
            - name: MIRAGE_METADATA
              valueFrom:
                secretKeyRef: {name: {{ quote $.Values.replicated.metadataSecret }}, key: url}
            {{- end }}
            {{- range .values.env }}
            - {{ toJson . }}
            {{- end }}
          envFrom: {{ toJson .values.envFrom }}
          ports:
            - {name: grpc, containerPort: {{ .port }}}
            - {name: health, containerPort: {{ .healthPort }}}
            - {name: metrics, containerPort: {{ .metricsPort }}}
          startupProbe:
            grpc: {port: {{ .healthPort }}, service: liveness}
            periodSeconds: 2
            failureThreshold: 150
          livenessProbe:
            grpc: {port: {{ .healthPort }}, service: liveness}
            timeoutSeconds: 5
            failureThreshold: 6
          readinessProbe:
            grpc: {port: {{ .healthPort }}}
            periodSeconds: 2
            timeoutSeconds: 2
          resources: {{ toJson $resources }}
          securityContext:
            readOnlyRootFilesystem: true
            allowPrivilegeEscalation: false
            capabilities: {drop: [ALL]}
            {{- if $programs }}
            # The runtime's default profiles refuse new namespaces and mounts.
            seccompProfile: {type: Unconfined}
            appArmorProfile: {type: Unconfined}
            {{- end }}
            {{- if $programs.unmaskProc }}
            procMount: Unmasked
            {{- end }}
          volumeMounts:
            - {name: config, mountPath: /run/mirage/config, readOnly: true}
            - {name: auth, mountPath: /run/mirage/auth, readOnly: true}
            - {name: scratch, mountPath: /var/tmp}
            {{- if $tls.enabled }}
            - {name: tls, mountPath: /run/mirage/tls, readOnly: true}
            {{- end }}
            {{- if $isData }}
            - {name: state, mountPath: /var/lib/mirage}
            {{- end }}
            {{- range $index, $_ := .values.directories }}
            - {name: directory-{{ $index }}, mountPath: {{ quote .mountPath }}}
            {{- end }}
            {{- range .values.volumeMounts }}
            - {{ toJson . }}
            {{- end }}
      volumes:
        - name: config
          configMap: {name: {{ .name }}}
        - name: auth
          secret:
            secretName: {{ quote $.Values.authSecret }}
            items:
              - {key: service-token, path: service-token}
              {{- if $isData }}
              - {key: admin-token, path: admin-token}
              {{- end }}
        - name: scratch
          emptyDir: {sizeLimit: {{ .values.scratchSize }}}
        {{- if $tls.enabled }}
        - name: tls
          secret: {secretName: {{ quote .values.tlsSecret }}}
        {{- end }}
        {{- if .alone }}
        - name: state
          persistentVolumeClaim: {claimName: {{ $.Values.single.existingClaim | default .name | quote }}}
        {{- else if $isData }}
        - name: state
          emptyDir: {sizeLimit: {{ $.Values.replicated.cacheSize }}}
        {{- end }}
        {{- range $index, $_ := .values.directories }}
        - name: directory-{{ $index }}
          persistentVolumeClaim: {claimName: {{ quote .claimName }}}
        {{- end }}
        {{- range .values.volumes }}
        - {{ toJson . }}
        {{- end }}
{{- end }}
