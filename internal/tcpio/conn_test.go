//go:build unix

package tcpio_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/zero/zero/internal/tcpio"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func connect(t *testing.T) (near, far *net.TCPConn) {
	listener, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	must(t, err)
	defer listener.Close()
	near, err = net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
	must(t, err)
	far, err = listener.AcceptTCP()
	must(t, err)
	t.Cleanup(func() { near.Close(); far.Close() })
	return near, far
}

func TestMoreThanTheBuffersHoldArrivesWholeInBothDirections(t *testing.T) {
	near, far := connect(t)
	conn, sent := tcpio.Wrap(near), make([]byte, 24<<20)
	_, _ = rand.NewChaCha8([32]byte{}).Read(sent)
	go func() { _, _ = io.Copy(far, far); far.Close() }()
	written := make(chan error, 1)
	go func() {
		n, err := conn.Write(sent)
		if n != len(sent) {
			err = errors.Join(err, io.ErrShortWrite)
		}
		written <- errors.Join(err, near.CloseWrite())
	}()
	got, err := io.ReadAll(conn)
	if must(t, errors.Join(err, <-written)); !bytes.Equal(got, sent) {
		t.Errorf("got %d bytes that are not the %d sent", len(got), len(sent))
	}
}

func TestEveryFailureLooksAsNetTCPConnsDoes(t *testing.T) {
	read := func(conn net.Conn) (int, error) { return conn.Read(make([]byte, 1)) }
	reset := func(far *net.TCPConn) { _ = far.SetLinger(0); far.Close() }
	for name, fail := range map[string]func(conn net.Conn, far *net.TCPConn) (int, error){
		"empty read": func(conn net.Conn, _ *net.TCPConn) (int, error) { return conn.Read(nil) },
		"end":        func(conn net.Conn, far *net.TCPConn) (int, error) { far.Close(); return read(conn) },
		"reset":      func(conn net.Conn, far *net.TCPConn) (int, error) { reset(far); return read(conn) },
		"closed":     func(conn net.Conn, _ *net.TCPConn) (int, error) { conn.Close(); return conn.Write([]byte("x")) },
		"closed during a read": func(conn net.Conn, _ *net.TCPConn) (int, error) {
			time.AfterFunc(time.Millisecond, func() { conn.Close() })
			return read(conn)
		},
		"read deadline": func(conn net.Conn, _ *net.TCPConn) (int, error) {
			_ = conn.SetDeadline(time.Now().Add(time.Millisecond))
			return read(conn)
		},
		"write deadline": func(conn net.Conn, _ *net.TCPConn) (int, error) {
			_ = conn.SetDeadline(time.Now().Add(time.Millisecond))
			_, err := conn.Write(make([]byte, 64<<20))
			return 0, err
		},
		"broken pipe": func(conn net.Conn, far *net.TCPConn) (int, error) {
			reset(far)
			_, _ = read(conn)
			return conn.Write([]byte("x"))
		},
	} {
		describe := func(wrap func(net.Conn) net.Conn) string {
			near, far := connect(t)
			addresses := near.LocalAddr().String() + "->" + near.RemoteAddr().String()
			n, err := fail(wrap(near), far)
			text := fmt.Sprintf("%d %T %v %T %t", n, err, err, errors.Unwrap(err), os.IsTimeout(err))
			return strings.Replace(text, addresses, "A->B", 1)
		}
		if got, want := describe(tcpio.Wrap), describe(func(conn net.Conn) net.Conn { return conn }); got != want {
			t.Errorf("%s: got %s, want %s", name, got, want)
		}
	}
}

func TestReadArrivedNeverWaitsAndIgnoresTheDeadline(t *testing.T) {
	near, far := connect(t)
	conn, got := tcpio.Wrap(near).(*tcpio.Conn), make([]byte, 2)
	if _, err := conn.ReadArrived(got); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("with nothing to read, got %v", err)
	}
	_, err := far.Write([]byte("ab"))
	must(t, err)
	_, err = conn.Read(got[:1])
	must(t, errors.Join(err, conn.SetDeadline(time.Unix(1, 0))))
	if n, err := conn.ReadArrived(got[1:]); n != 1 || string(got) != "ab" {
		t.Errorf("got %q, %v", got, err)
	}
}
