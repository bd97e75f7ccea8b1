//go:build !linux

package stack

import "syscall"

// ChildAttributes is empty: only Linux can end a child with its parent.
func ChildAttributes() *syscall.SysProcAttr { return nil }
