package testport

import (
	"errors"
	"net"
	"syscall"
	"testing"
)

func TestAPortStaysBoundWhileServersComeAndGo(t *testing.T) {
	address := Address(t)
	exclusive := net.ListenConfig{Control: func(_, _ string, conn syscall.RawConn) error {
		return conn.Control(func(fd uintptr) { _ = syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 0) })
	}}
	for range 2 {
		if _, err := net.Dial("tcp", address); !errors.Is(err, syscall.ECONNREFUSED) {
			t.Fatalf("with no server, a dial gave %v", err)
		}
		// Go sets SO_REUSEADDR before it calls Control.
		if _, err := exclusive.Listen(t.Context(), "tcp", address); !errors.Is(err, syscall.EADDRINUSE) {
			t.Fatalf("binding without SO_REUSEADDR gave %v", err)
		}
		listener, err := net.Listen("tcp", address)
		if err != nil {
			t.Fatal(err)
		}
		listener.Close()
	}
}
