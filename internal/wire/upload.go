package wire

import (
	"context"
	"errors"
	"fmt"
	"io"
	"sync"
	"sync/atomic"
)

var errWrongLength = errors.New("it is not of the length that was stated")

// An upload is a Request's Stream on its way through http.Transport.
type upload struct {
	trip         *roundTrip
	source       io.Reader
	length, read int64
	close        func() error
	waiting      atomic.Bool // a Read of source is under way, or outlasted the trip
	err          atomic.Pointer[error]
}

func newUpload(t *roundTrip, source io.ReadCloser, length int64) *upload {
	u := &upload{trip: t, source: source, length: length, close: sync.OnceValue(source.Close)}
	// http.Transport does not return while a Read of the source blocks.
	context.AfterFunc(t.ctx, func() { _ = u.Close() })
	return u
}

func (u *upload) Read(p []byte) (int, error) {
	u.waiting.Store(true)
	n, err := u.source.Read(p)
	if u.trip.ctx.Err() != nil {
		return n, err
	}
	u.waiting.Store(false)
	if u.read += int64(n); u.length > 0 && (u.read > u.length || err == io.EOF && u.read < u.length) {
		n, err = 0, errWrongLength
	}
	if err != nil && err != io.EOF {
		u.err.Store(new(err))
	}
	if !u.trip.responded.Load() {
		u.trip.timer.Reset(u.trip.timeout)
	}
	return n, err
}

// Close leaves a source that never got a connection open, for another attempt.
func (u *upload) Close() error {
	if !u.trip.connected.Load() {
		return nil
	}
	return u.close()
}

func (u *upload) attributeError(err error) error {
	if cause := u.err.Load(); cause != nil {
		return fmt.Errorf("%w: %w", ErrSource, *cause)
	}
	if u.waiting.Load() && u.trip.ctx.Err() != nil {
		return fmt.Errorf("%w: %w", ErrSource, err)
	}
	return err
}
