# kubectl create secret generic crm-oracle --from-literal=ORACLE_URL='oracle://redoflow:PASSWORD@oracle.example.com:1521/CRM'
# kubectl create secret generic crm-mysql --from-literal=MYSQL_DSN='redoflow:PASSWORD@tcp(mysql.example.com:3306)/'
# helm install crm charts/redoflow -f charts/redoflow/examples/values.yaml
image:
  repository: registry.example.com/redoflow

settings: |
  name: crm
  timezone: Asia/Shanghai
  source:
    oracle: {url: "${ORACLE_URL}"}
    tables: ["CRM.*"]
  kafka: {brokers: ["kafka.example.com:9092"]}
  registry: {url: "http://schemas.example.com:8081"}
  rules: rule.conf
  mirror: {dsn: "${MYSQL_DSN}"}
  files: {config: ETL_INTF.CONF}

# Or: --set-file rules=rule.conf
rules: |
  # No rules yet: every table passes unchanged.

# Or: --set-file interfaceFiles=ETL_INTF.CONF
interfaceFiles: |
  OUT_DIR=$DBPS_HOME/intdata
  ITVL=3600
  TABLE_NAME=CRM.*

# Each service gets only the credentials that it uses. Capture also gets the mirror's, for its row store.
# The transform needs Oracle's too if a rule has a lookup that queries it.
capture:
  replicas: 2
  envFrom: [{secretRef: {name: crm-oracle}}]
mirror:
  replicas: 2
  envFrom: [{secretRef: {name: crm-mysql}}]
