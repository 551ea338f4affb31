package server

import (
	"bufio"
	"bytes"
	"errors"
	"io"
	"net/http"
	"strings"
	"sync"
	"time"

	"golang.org/x/net/http/httpguts"
)

const (
	maxBodyBytes = 64 << 10
	// maxHeadLines is below the 500 header values that http.Server allows since Go 1.27.
	maxHeadLines = 256
	// bodyWait is how long a body may lag behind its head. After that the handler
	// must start, since it may refuse the body or give it a deadline.
	bodyWait = 10 * time.Millisecond
)

var errHeadTooLarge = errors.New("the request's head is too large for the fast path")

// awaitRequest waits, as net/http does, for the first bytes of a request.
func (c *conn) awaitRequest() bool {
	const firstBytes = 4
	in := &c.input
	if c.requests == 0 {
		c.headDeadline = c.headerDeadline()
		return in.fill(1, c.headDeadline) == nil
	}
	c.headDeadline = time.Time{}
	if in.fill(firstBytes, time.Now().Add(c.server.config.IdleTimeout)) != nil {
		return false
	}
	if c.afterPost { // old clients add a line break: RFC 9112, section 2.2
		in.take(firstBytes - len(bytes.TrimLeft(in.bytes[:firstBytes], "\r\n")))
	}
	return true
}

// readRequest takes the next request and its body from the input. If that
// request is for net/http, it returns nil and takes nothing.
func (c *conn) readRequest() (r *http.Request, body []byte) {
	r, headSize := c.parseHead()
	if r == nil || !isPlain(r) || bytes.Count(c.input.bytes[:headSize], []byte("\n")) > maxHeadLines {
		return nil, nil
	}
	size := headSize + int(r.ContentLength)
	if len(c.input.bytes) < size && c.input.fill(size, time.Now().Add(bodyWait)) != nil {
		return nil, nil
	}
	c.afterPost = r.Method == http.MethodPost
	return r, c.input.take(size)[headSize:]
}

// A headReader shows a connection's input to http.ReadRequest without taking it.
type headReader struct {
	buffered *bufio.Reader // reads from the headReader
	conn     *conn
	offset   int
	err      error
}

var headReaders = sync.Pool{New: func() any { return &headReader{buffered: bufio.NewReader(nil)} }}

func (c *conn) parseHead() (r *http.Request, size int) {
	h := headReaders.Get().(*headReader)
	h.conn, h.offset, h.err = c, 0, nil
	h.buffered.Reset(h)
	r, err := http.ReadRequest(h.buffered)
	if err != nil || h.err != nil { // bufio can hide a read's error
		r = nil
	}
	size = h.offset - h.buffered.Buffered()
	h.conn = nil
	headReaders.Put(h)
	return r, size
}

func (h *headReader) Read(p []byte) (int, error) {
	c := h.conn
	switch {
	case h.err != nil:
	case h.offset >= maxHeaderBytes:
		h.err = errHeadTooLarge
	case h.offset == len(c.input.bytes):
		if c.headDeadline.IsZero() {
			c.headDeadline = c.headerDeadline()
		}
		h.err = c.input.fill(h.offset+1, c.headDeadline)
	}
	if h.err != nil {
		return 0, h.err
	}
	n := copy(p, c.input.bytes[h.offset:])
	h.offset += n
	return n, nil
}

// isPlain reports whether the fast path can serve r. It has every check that
// http.Server adds to http.ReadRequest.
func isPlain(r *http.Request) bool {
	// With a target that is a path, r.Host is the one Host header.
	if r.Proto != "HTTP/1.1" || r.Method == http.MethodConnect || !strings.HasPrefix(r.RequestURI, "/") ||
		r.Host == "" || !httpguts.ValidHostHeader(r.Host) ||
		r.ContentLength < 0 || r.ContentLength > maxBodyBytes {
		return false
	}
	for name, values := range r.Header {
		if name == "Expect" || name == "Upgrade" || !httpguts.ValidHeaderFieldName(name) {
			return false
		}
		for _, value := range values {
			if !httpguts.ValidHeaderFieldValue(value) ||
				name == "Connection" && !strings.EqualFold(value, "keep-alive") && !strings.EqualFold(value, "close") {
				return false
			}
		}
	}
	return true
}

// A requestBody lies in the connection's input, so it is closed before the next request is read.
type requestBody struct {
	mu     sync.Mutex
	unread []byte
	closed bool
}

func (b *requestBody) Read(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		return 0, http.ErrBodyReadAfterClose
	}
	n := copy(p, b.unread)
	b.unread = b.unread[n:]
	if len(b.unread) == 0 {
		return n, io.EOF
	}
	return n, nil
}

func (b *requestBody) Close() error {
	b.closeAndTake()
	return nil
}

func (b *requestBody) closeAndTake() (unread []byte) {
	b.mu.Lock()
	defer b.mu.Unlock()
	unread, b.unread, b.closed = b.unread, nil, true
	return unread
}

func (b *requestBody) hasUnread() bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return len(b.unread) > 0
}
