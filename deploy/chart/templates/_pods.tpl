{{/* A value as text. Helm reads every number as a float, which toString would write as 2.0240101e+07. */}}
{{- define "daskclust.text" -}}
{{ kindIs "string" . | ternary . (toJson .) }}
{{- end }}

{{/* What all pods share. Takes the root context and the values that place the pod. */}}
{{- define "daskclust.pod" -}}
{{- $values := .root.Values -}}
automountServiceAccountToken: false
enableServiceLinks: false
{{- with $values.serviceAccountName }}
serviceAccountName: {{ quote . }}
{{- end }}
imagePullSecrets: {{ toJson $values.imagePullSecrets }}
nodeSelector: {{ toJson .place.nodeSelector }}
tolerations: {{ toJson .place.tolerations }}
securityContext:
  runAsNonRoot: true
  runAsUser: 10001
  runAsGroup: 10001
  seccompProfile: {type: RuntimeDefault}
volumes:
  - {name: tmp, emptyDir: {}}
{{- end }}

{{/* What all containers share. It ends inside `env`, so that a caller can add to that. */}}
{{- define "daskclust.container" -}}
{{- $values := .root.Values -}}
image: {{ required "Set image to the one built from deploy/Dockerfile." $values.image | quote }}
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
volumeMounts:
  - {name: tmp, mountPath: /tmp}
resources:
  {{- range list "requests" "limits" }}
  {{ . }}: {cpu: {{ int $.cpus | quote }}, memory: "{{ int $.memory }}Mi"}
  {{- end }}
{{- if and .storage $values.s3.secretName }}
envFrom:
  - secretRef: {name: {{ quote $values.s3.secretName }}}
{{- end }}
env:
  {{- range $name, $value := dict "AWS_ENDPOINT_URL" $values.s3.endpoint "AWS_DEFAULT_REGION" $values.s3.region }}
  {{- if $value }}
  - {name: {{ $name }}, value: {{ quote $value }}}
  {{- end }}
  {{- end }}
  {{- range $name, $value := $values.env }}
  - {name: {{ quote $name }}, value: {{ include "daskclust.text" $value | quote }}}
  {{- end }}
  - {name: OPENBLAS_NUM_THREADS, value: "1"}
  - {name: MALLOC_TRIM_THRESHOLD_, value: "67108864"}
  - {name: MALLOC_MMAP_THRESHOLD_, value: "33554432"}
{{- end }}

{{/* The spec of a DaskCluster. */}}
{{- define "daskclust.cluster" -}}
{{- $scheduler := .Values.scheduler -}}
{{- $workers := .Values.workers -}}
scheduler:
  spec:
    {{- include "daskclust.pod" (dict "root" . "place" .Values) | nindent 4 }}
    containers:
      - name: scheduler
        command: [dask, scheduler]
        args:
          - --host={{ $scheduler.host }}
          - --port={{ $scheduler.port }}
          - --dashboard-address={{ $scheduler.host }}:{{ $scheduler.dashboardPort }}
        ports:
          - {name: tcp-comm, containerPort: {{ $scheduler.port }}, protocol: TCP}
          - {name: http-dashboard, containerPort: {{ $scheduler.dashboardPort }}, protocol: TCP}
        readinessProbe:
          httpGet: {path: /health, port: http-dashboard}
          periodSeconds: 2
        {{- include "daskclust.container" (dict "root" . "cpus" $scheduler.cpus "memory" $scheduler.memoryMiB) | nindent 8 }}
          - {name: DASK_DISTRIBUTED__SCHEDULER__ALLOWED_FAILURES, value: {{ quote $scheduler.allowedFailures }}}
  service:
    type: ClusterIP
    selector:
      dask.org/cluster-name: {{ quote .Release.Name }}
      dask.org/component: scheduler
    ports:
      - {name: tcp-comm, port: 8786, targetPort: tcp-comm, protocol: TCP}
      - {name: http-dashboard, port: 8787, targetPort: http-dashboard, protocol: TCP}
worker:
  replicas: {{ int $workers.replicas }}
  spec:
    {{- include "daskclust.pod" (dict "root" . "place" $workers) | nindent 4 }}
    containers:
      - name: worker
        command: [dask, worker]
        args:
          - $(DASK_SCHEDULER_ADDRESS)
          - --name=$(DASK_WORKER_NAME)
          - --host=$(POD_IP)
          - --dashboard-address=$(POD_IP):0
          - --no-dashboard
          - --nthreads={{ int $workers.threads }}
          - --memory-limit={{ div (mul (int $workers.memoryMiB) 95) 100 }}MiB
        {{- include "daskclust.container" (dict "root" . "cpus" $workers.threads "memory" $workers.memoryMiB "storage" true) | nindent 8 }}
          - {name: POD_IP, valueFrom: {fieldRef: {fieldPath: status.podIP}}}
{{- end }}
