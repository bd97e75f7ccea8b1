package stack

import "syscall"

// ChildAttributes ties a process's life to its starter's, so that a test that times out leaves nothing running.
func ChildAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
