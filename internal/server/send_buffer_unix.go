//go:build linux || darwin

package server

import (
	"crypto/tls"
	"net"

	"golang.org/x/sys/unix"
)

// limitUnsent has the kernel wake a writer for each WriteChunk that the client
// takes. By default it waits until megabytes have gone, so a slow but steady
// client would pass for one that has stopped reading.
func limitUnsent(conn net.Conn) {
	switch conn := conn.(type) {
	case *tls.Conn:
		limitUnsent(conn.NetConn())
	case *net.TCPConn:
		if raw, err := conn.SyscallConn(); err == nil {
			// If either fails, the default stands.
			_ = raw.Control(func(fd uintptr) {
				_ = unix.SetsockoptInt(int(fd), unix.IPPROTO_TCP, unix.TCP_NOTSENT_LOWAT, WriteChunk)
			})
		}
	}
}
