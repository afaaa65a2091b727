{{- with .Values.autoscaler }}
{{- if .enabled }}
{{- if gt (int .minimum) (int .maximum) }}
{{- fail "autoscaler.minimum is above autoscaler.maximum." }}
{{- end }}
apiVersion: kubernetes.dask.org/v1
kind: DaskAutoscaler
metadata:
  name: {{ quote $.Release.Name }}
spec:
  cluster: {{ quote $.Release.Name }}
  minimum: {{ int .minimum }}
  maximum: {{ int .maximum }}
{{- end }}
{{- end }}
