{{- $name := include "redoflow.fullname" . -}}
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  labels: {{- include "redoflow.labels" . | nindent 4 }}
spec:
  clusterIP: None
  # A pod that is not ready is the one whose metrics matter.
  publishNotReadyAddresses: true
  selector: {{- include "redoflow.selector" . | nindent 4 }}
  ports: [{name: http, port: 8080, targetPort: http}]
{{- if .Values.serviceMonitor.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ $name }}
  labels: {{- merge (include "redoflow.labels" . | fromYaml) .Values.serviceMonitor.labels | toYaml | nindent 4 }}
spec:
  selector:
    matchLabels: {{- include "redoflow.selector" . | nindent 6 }}
  endpoints: [{port: http, path: /metrics}]
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  labels: {{- merge (include "redoflow.labels" . | fromYaml) .Values.prometheusRule.labels | toYaml | nindent 4 }}
spec:
  {{- .Files.Get "files/alerts.yaml" | replace `job="redoflow"` (printf "job=%q, namespace=%q" $name .Release.Namespace) | nindent 2 }}
{{- end }}
{{- if .Values.dashboard.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}-dashboard
  labels: {{- merge (include "redoflow.labels" . | fromYaml) .Values.dashboard.labels | toYaml | nindent 4 }}
data:
  redoflow.json: {{ .Files.Get "files/dashboard.json" | toJson }}
{{- end }}
