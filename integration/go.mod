module github.com/redoflow/redoflow/integration

go 1.26.8

replace github.com/redoflow/redoflow => ..

require (
	github.com/go-sql-driver/mysql v1.11.0
	github.com/twmb/franz-go v1.22.0
	github.com/twmb/franz-go/pkg/kmsg v1.14.0
)

require (
	filippo.io/edwards25519 v1.2.0 // indirect
	github.com/klauspost/compress v1.20.0 // indirect
	github.com/pierrec/lz4/v4 v4.1.30 // indirect
	github.com/redoflow/redoflow v0.0.0
)
