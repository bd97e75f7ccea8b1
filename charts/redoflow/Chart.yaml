apiVersion: v2
name: redoflow
description: Keeps Kafka topics, a MySQL mirror and interface files in step with an Oracle database
type: application
# `make dist` sets both versions.
version: 0.1.0
appVersion: dev
keywords: [oracle, cdc, kafka, mysql]
