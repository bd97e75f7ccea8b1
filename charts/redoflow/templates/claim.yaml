{{- $services := include "redoflow.services" . | fromJsonArray }}
{{- if and (or (has "files" $services) (has "verify" $services)) (not .Values.persistence.existingClaim) -}}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ include "redoflow.claim" . }}
  labels: {{- include "redoflow.labels" . | nindent 4 }}
  annotations:
    # It may hold files that nobody has loaded yet.
    helm.sh/resource-policy: keep
spec:
  accessModes: [{{ .Values.persistence.accessMode }}]
  {{- with .Values.persistence.storageClass }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ quote .Values.persistence.size }}}
{{- end }}
