package service

import (
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"slices"
	"sync/atomic"

	"github.com/zero/zero/internal/panics"
	"github.com/zero/zero/internal/wire"
)

// newSigner lets sign change an attempt's headers and URL. The changes last for
// that attempt only, so that no retry or redirect carries an old signature.
func newSigner(sign func(*http.Request) error, t *telemetry) policy {
	if sign == nil {
		return nil
	}
	return func(c *call, next step) (r response, err error) {
		header, target := c.Header, c.Target
		// On a hedged attempt's goroutine, a panic would end the program.
		if err = panics.CatchAndLog(t.log, func() error { return c.sign(sign) }); err != nil {
			err = c.fail(signerError{err})
		} else {
			r, err = next(c)
		}
		c.Header, c.Target = header, target
		if failure, ok := err.(*Error); ok { //nolint:errorlint // steps do not wrap it
			origin, path := c.redactedURL()
			failure.URL = origin + path // the signed path may hold a secret
		}
		return r, err
	}
}

// A signerError matches what the signer's error does, except a status. A signer
// may call another service, whose 404 says nothing about this one's entity.
type signerError struct{ cause error }

func (e signerError) Error() string { return "signing the request: " + e.cause.Error() }

func (e signerError) Is(target error) bool {
	return target != ErrEntityNotFound && target != wire.ErrNoSuchRoute && errors.Is(e.cause, target)
}

func (e signerError) As(target any) bool {
	_, isStatus := target.(**StatusError)
	return !isStatus && errors.As(e.cause, target)
}

func (c *call) sign(sign func(*http.Request) error) error {
	request, body := c.requestToSign()
	defer body.Close()
	if err := sign(request); err != nil {
		return err
	}
	if request.Method != c.Method || request.URL == nil || !c.client.base.sameOrigin(request.URL) {
		return errors.New("the signer changed the method, scheme or host")
	}
	unsigned := c.Header
	c.Header, c.Target = nil, requestURI(request.URL)
	c.addRequestHeaders(request)
	for i, field := range c.Header {
		if at := slices.IndexFunc(unsigned, func(other wire.Field) bool { return other.Is(field.Name) }); at >= 0 {
			c.Header[i].Name = unsigned[at].Name
		}
	}
	return c.Validate()
}

func (c *call) requestToSign() (*http.Request, io.Closer) {
	c.encoded = nil // the signer may keep the request, so its body must not go back to the pool
	body := &lazyBody{open: c.copyBody}
	request := &http.Request{
		Method: c.Method, URL: c.url(), Host: c.Origin.Host, Header: make(http.Header, len(c.Header)),
		Body: body, GetBody: c.copyBody, ContentLength: int64(len(c.Body)),
	}
	if c.stream != nil {
		request.ContentLength = c.Length
	} else if len(c.Body) == 0 {
		request.Body = http.NoBody
	}
	for _, field := range c.Header {
		if field.Is("Host") {
			request.Host = field.Value
		} else {
			request.Header.Add(field.Name, field.Value)
		}
	}
	if c.signedForCaller != nil {
		return request.WithContext(watchedContext{c.Context, c.signedForCaller}), body
	}
	return request.WithContext(c.Context), body
}

func (c *call) copyBody() (io.ReadCloser, error) {
	switch {
	case c.stream == nil:
		return io.NopCloser(bytes.NewReader(c.Body)), nil
	case c.stream.reopen == nil:
		return nil, errors.New("the body is a stream that can be read only once")
	}
	return c.stream.reopen()
}

// A lazyBody opens a copy of the body only for a signer that reads it.
type lazyBody struct {
	open   func() (io.ReadCloser, error)
	opened io.ReadCloser
}

func (b *lazyBody) Read(p []byte) (int, error) {
	if b.opened == nil {
		opened, err := b.open()
		if err != nil {
			return 0, err
		}
		b.opened = opened
	}
	return b.opened.Read(p)
}

func (b *lazyBody) Close() error {
	if b.opened == nil {
		return nil
	}
	return b.opened.Close()
}

// A watchedContext notes that a signer looked at the caller's values. It may
// then have signed as that caller, whose response the cache must keep from others.
type watchedContext struct {
	context.Context
	read *atomic.Bool
}

func (c watchedContext) Value(key any) any {
	c.read.Store(true)
	return c.Context.Value(key)
}
