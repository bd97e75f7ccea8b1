{{- with include "redoflow.services" . | fromJsonArray -}}
apiVersion: v1
kind: Pod
metadata:
  name: {{ include "redoflow.fullname" $ }}-check
  labels: {{- merge (include "redoflow.labels" $ | fromYaml) (dict "app.kubernetes.io/component" "check") $.Values.podLabels | toYaml | nindent 4 }}
  annotations: {{- merge (dict "helm.sh/hook" "test") $.Values.podAnnotations | toYaml | nindent 4 }}
spec:
  restartPolicy: Never
  {{- include "redoflow.pod" (dict "root" $ "services" . "container" (dict "args" (list "check" "-c" "/etc/redoflow/redoflow.yaml"))) | nindent 2 }}
{{- end }}
