// Package faults injects faults into whole pipelines of real processes, and checks what arrives against the
// Oracle simulator's own record. Its checker shares no code with redoflow. docs/guarantees.md describes the method.
package faults
