{{/* 90% of a Kubernetes quantity of memory, which leaves room for what Go's collector does not count. */}}
{{- define "redoflow.goMemoryLimit" -}}
{{- $units := dict "" 1 "k" 1e3 "M" 1e6 "G" 1e9 "T" 1e12 "Ki" 1024 "Mi" 1048576 "Gi" 1073741824 "Ti" 1099511627776 -}}
{{- $unit := regexFind `[A-Za-z]*$` (toString .) -}}
{{- if not (hasKey $units $unit) }}{{ fail (printf "resources.limits.memory: write %v as in 512Mi or 2Gi" .) }}{{ end -}}
{{- mulf (trimSuffix $unit (toString .)) (get $units $unit) 0.9 | int64 -}}
{{- end -}}

{{/* The spec of a pod that does the work of .services, with .container's arguments and probes. */}}
{{- define "redoflow.pod" -}}
{{- $root := .root }}{{ $values := .root.Values -}}
{{- $own := get $values (first .services) -}}
{{- $resources := $own.resources | default $values.resources -}}
{{- $writesFiles := or (has "files" .services) (has "verify" .services) -}}

{{- /* Capture's row store is on the mirror's server, unless the settings name another. What is borrowed comes first, so the rest wins. */}}
{{- $settings := include "redoflow.settings" $root | fromYaml -}}
{{- $borrows := and (has "capture" .services) (hasKey $settings "mirror") (not (($settings.source).row_store).dsn) -}}
{{- $borrowed := ternary $values.mirror dict $borrows -}}
{{- $env := concat list ($borrowed.env | default list) -}}
{{- with ($resources.limits).memory }}{{ $env = append $env (dict "name" "GOMEMLIMIT" "value" (include "redoflow.goMemoryLimit" .)) }}{{ end -}}
{{- $env = append $env (dict "name" "DBPS_HOME" "value" (include "redoflow.mountPath" $root)) -}}
{{- $env = concat $env $values.env -}}
{{- $envFrom := concat ($borrowed.envFrom | default list) $values.envFrom -}}
{{- $secrets := concat ($borrowed.secrets | default list) $values.secrets -}}
{{- range .services }}{{ with get $values . -}}
{{- $env = concat $env (.env | default list) -}}
{{- $envFrom = concat $envFrom (.envFrom | default list) | uniq -}}
{{- $secrets = concat $secrets (.secrets | default list) | uniq -}}
{{- end }}{{ end -}}
{{- $lastOfName := dict -}}
{{- range $i, $variable := $env }}{{ $_ := set $lastOfName .name $i }}{{ end -}}

{{- $affinity := deepCopy $values.affinity -}}
{{- if and $writesFiles (eq $values.persistence.accessMode "ReadWriteOnce") -}}
{{- $sharers := dict "key" "app.kubernetes.io/component" "operator" "In" "values" (list "files" "verify") -}}
{{- $selector := dict "matchLabels" (include "redoflow.selector" $root | fromYaml) "matchExpressions" (list $sharers) -}}
{{- $required := "requiredDuringSchedulingIgnoredDuringExecution" -}}
{{- $terms := append (dig "podAffinity" $required list $affinity) (dict "topologyKey" "kubernetes.io/hostname" "labelSelector" $selector) -}}
{{- $affinity = mergeOverwrite $affinity (dict "podAffinity" (dict $required $terms)) -}}
{{- end -}}

automountServiceAccountToken: false
enableServiceLinks: false
terminationGracePeriodSeconds: 60
{{- range $key, $value := dict
  "securityContext" $values.podSecurityContext "imagePullSecrets" $values.imagePullSecrets "affinity" $affinity
  "serviceAccountName" $values.serviceAccountName "priorityClassName" $values.priorityClassName
  "nodeSelector" ($own.nodeSelector | default $values.nodeSelector) "tolerations" ($own.tolerations | default $values.tolerations) }}
{{- if $value }}
{{ dict $key $value | toYaml }}
{{- end }}
{{- end }}
containers:
  - name: redoflow
    image: {{ printf "%s:%s" $values.image.repository ($values.image.tag | default $root.Chart.AppVersion) | quote }}
    imagePullPolicy: {{ $values.image.pullPolicy }}
    {{- toYaml .container | nindent 4 }}
    terminationMessagePolicy: FallbackToLogsOnError
    securityContext:
      allowPrivilegeEscalation: false
      readOnlyRootFilesystem: true
      capabilities: {drop: [ALL]}
    resources: {{ toJson $resources }}
    env:
      {{- range $i, $variable := $env }}{{ if eq $i (get $lastOfName .name) }}
      - {{ toJson . }}
      {{- end }}{{ end }}
    {{- with $envFrom }}
    envFrom: {{ toJson . }}
    {{- end }}
    volumeMounts:
      - {name: scratch, mountPath: /tmp}
      {{- /* File by file, so that Secrets and a relative OUT_DIR can be mounted beside them. */}}
      {{- range $path, $_ := include "redoflow.files" $root | fromJson }}
      - {name: config, readOnly: true, mountPath: {{ include "redoflow.path" $path | quote }}, subPath: {{ include "redoflow.key" $path | quote }}}
      {{- end }}
      {{- range $i, $name := $secrets }}
      - {name: secret-{{ $i }}, readOnly: true, mountPath: /etc/redoflow/secrets/{{ $name }}}
      {{- end }}
      {{- if $writesFiles }}
      - {name: files, mountPath: {{ include "redoflow.mountPath" $root | quote }}}
      {{- end }}
      {{- range $values.volumeMounts }}
      - {{ toJson . }}
      {{- end }}
volumes:
  - {{ merge (dict "name" "scratch") ($values.scratch | default (dict "emptyDir" dict)) | toJson }}
  - {name: config, configMap: {name: {{ include "redoflow.fullname" $root }}}}
  {{- range $i, $name := $secrets }}
  - {name: secret-{{ $i }}, secret: {secretName: {{ quote $name }}}}
  {{- end }}
  {{- if $writesFiles }}
  - {name: files, persistentVolumeClaim: {claimName: {{ include "redoflow.claim" $root | quote }}}}
  {{- end }}
  {{- range $values.volumes }}
  - {{ toJson . }}
  {{- end }}
{{- end -}}
