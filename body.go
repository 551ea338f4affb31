package zero

import (
	"bytes"
	"cmp"
	"errors"
	"math"
	"net/http"

	"github.com/zero/zero/internal/buffer"
	"github.com/zero/zero/internal/requestbody"
)

// Body returns the request's body exactly as it was sent, as checking a webhook's
// signature needs. [Context.Bind] and the request's own Body still work after it,
// but it must come before them. Do not change the bytes.
//
// Return its error as it is: the client gets 400, 408 or 413.
func (c *Context) Body() ([]byte, error) {
	r := c.Request()
	c.bodyMu.Lock()
	defer c.bodyMu.Unlock()
	if buffered, ok := r.Body.(*bufferedBody); ok {
		return buffered.whole, nil
	}
	c.mu.Lock()
	consumed := c.bound || c.returned
	c.mu.Unlock()
	if original, ok := r.Body.(*requestbody.Body); consumed || ok && original.Started() {
		return nil, errors.New("zero: Body must come before anything else that reads the body, and before the handler returns")
	}
	var body buffer.Buffer
	if err := readBody(r, &body); err != nil {
		return nil, err
	}
	buffered := &bufferedBody{whole: body.Bytes}
	buffered.Reset(buffered.whole)
	r.Body = buffered
	return buffered.whole, nil
}

// A bufferedBody takes the place of a body that [Context.Body] has read.
type bufferedBody struct {
	bytes.Reader
	whole []byte
}

func (*bufferedBody) Close() error { return nil }

// requestToBind returns the request as the handler sees it, since the handler
// may have replaced its body. One that Body has read starts again.
func (c *Context) requestToBind() *http.Request {
	c.mu.Lock()
	r := cmp.Or(c.ownRequest, c.request)
	c.mu.Unlock()
	if buffered, ok := r.Body.(*bufferedBody); ok {
		buffered.Reset(buffered.whole)
	}
	return r
}

// withBody calls use with the whole body, which is valid only during that call.
func (c *Context) withBody(use func(body []byte) error) error {
	body := buffer.Get()
	defer body.Release()
	if err := readBody(c.requestToBind(), body); err != nil {
		return err
	}
	return use(body.Bytes)
}

func readBody(r *http.Request, into *buffer.Buffer) error {
	if r.Body == nil {
		return nil
	}
	if err := into.Fill(r.Body, r.ContentLength, math.MaxInt-1); err != nil {
		return bodyError(err, "the body could not be read")
	}
	return nil
}

// bodyError keeps the status of a limit that the body ran into.
func bodyError(err error, otherwise string) error {
	if limit, ok := errors.AsType[*requestbody.Error](err); ok {
		return limit
	}
	if _, ok := errors.AsType[*http.MaxBytesError](err); ok {
		return NewError(http.StatusRequestEntityTooLarge, "")
	}
	return NewError(http.StatusBadRequest, otherwise)
}
