{{- if .Values.networkPolicy.enabled }}
# Whoever reaches a Dask scheduler or worker can run code with its credentials.
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ quote .Release.Name }}
spec:
  podSelector:
    matchLabels:
      dask.org/cluster-name: {{ quote .Release.Name }}
  policyTypes: [Ingress]
  ingress:
    - from:
        - podSelector:
            matchLabels:
              dask.org/cluster-name: {{ quote .Release.Name }}
    - from:
        - namespaceSelector:
            matchLabels:
              kubernetes.io/metadata.name: {{ quote .Values.networkPolicy.operatorNamespace }}
          podSelector:
            matchLabels:
              app.kubernetes.io/name: dask-kubernetes-operator
        {{- if and .Values.networkPolicy.clientLabels (not .Values.job.data) }}
        - podSelector:
            matchLabels: {{ toJson .Values.networkPolicy.clientLabels }}
        {{- end }}
      ports:
        - {port: tcp-comm}
        - {port: http-dashboard}
{{- end }}
