{{- define "redoflow.serve" -}}
args: [serve, {{ .service }}, -c, /etc/redoflow/redoflow.yaml, --listen, ":8080", --log-json, --log-level, {{ .logLevel }}]
ports: [{name: http, containerPort: 8080}]
livenessProbe: {httpGet: {path: /healthz, port: http}, periodSeconds: 10, timeoutSeconds: 5, failureThreshold: 6}
readinessProbe: {httpGet: {path: /readyz, port: http}, periodSeconds: 5, timeoutSeconds: 5}
{{- end }}

{{- range $service := include "redoflow.services" . | fromJsonArray }}
{{- $name := printf "%s-%s" (include "redoflow.fullname" $) $service }}
{{- $selector := set (include "redoflow.selector" $ | fromYaml) "app.kubernetes.io/component" $service }}
{{- $labels := merge (include "redoflow.labels" $ | fromYaml) $selector }}
{{- $container := include "redoflow.serve" (dict "service" $service "logLevel" $.Values.logLevel) | fromYaml }}
---
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  replicas: {{ index $.Values $service "replicas" }}
  # A new pod must stay up for a while before an old one goes, so that bad settings stop the rollout and not the pipeline.
  minReadySeconds: 10
  strategy: {type: RollingUpdate, rollingUpdate: {maxSurge: 1, maxUnavailable: 0}}
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
  template:
    metadata:
      labels: {{- merge dict $labels $.Values.podLabels | toYaml | nindent 8 }}
      annotations: {{- merge (dict "checksum/config" (include "redoflow.files" $ | sha256sum)) $.Values.podAnnotations | toYaml | nindent 8 }}
    spec:
      {{- include "redoflow.pod" (dict "root" $ "services" (list $service) "container" $container) | nindent 6 }}
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {{- toYaml $selector | nindent 14 }}
{{- if $.Values.podDisruptionBudget.enabled }}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: {{ $name }}
  labels: {{- toYaml $labels | nindent 4 }}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {{- toYaml $selector | nindent 6 }}
{{- end }}
{{- end }}
