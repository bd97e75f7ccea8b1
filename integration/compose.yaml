# Oracle Free, Kafka, a schema registry and MySQL on loopback, for trials and for `make test-oracle`.
# This file has not been run yet. docs/oracle.md gives the addresses.
name: redoflow

services:
  oracle:
    image: gvenzl/oracle-free:23
    environment:
      ORACLE_PASSWORD: redoflow
    ports: ["127.0.0.1:1521:1521"]
    shm_size: 1g
    volumes:
      - ./oracle/testdata/setup.sql:/container-entrypoint-initdb.d/setup.sql:ro
    healthcheck:
      # The user of setup.sql can log in only once that script has run.
      test: [CMD-SHELL, "echo exit | sqlplus -L -S 'c##redoflow/redoflow@//localhost/FREE'"]
      interval: 10s
      retries: 60

  kafka:
    image: apache/kafka:4.1.0
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_LISTENERS: HOST://:9092,INSIDE://:19092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: HOST://127.0.0.1:9092,INSIDE://kafka:19092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: HOST:PLAINTEXT,INSIDE:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
    ports: ["127.0.0.1:9092:9092"]
    healthcheck:
      test: [CMD, /opt/kafka/bin/kafka-topics.sh, --bootstrap-server, "kafka:19092", --list]
      interval: 10s
      retries: 12

  registry:
    image: confluentinc/cp-schema-registry:8.0.0
    depends_on:
      kafka: { condition: service_healthy }
    environment:
      SCHEMA_REGISTRY_HOST_NAME: registry
      SCHEMA_REGISTRY_LISTENERS: http://0.0.0.0:8081
      SCHEMA_REGISTRY_KAFKASTORE_BOOTSTRAP_SERVERS: kafka:19092
    ports: ["127.0.0.1:8081:8081"]

  mysql:
    image: mysql:8.4
    environment:
      MYSQL_ROOT_PASSWORD: redoflow
    ports: ["127.0.0.1:3306:3306"]
    healthcheck:
      test: [CMD, mysqladmin, ping, --host=127.0.0.1]
      interval: 5s
      retries: 24
