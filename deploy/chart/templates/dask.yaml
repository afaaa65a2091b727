{{- if .Values.job.data }}
{{- $job := .Values.job }}
{{- $out := required "Set job.out to a URL. The job resumes from there." $job.out }}
{{- if not (and (contains "://" $job.data) (contains "://" $out)) }}
{{- fail "job.data and job.out must be URLs, such as s3://bucket/path: pods share no disk." }}
{{- end }}
apiVersion: kubernetes.dask.org/v1
kind: DaskJob
metadata:
  name: {{ quote .Release.Name }}
spec:
  job:
    spec:
      # A mistake in the arguments would fail for ever. To resume, install the release again.
      restartPolicy: Never
      {{- include "daskclust.pod" (dict "root" . "place" .Values) | nindent 6 }}
      containers:
        - name: runner
          command: [daskclust, fit]
          args:
            {{- $k := ternary (list "-k" $job.k) list (not (empty $job.k)) }}
            {{- range concat (list $job.data "--out" $out) $k $job.args }}
            # Kubernetes would expand $(NAME), and turns $$ back into $.
            - {{ include "daskclust.text" . | replace "$" "$$" | quote }}
            {{- end }}
          {{- include "daskclust.container" (dict "root" . "cpus" $job.cpus "memory" $job.memoryMiB "storage" true) | nindent 10 }}
            # The runner starts with the scheduler, whose image may still be on its way.
            - {name: DASK_DISTRIBUTED__COMM__TIMEOUTS__CONNECT, value: 600s}
  cluster:
    spec:
      {{- include "daskclust.cluster" . | nindent 6 }}
{{- else }}
apiVersion: kubernetes.dask.org/v1
kind: DaskCluster
metadata:
  name: {{ quote .Release.Name }}
spec:
  {{- include "daskclust.cluster" . | nindent 2 }}
{{- end }}
