# redoflow.yaml: as text (--set-file settings=redoflow.yaml), which arrives byte for byte, or as a map.
# Keep passwords out of it: write ${VARIABLE} or ${file:secrets/NAME/KEY}, and see envFrom and secrets below.
settings:

# The text of the file that the settings name under `rules`: --set-file rules=rule.conf
rules: ""
# The text of the file that the settings name under `files.config`: --set-file interfaceFiles=ETL_INTF.CONF
interfaceFiles: ""
# More files beside redoflow.yaml, by path: --set-file 'extraFiles.conva\.csv=conva.csv'
extraFiles: {}

image:
  repository: redoflow
  # Empty: the chart's appVersion.
  tag: ""
  pullPolicy: IfNotPresent
imagePullSecrets: []

# The five services. Mirror, files and verify run only if the settings have their section.
# Each takes env, envFrom and secrets, which add to the shared ones below, and resources,
# nodeSelector and tolerations, which replace them. Capture also gets the mirror's env, envFrom and secrets,
# for its row store, unless the settings give source.row_store.dsn.
capture:
  enabled: true
  # One works; the others stand by.
  replicas: 1
  resources:
    requests: {cpu: 250m, memory: 512Mi}
    limits: {memory: 1Gi}
transform: {enabled: true, replicas: 1}
mirror: {enabled: true, replicas: 1}
files: {enabled: true, replicas: 1}
verify: {enabled: true, replicas: 1}

env: []
envFrom: []
# Names of existing Secrets. Each key becomes the file secrets/NAME/KEY beside redoflow.yaml.
secrets: []
volumes: []
volumeMounts: []
# GOMEMLIMIT is 90% of the memory limit.
resources:
  requests: {cpu: 100m, memory: 256Mi}
  limits: {memory: 512Mi}
logLevel: info
nodeSelector: {}
tolerations: []
affinity: {}
podAnnotations: {}
podLabels: {}
serviceAccountName: ""
priorityClassName: ""
podSecurityContext:
  runAsNonRoot: true
  runAsUser: 65532
  runAsGroup: 65532
  fsGroup: 65532
  fsGroupChangePolicy: OnRootMismatch
  seccompProfile: {type: RuntimeDefault}

# The volume that files and verify share. Its claim outlives `helm uninstall`.
persistence:
  existingClaim: ""
  storageClass: ""
  size: 10Gi
  # With ReadWriteOnce, all their pods run on one node.
  accessMode: ReadWriteOnce
  # Empty: at the first OUT_DIR, or at /var/lib/redoflow if that holds a variable. $DBPS_HOME names the mount.
  mountPath: ""

# The source of the volume at /tmp, where large transactions spill. Empty: an emptyDir.
scratch: {}

podDisruptionBudget:
  enabled: true

networkPolicy:
  enabled: false
  # The peers that may read metrics. Empty: any.
  metricsFrom: []
  # Egress rules for Oracle, Kafka, the registry and MySQL; DNS is added. Empty: egress is not limited.
  egress: []

# These two need the Prometheus Operator.
serviceMonitor: {enabled: false, labels: {}}
prometheusRule: {enabled: false, labels: {}}
# A ConfigMap for Grafana's dashboard sidecar.
dashboard:
  enabled: false
  labels: {grafana_dashboard: "1"}
