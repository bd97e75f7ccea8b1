{{- $text := dict }}{{ $binary := dict }}
{{- range $path, $encoded := include "redoflow.files" . | fromJson }}
{{- /* YAML cannot carry GBK, a byte order mark or control characters as they are. */}}
{{- if regexMatch `[^\t\n\P{Cc}]|[\x{2028}\x{2029}\x{FEFF}\x{FFFD}]|\n\n$` (b64dec $encoded) }}
{{- $_ := set $binary (include "redoflow.key" $path) $encoded }}
{{- else }}
{{- $_ := set $text (include "redoflow.key" $path) (b64dec $encoded) }}
{{- end }}
{{- end -}}
apiVersion: v1
kind: ConfigMap
data: {{- toYaml $text | nindent 2 }}
binaryData: {{- toYaml $binary | nindent 2 }}
metadata:
  name: {{ include "redoflow.fullname" . }}
  labels: {{- include "redoflow.labels" . | nindent 4 }}
