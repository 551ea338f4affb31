// Package buffer pools the byte slices that bodies are read into and
// encoded in.
package buffer

import (
	"errors"
	"io"
	"slices"
	"sync"
)

// ErrTooLarge means that a body went past its limit.
var ErrTooLarge = errors.New("the body is too large")

const (
	initialSize = 4 << 10
	copySize    = 64 << 10
	// maxPreallocated is the most that a Content-Length alone can make Fill allocate.
	maxPreallocated = 1 << 20
	// maxPooled stops one huge body from pinning its memory in a busy pool.
	maxPooled = 16 << 20
)

// pool holds no state that one App could observe of another.
var pool = sync.Pool{New: func() any { return &Buffer{Bytes: make([]byte, 0, initialSize)} }}

// A Buffer may be used from Get until Release.
type Buffer struct {
	Bytes []byte
}

// Get returns an empty Buffer.
func Get() *Buffer { return pool.Get().(*Buffer) }

// Release returns b to the pool. It does nothing to a nil Buffer.
func (b *Buffer) Release() {
	if b != nil && cap(b.Bytes) <= maxPooled {
		b.Bytes = b.Bytes[:0]
		pool.Put(b)
	}
}

// Copy is io.Copy through a pooled buffer.
func Copy(to io.Writer, from io.Reader) (int64, error) {
	b := Get()
	defer b.Release()
	b.Bytes = slices.Grow(b.Bytes, copySize)
	return io.CopyBuffer(to, from, b.Bytes[:copySize])
}

// Fill reads r to its end. Length is the declared length of r, or -1. Past limit
// bytes it stops with ErrTooLarge. What was read stays in b after an error.
func (b *Buffer) Fill(r io.Reader, length int64, limit int) error {
	b.Bytes = slices.Grow(b.Bytes, int(min(max(length, 0), maxPreallocated))+1)
	for {
		if len(b.Bytes) == cap(b.Bytes) {
			b.grow(length, limit)
		}
		room := b.Bytes[len(b.Bytes):cap(b.Bytes)]
		if left := limit - len(b.Bytes); left < len(room) {
			room = room[:left+1]
		}
		n, err := r.Read(room)
		b.Bytes = b.Bytes[:len(b.Bytes)+n]
		switch {
		case len(b.Bytes) > limit:
			return ErrTooLarge
		case err == io.EOF:
			return nil
		case err != nil:
			return err
		}
	}
}

// grow doubles b, but not past what the body or the limit can need.
func (b *Buffer) grow(length int64, limit int) {
	size := min(2*len(b.Bytes), limit)
	if length >= int64(len(b.Bytes)) {
		size = int(min(4*int64(len(b.Bytes)), length, int64(limit)))
	}
	b.Bytes = append(make([]byte, 0, size+1), b.Bytes...)
}
