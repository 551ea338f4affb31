//go:build unix && !(linux && (amd64 || arm64) && !race && !msan && !asan)

package tcpio

import "syscall"

// The race detector and the sanitizers learn of a socket's reads and writes only from these calls.

func receive(fd uintptr, p []byte) (int, error) { return syscall.Read(int(fd), p) }
func send(fd uintptr, p []byte) (int, error)    { return syscall.Write(int(fd), p) }
