{{/* Short enough for a label once "-transform" is added. */}}
{{- define "redoflow.fullname" -}}
{{- ternary .Release.Name (printf "%s-redoflow" .Release.Name) (contains "redoflow" .Release.Name) | trunc 53 | trimSuffix "-" -}}
{{- end -}}

{{- define "redoflow.selector" -}}
app.kubernetes.io/name: redoflow
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end -}}

{{- define "redoflow.labels" -}}
{{ include "redoflow.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | replace "+" "_" | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end -}}

{{- define "redoflow.claim" -}}
{{- .Values.persistence.existingClaim | default (printf "%s-files" (include "redoflow.fullname" .)) -}}
{{- end -}}
