package service

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"sync"

	"github.com/zero/zero/internal/buffer"
)

// maxErrorBody is how much of a failure's body is kept in memory.
const maxErrorBody = 64 << 10

// A reply is a response with what the policies need to know of its attempt.
// The zero reply stands beside an error.
type reply struct {
	*http.Response
	content *buffer.Buffer // the whole body, unless the call is streamed
	token   *token         // that the attempt carried
}

func (r reply) streaming() bool {
	return r.Response != nil && r.content == nil && r.Body != http.NoBody
}

func (r reply) discard() {
	if r.streaming() {
		_ = r.Body.Close()
	}
	r.content.Release()
}

// setAside frees the connection of a failure that the caller may yet be given,
// by reading its body into memory. A long body stays open, so that none is lost.
func (r reply) setAside() {
	if !r.streaming() {
		return
	}
	var start buffer.Buffer
	rest := r.Body
	err := start.Fill(rest, 0, maxErrorBody)
	if !errors.Is(err, buffer.ErrTooLarge) {
		_ = rest.Close()
		rest = io.NopCloser(failingReader{err})
	}
	r.Body = struct {
		io.Reader
		io.Closer
	}{io.MultiReader(bytes.NewReader(start.Bytes), rest), rest}
}

// A failingReader repeats how a body ended. With no error, it ended well.
type failingReader struct{ err error }

func (f failingReader) Read([]byte) (int, error) {
	if f.err == nil {
		return 0, io.EOF
	}
	return 0, f.err
}

// whenDone calls done once the attempt is over: now, or for a stream when it
// ends, is closed, or loses its context.
func (r reply) whenDone(ctx context.Context, done func()) {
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

// again gives next another go at a call whose last attempt ended in previous or
// previousErr. If a policy refuses it, the caller learns more from the last
// real failure, so that is returned, and ok is false.
func again(c *call, next step, previous reply, previousErr error) (r reply, ok bool, err error) {
	if r, err = next(c); isRefusal(err) {
		return previous, false, previousErr
	}
	previous.discard()
	return r, true, err
}

func isRefusal(err error) bool {
	return err != nil && (errors.Is(err, ErrCircuitOpen) || errors.Is(err, ErrRateLimited) || errors.Is(err, ErrOverloaded) || errors.Is(err, ErrToken))
}
