package service

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"sync"
	"time"

	"github.com/zero/zero/internal/buffer"
	"github.com/zero/zero/internal/httpcache"
)

// maxErrorBody is how much of a failure's body is kept in memory.
const maxErrorBody = 64 << 10

// A response is a response with what the policies need to know of its attempt.
// It is zero when the attempt ends in an error.
type response struct {
	*http.Response
	content   *buffer.Buffer   // the whole body, unless the call is streamed
	token     *token           // that the attempt carried
	cached    *httpcache.Entry // if set, Response is that entry's, which other calls share
	truncated bool             // content is only the start of a failure's body
}

// callersHeader returns a header that the caller may keep and change.
func (r response) callersHeader() http.Header {
	if r.cached != nil {
		return r.cached.CloneHeader()
	}
	return r.Header
}

func (r response) streaming() bool {
	return r.Response != nil && r.content == nil && r.Body != http.NoBody
}

func (r response) discard() {
	if r.streaming() {
		_ = r.Body.Close()
	}
	r.content.Release()
}

// bufferBody frees the connection of a failure that the caller may yet be given,
// by reading its body into memory. A long body stays open, so that none is lost.
func (r response) bufferBody(timeout time.Duration) {
	if !r.streaming() {
		return
	}
	var start buffer.Buffer
	rest := r.Body
	timer := time.AfterFunc(timeout, func() { _ = rest.Close() }) // a slow body must not hold up the next attempt
	err := start.Fill(rest, 0, maxErrorBody)
	timer.Stop()
	var after io.Reader = rest
	if !errors.Is(err, buffer.ErrTooLarge) {
		_ = rest.Close()
		after = failingReader{err}
	}
	r.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(start.Bytes), after), rest}
}

// A failingReader repeats how a body ended. A nil error is io.EOF.
type failingReader struct{ err error }

func (f failingReader) Read([]byte) (int, error) {
	if f.err == nil {
		return 0, io.EOF
	}
	return 0, f.err
}

// onDone calls done once the attempt is over: now, or for a stream when it
// ends, is closed, or loses its context.
func (r response) onDone(ctx context.Context, done func()) {
	if !r.streaming() || r.StatusCode == http.StatusSwitchingProtocols {
		done()
		return
	}
	done = sync.OnceFunc(done)
	r.Body = &notifyingBody{r.Body, done, context.AfterFunc(ctx, done)}
}

type notifyingBody struct {
	io.ReadCloser
	done      func()
	stopWatch func() bool
}

func (b *notifyingBody) Read(p []byte) (int, error) {
	n, err := b.ReadCloser.Read(p)
	if err != nil {
		b.notify()
	}
	return n, err
}

func (b *notifyingBody) Close() error {
	defer b.notify()
	return b.ReadCloser.Close()
}

func (b *notifyingBody) notify() {
	b.stopWatch()
	b.done()
}
