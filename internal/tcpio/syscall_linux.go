//go:build (amd64 || arm64) && !race && !msan && !asan

package tcpio

import (
	"syscall"
	"unsafe"
)

// The socket never blocks, so these calls need not tell the scheduler. Told, it
// takes a send of a few microseconds for a blocked thread, hands the processor to
// another, and keeps its monitor awake. recvfrom and sendto also skip the file layer.

func receive(fd uintptr, p []byte) (int, error) { return call(syscall.SYS_RECVFROM, fd, p, 0) }

func send(fd uintptr, p []byte) (int, error) {
	return call(syscall.SYS_SENDTO, fd, p, syscall.MSG_NOSIGNAL)
}

func call(number, fd uintptr, p []byte, flags uintptr) (int, error) {
	n, _, errno := syscall.RawSyscall6(number, fd, uintptr(unsafe.Pointer(unsafe.SliceData(p))), uintptr(len(p)), flags, 0, 0)
	if errno != 0 {
		return 0, errno
	}
	return int(n), nil
}
