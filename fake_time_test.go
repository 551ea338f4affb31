package zero_test

import (
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/zero/zero"
	"github.com/zero/zero/internal/memorylistener"
)

// serveInMemory is serve on synctest's clock, which a real socket would stop.
func serveInMemory(t *testing.T, settings env, routes func(*zero.App), opts ...zero.Option) *running {
	t.Helper()
	return serveOn(t, listenInMemory(t), settings, routes, opts...)
}

// overBothProtocolsInFakeTime is overBothProtocols with serveInMemory.
func overBothProtocolsInFakeTime(t *testing.T, test func(t *testing.T, serve serveFunc)) {
	forEachProtocol(t, func(t *testing.T, http2 bool) {
		synctest.Test(t, func(t *testing.T) { test(t, serveWith(t, http2, listenInMemory)) })
	})
}

// wantWithin bounds the time since start, which only synctest's clock makes safe.
func wantWithin(t *testing.T, start time.Time, limit time.Duration) {
	t.Helper()
	if took := time.Since(start); took > limit {
		t.Errorf("it took %s, want %s at most", took, limit)
	}
}

func listenInMemory(t *testing.T) net.Listener {
	t.Cleanup(func() { time.Sleep(time.Minute) }) // net/http pauses before it closes some connections
	return newMemoryListener()
}

type memoryListener struct{ *memorylistener.Listener }

func newMemoryListener() *memoryListener { return &memoryListener{memorylistener.New()} }

// dial connects as if through a proxy, which cuts the connection if the server
// is quiet for idleTimeout.
func (l *memoryListener) dial(idleTimeout time.Duration) (net.Conn, error) {
	server, back := net.Pipe()
	if err := l.Offer(server); err != nil {
		return nil, err
	}
	front, client := net.Pipe()
	go forward(front, back, idleTimeout)
	go forward(back, front, 24*time.Hour)
	return client, nil
}

// forward buffers up to 4 MiB, as sockets do.
func forward(to, from net.Conn, idleTimeout time.Duration) {
	chunks := make(chan []byte, 256)
	defer close(chunks)
	go func() {
		defer to.Close()
		for chunk := range chunks {
			_, _ = to.Write(chunk) // like TCP to a dead host, it reports nothing
		}
	}()
	for {
		_ = from.SetReadDeadline(time.Now().Add(idleTimeout))
		chunk := make([]byte, 16<<10)
		n, err := from.Read(chunk)
		if err != nil {
			return
		}
		chunks <- chunk[:n]
	}
}
