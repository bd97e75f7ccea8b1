package stack

import "syscall"

// childAttributes ties a server's life to its starter's, so that a test that times out leaves nothing running.
func childAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL}
}
