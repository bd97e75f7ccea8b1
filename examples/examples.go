// Package examples embeds the pipeline that `redoflow demo` runs.
package examples

import "embed"

// Telecom holds the folder telecom: a small dump with its settings, rules and interface file.
//
//go:embed telecom/*.* telecom/dump
var Telecom embed.FS
