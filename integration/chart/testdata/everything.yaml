# Sets every value that needs no custom resource.
extraFiles: {lookups/地区.csv: "a,b\n"}
image: {tag: "1.0", pullPolicy: Always}
imagePullSecrets: [{name: pull}]
capture: {secrets: [wallet, kafka], env: [{name: SHARED, value: own}], nodeSelector: {zone: a}, tolerations: [{operator: Exists}]}
env: [{name: SHARED, valueFrom: {secretKeyRef: {name: kafka, key: password}}}]
envFrom: [{configMapRef: {name: more}}]
secrets: [kafka]
volumes: [{name: dump, persistentVolumeClaim: {claimName: dump}}]
volumeMounts: [{name: dump, mountPath: /dump}]
logLevel: debug
nodeSelector: {zone: b}
tolerations: [{key: spot, operator: Exists}]
affinity:
  podAffinity:
    requiredDuringSchedulingIgnoredDuringExecution: [{topologyKey: zone, labelSelector: {matchLabels: {app: kafka}}}]
podAnnotations: {team: data}
podLabels: {team: data}
serviceAccountName: redoflow
priorityClassName: system-cluster-critical
scratch:
  ephemeral: {volumeClaimTemplate: {spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 100Gi}}}}}
networkPolicy:
  enabled: true
  metricsFrom: [{namespaceSelector: {matchLabels: {name: monitoring}}}]
  egress: [{ports: [{port: 9092}]}]
dashboard: {enabled: true}
