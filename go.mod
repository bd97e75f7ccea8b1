module github.com/redoflow/redoflow

go 1.26.8
