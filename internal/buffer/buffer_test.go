package buffer

import (
	"bytes"
	"errors"
	"io"
	"math"
	"math/rand/v2"
	"testing"
	"testing/iotest"
)

func TestFillReadsUpToItsLimitWhateverTheStatedLength(t *testing.T) {
	for _, size := range []int{0, 1, initialSize - 1, initialSize, initialSize + 1, 2*maxPreallocated + 1} {
		body := make([]byte, size)
		_, _ = rand.NewChaCha8([32]byte{}).Read(body)
		for _, length := range []int64{-1, 0, int64(size / 2), int64(size), math.MaxInt64} {
			for _, limit := range []int{size / 2, max(size-1, 0), size, math.MaxInt} {
				var b Buffer
				var want error
				if size > limit {
					want = ErrTooLarge
				}
				err := b.Fill(iotest.HalfReader(bytes.NewReader(body)), length, limit)
				if !errors.Is(err, want) || !bytes.Equal(b.Bytes, body[:min(size-1, limit)+1]) || cap(b.Bytes) > 4*size+2*maxPreallocated {
					t.Errorf("size %d, length %d, limit %d: %v with %d bytes in %d", size, length, limit, err, len(b.Bytes), cap(b.Bytes))
				}
			}
		}
	}
}

func TestFillKeepsWhatCameBeforeAnError(t *testing.T) {
	b := Get()
	defer b.Release()
	err := b.Fill(io.MultiReader(bytes.NewReader([]byte("abc")), iotest.ErrReader(io.ErrUnexpectedEOF)), -1, 10)
	if !errors.Is(err, io.ErrUnexpectedEOF) || string(b.Bytes) != "abc" {
		t.Errorf("got %q and %v", b.Bytes, err)
	}
}
