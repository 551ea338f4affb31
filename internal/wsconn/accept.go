// Package wsconn accepts WebSockets, and watches the connection beneath each:
// it sends pings, and drops a peer that is dead or has stopped reading.
package wsconn

import (
	"bufio"
	"net"
	"net/http"
	"time"

	"github.com/coder/websocket"
)

// Options are the settings of one connection.
type Options struct {
	websocket.AcceptOptions
	// WriteTimeout is how long the peer may take over each 256 KiB. It must be positive.
	WriteTimeout time.Duration
	// OnDrop is called when the peer is given up on.
	OnDrop func()
}

// Accept completes the handshake. If it cannot, it writes nothing, and returns
// a nil conn and the status to answer with.
func Accept(w http.ResponseWriter, r *http.Request, options Options) (conn *websocket.Conn, socket *Socket, status int) {
	handshake := &handshakeWriter{ResponseWriter: w, options: options}
	conn, _ = websocket.Accept(handshake, r, &options.AcceptOptions) // the error quotes the request's headers
	return conn, handshake.socket, handshake.status
}

// A handshakeWriter holds back the library's plain-text refusals, and gives it a Socket.
type handshakeWriter struct {
	http.ResponseWriter
	options Options
	status  int
	socket  *Socket
}

func (w *handshakeWriter) WriteHeader(status int) {
	w.status = status
	if status == http.StatusSwitchingProtocols {
		w.ResponseWriter.WriteHeader(status)
	}
}

func (w *handshakeWriter) Write(p []byte) (int, error) { return len(p), nil }

func (w *handshakeWriter) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	conn, buffered, err := http.NewResponseController(w.ResponseWriter).Hijack()
	if err != nil {
		return nil, nil, err
	}
	early, _ := buffered.Peek(buffered.Reader.Buffered()) // which the library reads first
	w.socket = newSocket(conn, early, w.options)
	buffered.Writer.Reset(w.socket) // hijacking flushed it
	return w.socket, buffered, nil
}
